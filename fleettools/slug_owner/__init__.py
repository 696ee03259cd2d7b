"""Floor 5: one owner for each slug, and for each item of a board."""
