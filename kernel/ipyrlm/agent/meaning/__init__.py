"""The verbs about meaning, on the side of the model. `sources/meaning` has the side of the data."""
