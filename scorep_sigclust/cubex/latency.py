"""Latency as a ratio of two stored metrics, which CUBE divides only after it has summed them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from scorep_sigclust.builtin.latency import counter_names, recognised
from scorep_sigclust.cubex import names
from scorep_sigclust.formats.cube.remapping import Ratio, usable_in_cubepl
from scorep_sigclust.latency.recognition import PairMatch, Recognition, Weights
from scorep_sigclust.model.definitions import Array, Metric
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.model.run import Run
from scorep_sigclust.plugin import Context


class LatencyMetrics:
    """A recorded counter serves as an operand where it can; a sum of counters is stored anew."""

    def __init__(self, run: Run, recognition: Recognition, match: PairMatch) -> None:
        self._run, self._match, self._counters = run, match, counter_names(run)
        self._task_clock = recognition.task_clock if match.pair.clock == "core" else None
        self.inputs = {"time", *(self._counters[index] for index in match.counters | match.ticks.keys())}
        self.operands: list[tuple[Metric, Array]] = []
        """What must be stored beside the recorded metrics, each with a mask of its paths."""
        self._weights: list[Weights] = []
        self.ratios: list[Ratio] = []

        pair = match.pair
        unit = "ns" if pair.clock == "ns" else "cycles"
        waiting = self._operand(names.OCCUPANCY, "Memory wait", unit, match.occupancy, match.occupancy_name)
        requests = self._operand(names.REQUESTS, "Memory requests", "#", match.requests, match.requests_name)
        self._add_ratio(names.LATENCY_NS if unit == "ns" else names.LATENCY, waiting, requests, unit)
        if unit != "ns" and match.ticks:
            about = "Time that all requests waited together, at the clock rate of each location"
            self._store(names.OCCUPANCY_NS, "Memory wait", "ns", match.occupancy, about)
            self._add_ratio(names.LATENCY_NS, names.OCCUPANCY_NS, requests, "ns")

    @classmethod
    def find(cls, run: Run, context: Context) -> LatencyMetrics | None:
        if not counter_names(run):
            return None
        recognition = recognised(run, context)
        return cls(run, recognition, recognition.best) if recognition.best else None

    def values(self, slab: Slab) -> Iterator[Array]:
        """The exclusive values of each of `operands`."""
        for (metric, _), weights in zip(self.operands, self._weights, strict=True):
            values = self._sum(slab, weights)
            yield values * self._tick_ns(slab)[:, None] if metric.name == names.OCCUPANCY_NS else values

    def _tick_ns(self, slab: Slab) -> Array:
        """The length of each location's clock tick. A core that sleeps in MPI or a barrier does not tick."""
        ticks = self._sum(slab, self._match.ticks)
        if self._task_clock is not None:
            ns = self._sum(slab, {self._task_clock: 1.0})
        else:
            ns = self._run.profile.spent_time(slab) * 1e9
        awake = np.flatnonzero(self._run.tree.useful)
        counted, elapsed = ticks[:, awake].sum(axis=1), ns[:, awake].sum(axis=1)
        never_useful = counted <= 0
        counted[never_useful] = ticks[never_useful].sum(axis=1)
        elapsed[never_useful] = ns[never_useful].sum(axis=1)
        length: Array = np.divide(elapsed, counted, out=np.zeros(len(counted)), where=counted > 0)
        return length

    def _sum(self, slab: Slab, weights: Weights) -> Array:
        first, *others = (slab.values(self._counters[index]) * float(w) for index, w in weights.items())
        return sum(others, first)

    def _operand(self, name: str, title: str, unit: str, weights: Weights, formula: str) -> str:
        counter = self._counters[next(iter(weights))]
        if list(weights.values()) == [1.0] and usable_in_cubepl(counter) and counter not in names.DERIVED:
            return counter
        scale = self._match.pair.scale if name == names.OCCUPANCY else 1
        self._store(name, title, unit, weights, formula if scale == 1 else f"{scale:g} * ({formula})")
        return name

    def _store(self, name: str, title: str, unit: str, weights: Weights, description: str) -> None:
        used = np.any([self._run.profile.used_paths[self._counters[index]] for index in weights], axis=0)
        self.operands.append((Metric(name, unit, description, "float64", title=title), used))
        self._weights.append(weights)

    def _add_ratio(self, name: str, waiting: str, requests: str, unit: str) -> None:
        pair = self._match.pair
        title = "Memory latency" if pair.per_thread else f"Memory latency of the whole {pair.scope}"
        description = f"Mean {pair.level} latency: {pair.formula}; 0 where there were no requests"
        if not pair.per_thread:
            description += f". It covers all requests of the {pair.scope}, not only those of a call path"
        if unit == "cycles" and pair.clock == "uncore":
            unit = "uncore cycles"
        self.ratios.append(Ratio(name, title, waiting, requests, unit, description))
