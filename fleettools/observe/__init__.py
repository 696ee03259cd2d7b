"""Floor 3: readings of processes, tmux and Claude Code. Nothing here changes them."""
