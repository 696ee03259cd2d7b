"""Floor 5: keeping every session and job on the same doctrine and the same code."""
