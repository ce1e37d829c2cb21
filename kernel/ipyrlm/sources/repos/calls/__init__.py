"""Who calls what: scopes read from each file, and one resolver for every language."""
