"""One incident for each stretch of red on a default branch, and one fixer for it."""
