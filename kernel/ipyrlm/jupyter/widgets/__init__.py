"""Views that are saved as plain HTML, and come alive while their kernel is running.

The kernel renders both forms from one template. No widget state holds any data.
"""
