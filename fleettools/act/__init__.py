"""Floor 4: the only code that admits, starts, speaks to, ends or resumes a session."""
