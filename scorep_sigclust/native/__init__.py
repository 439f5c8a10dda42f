"""The C core. `_core.pyi` describes its interface."""
