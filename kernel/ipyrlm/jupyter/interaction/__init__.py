"""What one of the user's cells shows while it runs, and what it asks them."""
