"""How each kind of model is prompted, and how its replies are read."""
