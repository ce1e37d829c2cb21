"""Reading, checking and running shell commands."""
