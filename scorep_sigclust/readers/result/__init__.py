"""Read a stored result back."""
