"""Parsing code to find definitions, uses of names, structural matches and syntax errors."""
