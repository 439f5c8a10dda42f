"""CUBE profiles: `document` describes one, `writer` and `reader` move it, `remapping` splits up its time."""
