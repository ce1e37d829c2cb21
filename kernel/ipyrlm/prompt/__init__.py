"""What the model sees. Nothing here holds a clock time or a random id."""
