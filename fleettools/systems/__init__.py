"""Floor 7: whether every job is alive, now and over time."""
