"""The messages between the harness and the REPLs, and the pipes that carry them."""
