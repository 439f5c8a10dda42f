"""Read and write file formats. Nothing here analyses a run."""
