"""Measure whether recursion is worth its cost: five strategies, on the same tasks and budget."""
