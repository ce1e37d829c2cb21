"""Effects, and the one gate in front of them. All of it runs in the harness."""
