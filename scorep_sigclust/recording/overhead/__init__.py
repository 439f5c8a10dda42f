"""Reports the overhead of a measurement, and writes the filter that removes it."""
