"""From a log's files to blocks, lines, records and rows."""
