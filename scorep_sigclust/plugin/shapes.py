"""Refuses a malformed descriptor when its plugin is loaded, where the plugin can still be left out."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from scorep_sigclust.plugin.descriptors import Option
from scorep_sigclust.plugin.settings import CORE_OPTIONS, RESERVED_NAMES

_FUNCTIONS: tuple[str, ...] = (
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
)
_FUNCTIONS += ("weights", "counts", "compute", "make", "main")


def _are_names(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(name, str) for name in value)


def _are_types(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(kind, type) for kind in value)


def _are_kinds(value: Any) -> bool:
    listed = isinstance(value, tuple | list | set | frozenset)
    return value is None or (listed and all(isinstance(kind, int) and 0 <= kind < 256 for kind in value))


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
    **dict.fromkeys(
        ("convert", "close", "finish", "detach"),
        (lambda value: value is None or callable(value), "a function"),
    ),
    "kinds": (_are_kinds, "a tuple of Kind values"),
    "metavar": (lambda value: value is None or isinstance(value, str), "text"),
}


def check_shape(kind: str, descriptor: Any) -> None:
    name, is_option = descriptor.name, isinstance(descriptor, Option)
    if not re.fullmatch(r"[a-z][a-z0-9_]*" if is_option else r"\w[\w.+-]*", name):
        allowed = "lower-case letters, digits and _" if is_option else "letters, digits and _.+-"
        raise ValueError(f"the {kind} name {name!r} must be of {allowed}")
    if is_option and name in {*RESERVED_NAMES, *(option.name for option in CORE_OPTIONS)}:
        raise ValueError(f"the option name {name!r} is reserved")
    for field, value in vars(descriptor).items():
        if field in _RULES and not _RULES[field][0](value):
            raise TypeError(f"`{field}` of the {kind} {name!r} must be {_RULES[field][1]}")
    if is_option and descriptor.choices and descriptor.default not in (None, *descriptor.choices):
        raise ValueError(f"the default of the option {name!r} is not one of its choices")
