"""Checking the lines that an answer cites against the files themselves."""
