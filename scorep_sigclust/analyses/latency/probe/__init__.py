"""The probe, the second source of latency: it times loads beside the program."""
