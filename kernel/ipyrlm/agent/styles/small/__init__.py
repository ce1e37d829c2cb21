"""The style for small models: the model writes one SQL query, and code does all the rest."""
