"""Computes the flat profile: each function's time over all its call paths."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np

from scorep_sigclust.analyses.efficiency.thresholds import MIN_HOT_SPOT_IN_LINE
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.breakdown import Breakdown
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.calltree import VALUE_ROLE
from scorep_sigclust.model.functions import function_numbers, function_sums, path_name
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.table import Table
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import percent, seconds, source_line

MOST_IN_JSON = 50
MOST_IN_LINE = 4


@dataclass(frozen=True, eq=False)
class HotSpots:
    """Each array has a value per function, costliest first: the mean over the ranks, with threads summed."""

    run: Run
    paths: Ints  # the first call path of each function
    seconds: Floats
    inclusive: Floats
    visits: Floats
    forking: Floats  # the part of `seconds` in which OpenMP forks and joins
    on_devices: Floats  # the part that GPUs spend
    capacity: float  # the window, times the threads of the mean rank

    def names(self, most: int | None = None) -> list[str]:
        """Return the labels. Overloads and the instances of a template get their types."""
        tree = self.run.tree
        paths = self.paths.tolist()
        uses = Counter(map(tree.brief_name, paths))

        def name(path: int) -> str:
            if not path:
                return path_name(self.run, path)
            label = tree.brief_name(path)
            return label if uses[label] == 1 else tree.labels.exact[tree.regions[path].name]

        return list(map(name, paths[:most]))

    def entries(self, most: int | None = MOST_IN_JSON) -> list[dict[str, Any]]:
        """Return the `hot_spots` of clusters.json."""
        entries = []
        for place, name in enumerate(self.names(most)):
            region = self.run.tree.regions[self.paths[place]]
            is_located = region.file and region.first_line > 0
            entries.append(
                {
                    "function": name,
                    "full_name": region.name,
                    "file": region.file if is_located else None,
                    "line": region.first_line if is_located else None,
                    "seconds": round(float(self.seconds[place]), 9),
                    "inclusive": round(float(self.inclusive[place]), 9),
                    "visits": round(float(self.visits[place]), 6),
                }
            )
        return entries

    def table(self) -> Table:
        """Return a row for every function."""
        entries = self.entries(None)
        texts = {}
        for key in ("function", "full_name", "file"):
            texts[key] = np.array([entry[key] or "" for entry in entries], str)
        lines = np.array([entry["line"] or 0 for entry in entries], np.int64)
        numbers = {"seconds": self.seconds, "inclusive": self.inclusive, "visits": self.visits}
        return Table({**texts, "line": lines, **numbers})

    def __str__(self) -> str:
        """Name the costliest functions. MPI calls do not crowd out the one that computes most."""
        notable = int(np.count_nonzero(self.seconds >= MIN_HOT_SPOT_IN_LINE * self.capacity))
        places = list(range(min(max(notable, 1), MOST_IN_LINE, len(self.paths))))
        computing = np.flatnonzero(self.run.tree.useful[self.paths[:notable]])
        if len(computing) and computing[0] not in places:
            places.append(int(computing[0]))
        entries = self.entries(max(places, default=0) + 1)
        return ", ".join(self._described(place, entries[place]) for place in places)

    def _described(self, place: int, entry: dict[str, Any]) -> str:
        own = self.seconds[place]
        amount = f"{seconds(own)} on GPUs" if self.on_devices[place] else percent(own / (self.capacity or 1))
        notes = []
        if entry["file"] and "@" not in entry["function"]:
            notes.append(source_line(entry["file"], entry["line"]))
        if self.forking[place] > own / 2:
            notes.append("mostly OpenMP forks and joins")
        text = f"{entry['function']} {amount}"
        if notes:
            text += f" ({', '.join(notes)})"
        return text


def find_hot_spots(run: Run, breakdown: Breakdown) -> HotSpots:
    """Sum up the threads that the breakdown counts, and the GPUs, without the estimated overhead."""
    tree = run.tree
    is_device = np.array(run.system.location_kinds) == "gpu"
    is_counted = (breakdown.weights > 0) | is_device
    times, on_devices, visits = np.zeros((3, len(tree)))
    for slab in run.window.slabs():
        here = slice(slab.locations.start, slab.locations.stop)
        time = run.window.net_time(slab)
        times += time.sum(axis=0, where=is_counted[here, None])
        on_devices += time[is_device[here]].sum(axis=0)
        if "visits" in run.profile.metrics:
            visits += slab.values("visits").sum(axis=0, where=is_counted[here, None])
    times *= ~tree.where(lambda region: region.name == "MEASUREMENT OFF")
    visits *= ~tree.where(lambda region: region.role == VALUE_ROLE)
    ranks = max(run.rank_count - len(run.muted), 1)

    def by_function(by_path: Floats) -> Floats:
        return function_sums(run, by_path * ~tree.task_stubs) / ranks

    own = by_function(times)
    inclusive = by_function(tree.inclusive(times) * _is_outermost(run))
    numbers, first_paths = np.unique(function_numbers(run), return_index=True)
    order = np.lexsort((-inclusive[numbers], -own[numbers]))
    order = order[inclusive[numbers[order]] > 0]
    listed = numbers[order]
    return HotSpots(
        run,
        first_paths[order],
        own[listed],
        inclusive[listed],
        by_function(visits)[listed],
        by_function(time_budget(run).fork_paths * run.rank_count)[listed],
        by_function(on_devices)[listed],
        breakdown.window * breakdown.threads / ranks,
    )


def _is_outermost(run: Run) -> Mask:
    """Mark the call paths that do not lie in another call of their function, which has their time already."""
    size = len(run.tree)
    # Sorted by these keys, a function's paths are together, and in the order of the tree.
    starts = function_numbers(run) * size + np.arange(size)
    ends = starts + run.tree.inclusive(np.ones(size, np.int64))
    order = np.argsort(starts)
    outermost = np.ones(size, bool)
    outermost[order[1:]] = starts[order[1:]] >= np.maximum.accumulate(ends[order])[:-1]
    return outermost
