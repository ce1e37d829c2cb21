"""Which files depend on which, and the outlines and partitions that follow."""
