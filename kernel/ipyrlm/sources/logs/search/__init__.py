"""Finding the lines that match a pattern."""
