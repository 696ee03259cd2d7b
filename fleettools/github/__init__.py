"""Merges on evidence: waits for CI, the merge gate, a red main, and wakes on reviews."""
