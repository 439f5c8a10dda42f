"""Read and write CUBE profiles. `document` describes one, and `remapping` splits its time by kind."""
