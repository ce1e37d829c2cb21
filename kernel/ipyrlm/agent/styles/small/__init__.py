"""The thick harness: a small model writes one SQL query, and code does everything around it."""
