"""A stand-in for GitHub on loopback, for the real `gh` to speak to."""
