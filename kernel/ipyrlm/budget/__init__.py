"""Limits on cost, tokens, calls and time. Spending is reserved first, so none is ever exceeded."""
