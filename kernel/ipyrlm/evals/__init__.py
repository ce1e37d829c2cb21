"""Whether recursion earns its cost: the same tasks, model and budget through five strategies."""
