"""Boards whose status is derived, and the specialists that keep them true."""
