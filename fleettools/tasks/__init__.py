"""Floor 6: `fleet task`."""
