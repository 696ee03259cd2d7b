"""Keeping what a fleet cannot lose in a git remote, and making a fleet from that again."""
