"""Floor 7: real Claude Code in a sandbox, for the demo, the drills and the tests."""
