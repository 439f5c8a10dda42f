"""Everything that a source read from its input."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import field, replace
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np

from scorep_sigclust.errors import InputError, UsageError
from scorep_sigclust.model.arrays import Floats, Ints, Mask, Rows
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import System
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.held import HeldTimeline, held_profile
from scorep_sigclust.model.products import Products
from scorep_sigclust.model.profile import Profile, Slab
from scorep_sigclust.model.time_error import supports_waits
from scorep_sigclust.model.window import Window
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import count, shorten

T = TypeVar("T")

LEVELS = ("paths", "visits", "sequence", "pattern", "peers", "exact")
MESSAGE_PARAMETERS = ("peers", "tags", "bytes", "communicators", "roots")

# One row per rank and point-to-point or one-sided partner. A partner that cannot be resolved is -1.
PARTNER_ROW = shared_row(
    "PartnerRow",
    [
        ("rank", "u4"),
        ("partner", "i4"),
        ("messages_sent", "u8"),
        ("bytes_sent", "u8"),
        ("messages_received", "u8"),
        ("bytes_received", "u8"),
    ],
)

# Latency over time. A location's run is cut into at most 256 equal bins, and a row sums the counter intervals
# of one call path that end in one bin: the first of them begins at `start`, the last ends at `end`, and
# together they last `busy`, all in seconds. The eight paths with the most occupancy have rows of their own;
# the others share path -1. Occupancy is already scaled.
TIMELINE_ROW = np.dtype(
    [
        ("location", "u4"),
        ("path", "i4"),
        ("start", "f8"),
        ("end", "f8"),
        ("busy", "f8"),
        ("occupancy", "f8"),
        ("requests", "f8"),
        ("intervals", "u8"),  # how many it sums; those in which the pair did not rise are left out
    ]
)


def _no_rows() -> Iterator[Rows]:
    return iter(())


def _nothing() -> None:
    pass


@dataclass(frozen=True, eq=False)
class Estimate:
    """Says that some ranks of a run have the values of others."""

    text: str
    ranks: list[int]
    recorded: Run | None  # the run as it was measured
    is_skewed: bool = False  # recording slowed the kept ranks, so their times do not compare with the others'


@dataclass(eq=False)
class Run:
    """One measured run: its machine, its call paths, its values, and what was collected from its events."""

    path: Path  # the anchor or profile that was read
    kind: Literal["trace", "profile"]
    system: System
    tree: CallTree
    profile: Profile
    classes: dict[str, Ints]
    """Per signature level that the input can give: each rank's class, numbered by first appearance."""
    parameter_classes: dict[str, Ints] = field(default_factory=dict)
    """The same for each of MESSAGE_PARAMETERS on its own, without order; peers count as peer - rank."""
    loose_classes: dict[str, Ints] = field(default_factory=dict)
    """The same for the levels of clustering/levels.py. A source gives `program`, and a trace `exchanges`."""
    default_signature: str | None = None  # None: pattern if the input gives it, else visits
    events: int = 0
    size: int = 0  # bytes on disk
    rank_events: Ints | None = None
    rank_sizes: Ints | None = None  # bytes of event files
    device_times: Rows | None = None
    """DEVICE_ROW of model/devices.py. A profile cannot tell when the streams of a device overlap."""
    duration: float = 0.0  # seconds from the first event to the last
    damaged: dict[int, str] = field(default_factory=dict)  # salvaged ranks and what is wrong with each
    muted: list[int] = field(default_factory=list)  # ranks that recorded nothing
    warnings: list[str] = field(default_factory=list)
    partners: Callable[[], Iterator[Rows]] = _no_rows
    """Blocks of PARTNER_ROW, by rank. A rank's rows are in one block."""
    latency_timeline: Callable[[Mask], Iterator[Rows]] = lambda wanted: _no_rows()
    """Blocks of TIMELINE_ROW for the window of the ranks that a mask marks, by location.
    A rank's rows are in one block."""
    collected: dict[str, Any] = field(default_factory=dict)  # each collector's merged state
    detach: Callable[[], None] = _nothing
    """Loads whatever still lies in scratch files, so that the run can be used after the job."""
    products: Products = field(default_factory=Products)  # what else the source offers to later steps
    estimate: Estimate | None = None
    focus: Focus | None = None
    time_error: float = 0.0
    """The seconds by which an MPI event of an expanded trace may be off; infinite if that is not known."""
    _derived: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __repr__(self) -> str:
        sizes = f"{count(self.rank_count, 'rank')}, {count(len(self.tree), 'call path')}"
        return f"<Run of {shorten(self.path.name, 60)}: {sizes}>"

    def __getstate__(self) -> dict[str, Any]:
        """Return a state that can be pickled: the values are read into memory, and caches are dropped."""
        state = {name: value for name, value in vars(self).items() if name != "window"}
        state["profile"] = held_profile(self.profile)
        state["products"] = Products()
        state["detach"] = _nothing
        state["_derived"] = {}
        with suppress(InputError):  # a stored result has neither, and goes on saying so
            state["partners"] = partial(iter, list(self.partners()))
            blocks = list(self.latency_timeline(np.ones(self.rank_count, bool)))
            state["latency_timeline"] = HeldTimeline(blocks, self.system.location_ranks)
        return state

    @property
    def rank_count(self) -> int:
        return self.system.rank_count

    @property
    def counters(self) -> list[str]:
        """Return the names of the recorded counters that add up."""
        metrics = self.profile.metrics
        return [name for name, metric in metrics.items() if metric.counter and metric.combine == "sum"]

    @property
    def incomplete(self) -> dict[str, list[int]]:
        """Return the ranks whose values are not a whole measurement, by a word for their state."""
        estimated = self.estimate.ranks if self.estimate else []
        states = {"damaged": sorted(self.damaged), "muted": self.muted, "estimated": estimated}
        return {state: ranks for state, ranks in states.items() if ranks}

    def supports_waits(self, typical_seconds: float) -> bool:
        """Tell whether the times are exact enough for waits this long. Those of a measurement always are."""
        return supports_waits(self.time_error, typical_seconds)

    @cached_property
    def window(self) -> Window:
        """Return the part of the profile that is analysed."""
        return Window(self.profile, self.tree, self.focus)

    def focused(self, focus: Focus | None) -> Run:
        """Return the same run with a narrower window. Only a source can narrow it to a span of time."""
        if focus == self.focus or focus is None:
            return self
        if not focus.region and self.kind == "trace":
            raise UsageError(f"--focus: the source of {self.path} cannot read a span of time; name a region")
        if not focus.region:
            raise UsageError(
                f"--focus: {self.path} is a profile, which has no times of day; "
                "name a region, or give the trace"
            )
        inside = np.append(focus.paths(self.tree), False)  # the last entry is for the timeline's path -1
        timeline = partial(_rows_inside, self.latency_timeline, inside)
        run = replace(self, focus=focus, latency_timeline=timeline)
        if not any(slab.values("time").any() for slab in run.window.slabs()):
            raise UsageError(f"--focus: {focus} takes no time between MPI_Init and MPI_Finalize")
        return run

    def useful_time(self, slab: Slab) -> Floats:
        """Return the useful time in the window as [ranks, paths], the locations of a rank summed."""
        return self.window.useful_by_rank(slab)


def _rows_inside(timeline: Callable[[Mask], Iterator[Rows]], inside: Mask, wanted: Mask) -> Iterator[Rows]:
    """Yield the blocks of a timeline, with only the rows of the paths that are `inside`."""
    return (rows[inside[rows["path"]]] for rows in timeline(wanted))


def once_per_run(derive: Callable[[Run], T]) -> Callable[[Run], T]:
    """Decorate a function of a run, so that it is computed only once for each run."""

    @wraps(derive)
    def remembered(run: Run) -> T:
        if derive not in run._derived:
            run._derived[derive] = derive(run)
        value: T = run._derived[derive]
        return value

    return remembered
