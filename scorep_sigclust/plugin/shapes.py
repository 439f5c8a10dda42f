"""Refuses a malformed descriptor when its plugin is loaded, where the plugin can still be left out."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from scorep_sigclust.plugin.descriptors import Option
from scorep_sigclust.plugin.settings import CORE_OPTIONS, RESERVED_NAMES

# The fields of descriptors that hold functions.
_FUNCTIONS = (
    "find",
    "read",
    "start",
    "add",
    "merge",
    "sign",
    "cluster",
    "select",
    "annotate",
    "write",
    "weights",
    "counts",
    "compute",
    "make",
    "main",
)
_OPTIONAL_FUNCTIONS = ("convert", "close", "finish", "detach")


def _are_names(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(name, str) for name in value)


def _are_types(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(kind, type) for kind in value)


def _are_kinds(value: Any) -> bool:
    listed = isinstance(value, tuple | list | set | frozenset)
    return value is None or (listed and all(isinstance(kind, int) and 0 <= kind < 256 for kind in value))


# Per field: the test of its value, and the words for what it must be.
_RULES: dict[str, tuple[Callable[[Any], bool], str]] = {
    **dict.fromkeys(_FUNCTIONS, (callable, "a function")),
    "summary": (lambda value: isinstance(value, str), "text"),
    "order": (lambda value: isinstance(value, int), "an integer"),
    "collectors": (_are_names, "a tuple of names"),
    "product": (lambda value: isinstance(value, type), "a class"),
    "needs": (_are_types, "a tuple of classes"),
    "after": (_are_types, "a tuple of classes"),
    "options": (_are_names, "a tuple of names"),
    "choices": (_are_names, "a tuple of names"),
    **dict.fromkeys(_OPTIONAL_FUNCTIONS, (lambda value: value is None or callable(value), "a function")),
    "kinds": (_are_kinds, "a tuple of Kind values"),
    "metavar": (lambda value: value is None or isinstance(value, str), "text"),
}


def check_shape(kind: str, descriptor: Any) -> None:
    """Raise an error if the descriptor has a bad name, or a field of the wrong type."""
    name = descriptor.name
    is_option = isinstance(descriptor, Option)
    if is_option:
        _check_option_name(name)
    elif not re.fullmatch(r"\w[\w.+-]*", name):
        raise ValueError(f"the {kind} name {name!r} must be of letters, digits and _.+-")
    for field, value in vars(descriptor).items():
        if field in _RULES:
            is_valid, expected = _RULES[field]
            if not is_valid(value):
                raise TypeError(f"`{field}` of the {kind} {name!r} must be {expected}")
    if is_option and descriptor.choices and descriptor.default not in (None, *descriptor.choices):
        raise ValueError(f"the default of the option {name!r} is not one of its choices")


def _check_option_name(name: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise ValueError(f"the option name {name!r} must be of lower-case letters, digits and _")
    if name in RESERVED_NAMES or any(name == option.name for option in CORE_OPTIONS):
        raise ValueError(f"the option name {name!r} is reserved")
