"""A kernel with no notebook, driven for `ipyrlm ask`, `ipyrlm.ask` and `ipyrlm mcp`."""
