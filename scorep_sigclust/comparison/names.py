"""One name for a function, whichever compiler and build recorded it."""

from __future__ import annotations

import re

from scorep_sigclust.model.definitions import Region, mpi_call_name
from scorep_sigclust.text import readable

ENTRY = "main"
_SOURCE_LINE = re.compile(r"@(?:\S*/)?(\S+?):([0-9]+)")
_DECORATION = re.compile(r"\s*\[(clone |abi:|with )[^\]]*\]|\(anonymous namespace\)::")
_CLONE = re.compile(
    r"(\.(constprop|isra|part|cold|clone|lto_priv|localalias|llvm|specialized|__uniq|[0-9]+))+$"
)
# A Fortran module's procedure, as GCC, Intel, Flang and debug information spell it.
_IN_MODULE = re.compile(r"__(\w+?)_MOD_(\w+)|(\w+?)_mp_(\w+)_|_QM([a-z0-9_]+)P(\w+)|(\w+)\.(\w+)_")


def plain_name(region: Region) -> str:
    """Without source lines, arguments, types, compiler suffixes or case."""
    if region.is_mpi:
        return mpi_call_name(region.name)
    name = _DECORATION.sub("", _SOURCE_LINE.sub(r"@\1", readable(region.name)))
    if "::" in name or "(" in name:
        name = name if name.startswith("!$") else _function(name)
    name = _CLONE.sub("", name)
    if spelled := _IN_MODULE.fullmatch(name):
        name = "::".join(filter(None, spelled.groups()))
    return name.rstrip("_").casefold()


def source_line(region: Region) -> int | None:
    """Of an OpenMP construct, which has no other name."""
    found = _SOURCE_LINE.search(region.name)
    return int(found[2]) if found else None


def _function(signature: str) -> str:
    bare, found = signature.replace("operator()", "operator_call"), 1
    while found:
        bare, found = re.subn(r"<[^<>]*>", "", bare)
    words = bare.partition("(")[0].split()
    return words[-1].lstrip("*&") if words else signature
