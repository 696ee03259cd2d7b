"""A board: one TOML file of items, in a git repository."""
