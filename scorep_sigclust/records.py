"""`dataclass`, for a program that starts often.

The standard decorator compiles up to six methods for each class, which took a sixth of a short job. This one
leaves only the fields to it, and shares ready-made methods. `replace`, `fields` and `asdict` work as usual.
For `slots`, `kw_only` or inherited fields, use the standard one.
"""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any

_MISSING = dataclasses.MISSING


def _dataclass(cls: Any = None, /, *, eq: bool = True, frozen: bool = False, repr: bool = True) -> Any:
    """Give a class the methods of a dataclass, except those that it defines itself."""
    if cls is None:
        return partial(_dataclass, eq=eq, frozen=frozen, repr=repr)
    cls.__doc__ = cls.__doc__ or cls.__name__  # or a slow look at its signature would make one up
    dataclasses.dataclass(cls, init=False, repr=False, eq=False)
    cls.__dataclass_params__.frozen = frozen  # a subclass has to agree with it
    methods: dict[str, Any] = {"__init__": _initialiser(cls)}
    if repr:
        methods["__repr__"] = _describe
    if frozen:
        methods |= {"__setattr__": _refuse_change, "__delattr__": _refuse_change}
    if eq:
        methods |= _comparisons(cls, frozen)
    for name, method in methods.items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls


def _initialiser(cls: Any) -> Callable[..., None]:
    """Return the `__init__` of a class."""
    fields = dataclasses.fields(cls)
    names = [field.name for field in fields if field.init]
    defaults = {field.name: field.default for field in fields}
    factories = {
        field.name: field.default_factory for field in fields if field.default_factory is not _MISSING
    }
    required = {name for name in names if defaults[name] is _MISSING and name not in factories}
    allowed = set(names)
    post_init = getattr(cls, "__post_init__", None)

    def initialise(self: object, /, *values: Any, **named: Any) -> None:
        given = dict(zip(names, values, strict=False), **named)
        if len(given) != len(values) + len(named) or not required <= given.keys() <= allowed:
            raise _wrong_arguments(cls, names, required, values, named)
        state = vars(self)
        state.update(defaults)
        state.update(given)
        for name, factory in factories.items():
            if name not in given:
                state[name] = factory()
        if post_init:
            post_init(self)

    return initialise


def _wrong_arguments(
    cls: type, names: list[str], required: set[str], values: tuple[Any, ...], named: dict[str, Any]
) -> TypeError:
    """Return the error for arguments that do not fit, in Python's own words."""
    parameters = []
    for name in names:
        default = inspect.Parameter.empty if name in required else ...
        parameters.append(inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, default=default))
    try:
        inspect.Signature(parameters).bind(*values, **named)
    except TypeError as error:
        return TypeError(f"{cls.__name__}({', '.join(names)}): {error}")
    raise AssertionError("the arguments fit")


def _comparisons(cls: Any, frozen: bool) -> dict[str, Any]:
    """Return `__eq__` and `__hash__`. Only a frozen class can be hashed."""
    values = attrgetter(*(field.name for field in dataclasses.fields(cls) if field.compare))

    def equals(self: object, other: object) -> Any:
        if type(other) is not type(self):
            return NotImplemented
        return values(self) == values(other)

    def hashed(self: object) -> int:
        return hash(values(self))

    return {"__eq__": equals, "__hash__": hashed if frozen else None}


def _describe(self: Any) -> str:
    shown = (f"{one.name}={getattr(self, one.name)!r}" for one in dataclasses.fields(self) if one.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse_change(self: object, name: str, value: object = None) -> None:
    raise dataclasses.FrozenInstanceError(f"cannot change the field {name!r}")


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:
    dataclass = _dataclass
