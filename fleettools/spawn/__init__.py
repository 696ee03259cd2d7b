"""Floor 6: the commands that start work."""
