"""Floor 5: guards on what a session writes: its sub-agents' scratch files, and read-only trees."""
