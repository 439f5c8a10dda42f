"""Read and write OTF2 archives. Nothing here analyses them."""
