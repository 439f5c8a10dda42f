"""Rebuild a trace of all ranks from a result. `expansion` lists the steps."""
