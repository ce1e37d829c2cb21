"""Reading commits and working trees, without running git."""
