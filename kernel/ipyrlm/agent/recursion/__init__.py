"""A cell's calls to models and to child agents, and what their results leave open."""
