"""Floor 5: waking sessions. The watcher, what it is asked for, and the Stop gate."""
