"""Values per call path that an analysis adds to those of the run."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask, Numbers
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.profile import Slab
from scorep_sigclust.records import dataclass


@dataclass(frozen=True, eq=False)
class StoredMetric:
    """A metric of both CUBE files."""

    metric: Metric
    paths: Mask  # a mask of those that may have a value
    values: Callable[[Slab], Numbers]
    """values(slab): exclusive values as [the slab's locations, all paths]."""

    @classmethod
    def of_ranks(cls, metric: Metric, values: Floats) -> StoredMetric:
        """Make one from exclusive values as [ranks, paths], which go to the master threads."""
        if metric.dtype != "float64":
            whole = np.isfinite(values).all() and np.array_equal(values, values.astype(metric.dtype))
            if not whole:
                raise ValueError(
                    f'{metric.name} has values that are not {metric.dtype}; give it dtype="float64"'
                )

        def of_slab(slab: Slab) -> Floats:
            cells = np.zeros((len(slab.locations), values.shape[1]), metric.dtype)
            cells[slab.first_rows] = values[slab.ranks.start : slab.ranks.stop]
            return cells

        return cls(metric, np.asarray(values.any(axis=0)), of_slab)


@dataclass(frozen=True)
class Ratio:
    """scale * numerator / denominator, each summed over the selection first; 0 where the denominator is 0."""

    name: str
    display_name: str
    numerator: str  # the name of a stored metric
    denominator: str
    unit: str = ""
    description: str = ""
    scale: float = 1.0


@dataclass(frozen=True, eq=False)
class RateCounts:
    """The two sides of a rate, such as the cycles that requests wait, and the requests."""

    paths: Ints  # those with counts, ascending
    read: Callable[[Slab], tuple[Floats, Floats, Mask]]
    """read(slab): both sides as [ranks, `paths`], and a mask of the ranks that had counts left out."""
    fewest: float  # a smaller denominator gives no rate
