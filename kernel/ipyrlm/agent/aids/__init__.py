"""Help that plugs into each step of the loop. `agent/assemble.py` sets the order."""
