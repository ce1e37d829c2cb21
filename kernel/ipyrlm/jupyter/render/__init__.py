"""Values as HTML, Markdown and text that are safe to show."""
