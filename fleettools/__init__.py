"""Tools that keep a fleet of Claude Code sessions alive. See docs/architecture.md."""
