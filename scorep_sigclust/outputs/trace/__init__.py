"""Write the reduced trace: every event of the kept ranks."""
