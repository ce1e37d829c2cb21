"""The agent. Start at `loop.py`, then read `turn.py` for one step and `assemble.py` for wiring."""
