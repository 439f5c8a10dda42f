"""Builds a run in which each rank that did not record in full has the values of another rank."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from scorep_sigclust.model.arrays import Ints, Mask, Numbers, Rows
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.profile import Profile, Slab, cut_slabs
from scorep_sigclust.model.run import Run


def weighted_run(run: Run, stand_ins: Ints) -> Run:
    """Return the run in which each rank has the values of `stand_ins[rank]`, which may be itself."""
    values = _StandInValues(run, stand_ins)
    paths = values.paths
    tree = run.tree
    numbers = np.full(len(tree) + 1, -1)  # and -1, the root's parent, stays -1
    numbers[paths] = np.arange(len(paths))
    names = [
        name if stand_in == rank else f"{name} (estimated from rank {stand_in})"
        for rank, (name, stand_in) in enumerate(zip(run.system.rank_names, stand_ins.tolist(), strict=True))
    ]

    def latency_timeline(wanted: Mask) -> Iterator[Rows]:
        for rows in run.latency_timeline(wanted & (stand_ins == np.arange(run.rank_count))):
            rows["path"] = numbers[rows["path"]]
            yield rows

    def borrowed(classes: dict[str, Ints]) -> dict[str, Ints]:
        return {name: ClassTable.of(labels[stand_ins].tolist()).labels() for name, labels in classes.items()}

    return replace(
        run,
        system=replace(run.system, rank_names=names),
        tree=CallTree(
            numbers[tree.parents[paths]],
            [tree.regions[p] for p in paths],
            [tree.parameters[p] for p in paths],
        ),
        profile=Profile(run.profile.metrics, values.used_paths(), values.slabs),
        classes=borrowed(run.classes),
        parameter_classes=borrowed(run.parameter_classes),
        muted=[],
        warnings=[warning for warning in run.warnings if not warning.startswith("muted,")],
        latency_timeline=latency_timeline,
    )


class _StandInValues:
    """Holds the rows of the recorded ranks, which are few, and repeats them slab by slab."""

    def __init__(self, run: Run, stand_ins: Ints) -> None:
        self._run = run
        self._stand_ins = stand_ins
        system = run.system
        tree = run.tree
        self._sizes = np.diff(system.first_location)
        recorded = stand_ins == np.arange(run.rank_count)
        self._first_rows = np.cumsum(self._sizes * recorded) - self._sizes
        parts: dict[str, list[Numbers]] = {name: [] for name in run.profile.used_paths}
        for slab in run.profile.slabs():
            wanted = recorded[system.location_ranks[slab.locations.start : slab.locations.stop]]
            if wanted.any():
                for name, rows in parts.items():
                    rows.append(slab.values(name)[wanted])
        whole = {name: np.concatenate(rows) for name, rows in parts.items()}

        # Paths that only the others have, such as MPI calls right below the root, come from the filter.
        used = np.any([rows.any(axis=0) for rows in whole.values()], axis=0)
        used[0] = True
        for path in range(len(tree) - 1, 0, -1):
            used[tree.parents[path]] |= used[path]
        self.paths = np.flatnonzero(used)
        self._rows = {name: rows.take(self.paths, axis=1) for name, rows in whole.items()}

    def used_paths(self) -> dict[str, Mask]:
        return {name: np.asarray(rows.any(axis=0)) for name, rows in self._rows.items()}

    def slabs(self) -> Iterator[Slab]:
        everyone = range(self._run.rank_count)
        for ranks, locations, first_rows in cut_slabs(self._run.system, everyone, len(self.paths)):
            yield Slab(ranks, locations, first_rows, cache(partial(self._values, locations)))

    def _values(self, locations: range, metric: str) -> Ints:
        """Return a metric's rows for these locations. Thread n gets those of the stand-in's thread n."""
        system = self._run.system
        rows = self._rows[metric]
        sizes = self._sizes
        owners = system.location_ranks[locations.start : locations.stop]
        threads = np.arange(locations.start, locations.stop) - system.first_location[owners]
        sources = self._stand_ins[owners]
        present = threads < sizes[sources]
        values: Ints = rows[self._first_rows[sources] + threads * present]
        values[~present] = 0
        described = self._run.profile.metrics.get(metric)
        if described is None or described.combine == "sum":
            # A muted rank may define fewer locations. Its last one takes the rest, so that totals hold.
            for row in np.flatnonzero((threads + 1 == sizes[owners]) & (sizes[owners] < sizes[sources])):
                first = self._first_rows[sources[row]]
                values[row] = rows[first + threads[row] : first + sizes[sources[row]]].sum(axis=0)
        return values
