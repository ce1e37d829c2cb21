"""Steps and answers as MIME bundles, as notebook cells and as whole notebooks."""
