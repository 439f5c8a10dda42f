"""Report what the representatives lose, measured against all ranks."""
