"""A run's steps and answer as notebook cells."""
