"""Floor 7: the whole fleet on one screen, in a terminal or a browser."""
