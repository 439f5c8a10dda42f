"""The exception with which a check reports a difference."""


class Mismatch(Exception):
    """A result differs from its input. The arguments are lines of text: where, and then any detail."""
