"""`fleet supervise`: it sees each task that has a criterion through to its end."""
