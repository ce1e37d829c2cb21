"""Running a model's cell among the user's own variables."""
