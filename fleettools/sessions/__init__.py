"""Floor 5: the commands that show a session or act on one."""
