"""Finds the main loop of a run, and how time is spent in each iteration and over the run."""
