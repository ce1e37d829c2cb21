"""Views that are saved as plain HTML, and are "live" (interactive) while their kernel runs.

The kernel renders both forms from one template. No widget state holds any data.
"""
