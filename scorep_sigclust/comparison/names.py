"""Give a function one name, whichever compiler and build recorded it."""

from __future__ import annotations

import re

from scorep_sigclust.model.definitions import Region, mpi_call_name
from scorep_sigclust.model.names import qualified_name
from scorep_sigclust.text import readable

ENTRY = "main"
_SOURCE_LINE = re.compile(r"@(?:\S*/)?(\S+?):([0-9]+)")
_ADDRESS = re.compile(r"@0x[0-9a-fA-F.]+$")
# OPARI2 names a construct as the source does, and OMPT has one name for its forms.
_CONSTRUCTS = {"do": "for", "for/do": "for", "loop": "for", "masked": "master"}
_LOCAL_NUMBER = re.compile(r"(\.[0-9]+)+$")  # GCC numbers nested functions anew in each build


def plain_name(region: Region, with_file: bool = True) -> str:
    """Return the name without source lines, addresses, arguments, types, compiler suffixes or case."""
    if region.name.startswith("!$omp"):
        return _construct(readable(region.name), with_file)
    if region.is_mpi:
        return mpi_call_name(region.name)
    name = _LOCAL_NUMBER.sub("", _SOURCE_LINE.sub(r"@\1", readable(region.name)))
    return qualified_name(name).rstrip("_").casefold()


def is_named_by_address(region: Region) -> bool:
    """Say whether it is an OpenMP construct that OMPT recorded without debug information."""
    return region.name.startswith("!$omp") and bool(_ADDRESS.search(region.name))


def source_place(name: str) -> tuple[str, int] | None:
    """Return the file and line in the name of an OpenMP construct."""
    found = _SOURCE_LINE.search(name)
    return (found[1], int(found[2])) if found else None


def _construct(name: str, with_file: bool) -> str:
    kind = name.removeprefix("!$omp").partition("@")[0].strip()
    place = source_place(name)
    file = f" @{place[0]}" if place and with_file else ""
    return f"!$omp {_CONSTRUCTS.get(kind, kind)}{file}".casefold()
