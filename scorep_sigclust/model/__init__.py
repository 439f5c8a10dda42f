"""Plain data: numpy only, no file formats."""
