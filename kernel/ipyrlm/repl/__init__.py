"""The side on which cells run: the functions that they call, their output, and a child's worker."""
