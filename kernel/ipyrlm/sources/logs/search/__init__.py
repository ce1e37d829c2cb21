"""Choosing lines by pattern, position or number."""
