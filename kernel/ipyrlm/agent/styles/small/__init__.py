"""How a small model answers: it names an operation, and code writes and checks the cell."""
