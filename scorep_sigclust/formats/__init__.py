"""File formats: reading and writing, no analysis."""
