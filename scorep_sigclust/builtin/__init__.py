"""The built-in steps, each a plugin on the public API."""
