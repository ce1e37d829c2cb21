"""What parsing tells of code: definitions, uses, shapes and errors."""
