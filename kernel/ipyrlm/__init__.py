"""The notebook as the REPL of a Recursive Language Model."""
