"""A conversation across questions, and keeping it inside the model's window."""
