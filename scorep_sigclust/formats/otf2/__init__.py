"""OTF2 archives: reading and writing, no analysis."""
