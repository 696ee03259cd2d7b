"""Floor 1: verdicts, paths, settings, files, logs and outside programs."""
