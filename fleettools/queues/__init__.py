"""Run queues: one command or brief at a time, once for each key."""
