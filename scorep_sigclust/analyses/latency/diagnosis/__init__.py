"""Finds the ranks and nodes whose latency or requests differ from those of their class."""
