"""Write a result as profile.cubex and clusters.cubex. The file format itself is in formats.cube."""
