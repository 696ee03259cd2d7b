"""Waking a session on news of its pull request."""
