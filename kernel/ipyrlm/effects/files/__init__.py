"""Editing and writing files."""
