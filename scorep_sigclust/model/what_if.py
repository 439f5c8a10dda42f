"""Changes to a run as people type them: `REGION[@RANKS]=FACTOR`, `REGION[@RANKS]=even` and `network=0`."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.arrays import Ints, Mask
from scorep_sigclust.model.budget import mpi_paths, time_budget
from scorep_sigclust.model.changes import Change, Evened, Scaled, Without
from scorep_sigclust.model.file_calls import io_paths
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.thresholds import SAME_TIME
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import format_ranks, parse_ranks, shorten

NETWORK = "network"
LARGEST_FACTOR = 1000
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_FACTOR = re.compile(rf"\+?({_NUMBER})(?:\s*/\s*({_NUMBER}))?")
# Names of regions and lists of ranks have commas too, so only one after a value ends a change.
_CHANGE = re.compile(r"(.+?=\s*(?:[-+./0-9e ]+|even)\s*(?=[,;])|.+)[,;\s]*", re.IGNORECASE | re.DOTALL)
_RANKS = re.compile(r"[-\u2010-\u2015\u2212,\s0-9]*")
_FORMS = "write REGION=0.5, REGION@RANKS=0.5, REGION=even or network=0"


@dataclass(frozen=True)
class WhatIf:
    """One change as it was typed, before its region is looked up in a run."""

    region: str
    ranks: tuple[int, ...] | None  # None is all
    factor: float | None  # None evens out

    @classmethod
    def parse(cls, text: str) -> WhatIf:
        """Parse one change, or raise ValueError."""
        subject, equals, value = (part.strip() for part in text.rpartition("="))
        if not equals or not subject or subject.startswith("@"):
            raise ValueError(f"{shorten(text.strip(), 60)!r} is no change; {_FORMS}")
        region, at, listed = subject.rpartition("@")
        # The name of an OpenMP construct ends in @file:line.
        if not at or not _RANKS.fullmatch(listed):
            return cls(subject, None, _factor(value))
        ranks = parse_ranks(listed)
        if not ranks:
            raise ValueError(f"{shorten(subject, 60)!r} names no ranks; write them as in {region}@0,16-31")
        return cls(region.strip(), tuple(ranks), _factor(value))

    def __str__(self) -> str:
        ranks = "" if self.ranks is None else f"@{format_ranks(self.ranks)}"
        value = "even" if self.factor is None else f"{self.factor:.6g}"
        return f"{self.region}{ranks}={value}"

    def change(self, run: Run) -> Change:
        """Return what it means in a run. Raise UsageError if the run lacks its region or its ranks."""
        ranks = None if self.ranks is None else np.array(self.ranks)
        if ranks is not None and ranks[-1] >= run.rank_count:
            raise UsageError(f"--what-if: the run has no rank {ranks[-1]}; its last is {run.rank_count - 1}")
        if self.region.casefold() != NETWORK:
            paths = self._paths(run)
            return Evened(paths, ranks) if self.factor is None else Scaled(paths, self.factor, ranks)
        if ranks is not None or self.factor is None:
            raise UsageError(
                f"--what-if: the network takes a factor and no ranks, as in network=0, not {self}"
            )
        return Scaled(mpi_paths(run), self.factor) if self.factor else Without.NETWORK

    def _paths(self, run: Run) -> Mask:
        """Return the computation in and below the region, or its file calls if it computes nothing."""
        inside = Focus(self.region).paths(run.tree, "--what-if")
        for kind in (run.tree.useful, io_paths(run)):
            paths = inside & kind
            if paths.any():
                return paths
        hint = "; for MPI calls, give network=0" if (inside & run.tree.mpi).any() else ""
        raise UsageError(f"--what-if: {Focus(self.region)} has no computation and no file calls{hint}")


def what_ifs(value: str | Iterable[str]) -> tuple[WhatIf, ...]:
    """Parse the text of the flag, or several texts. A change that is repeated counts once."""
    texts = [value] if isinstance(value, str) else list(value)
    if isinstance(value, dict) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"give a text or a list of texts; {_FORMS}")
    for text in texts:
        decimal = re.search(r"=\s*([0-9]+,[0-9]+)", text)
        if decimal:
            raise ValueError(f"the comma in {decimal[1]!r} is ambiguous; write a decimal point, as in 0.5")
    parts: list[str] = []
    for text in texts:
        parts += _CHANGE.findall(text) or [text]
    return tuple(dict.fromkeys(map(WhatIf.parse, parts)))


def _factor(text: str) -> float | None:
    """Parse a number or a fraction. Return None for "even"."""
    if text.casefold() == "even":
        return None
    match = _FACTOR.fullmatch(text)
    if not match or not float(match[2] or 1):
        raise ValueError(
            f"{shorten(text, 30)!r} is no factor; write 0.5 for half the time, 2 for twice the time, or even"
        )
    factor = float(match[1]) / float(match[2] or 1)
    if factor > LARGEST_FACTOR:
        raise ValueError(f"the factor {text} is past the limit of {LARGEST_FACTOR}")
    return factor


def typed(run: Run, paths: Mask, ranks: Ints | None, factor: float | None) -> tuple[str, ...]:
    """Return a change to one function's own time as the flag takes it, or nothing if the flag cannot."""
    times = time_budget(run).all_paths * run.tree.useful
    if not paths.any() or (run.focus and run.focus.region):
        return ()
    name = run.tree.regions[int(np.where(paths, times, -1).argmax())].name
    some = None if ranks is None or len(ranks) == run.rank_count else tuple(ranks.tolist())
    change = WhatIf(name, some, factor)
    other_time = times[Focus(name).paths(run.tree) != paths].sum()
    if name.casefold() == NETWORK or other_time > SAME_TIME * times[paths].sum():
        return ()
    try:
        parsed = what_ifs(str(change))
    except ValueError:  # a name that looks like a part of the flag
        return ()
    return (str(change),) if parsed == (change,) else ()
