"""Edits, commands, fetches and tool calls, and the gate that checks them, all in the harness."""
