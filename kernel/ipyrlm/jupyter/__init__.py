"""The kernel, its magics, and what a run looks like in a notebook."""
