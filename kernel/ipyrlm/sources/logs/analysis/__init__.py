"""What is worked out from a log's records: its card, columns, templates and times."""
