"""The second source of latency: loads that are timed beside the program."""
