"""Floor 5: `session-cap`, which keeps the fleet within the machine."""
