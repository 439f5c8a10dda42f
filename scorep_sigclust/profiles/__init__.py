"""Reads a CUBE profile into a Run."""
