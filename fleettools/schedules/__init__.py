"""Floor 7: running the jobs of `plists/` under launchd, systemd or a scheduler of our own."""
