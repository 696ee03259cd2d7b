"""A soak: real sessions at work in a sandbox, faults at random, and an audit of what came of it."""
