"""Floor 2: the files that several tools share, each with its one writer."""
