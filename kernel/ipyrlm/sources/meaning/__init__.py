"""The verbs about meaning, on the side of the data. `agent/meaning` has the side of the model."""
