"""From a log to its code: the statement that writes each message, and the file of each frame."""
