"""Profiles of programs whose work and recording cost are both known."""

from pathlib import Path

import numpy as np

from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Metric, Region
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.model.run import Run
from scorep_sigclust.testing.runs import system_of

EVENT = 60e-9

# Per call path, in depth-first order: its visits, and the seconds of work in each.
FINE_GRAINED = {
    "main": (1, 0.01),
    "main/step": (20, 1e-4),
    "main/step/force": (20, 0.02),
    "main/step/force/lookup": (4_000_000, 2e-9),
    "main/step/force/lookup/hash": (4_000_000, 1e-9),
    "main/step/kernel": (10_000, 20e-6),
    "main/step/exchange": (2000, 50e-9),
    "main/step/exchange/MPI_Sendrecv": (2000, 2e-6),
    "main/step/rare": (20, 10e-9),
}
WORK = sum(visits * work for visits, work in FINE_GRAINED.values())


def recorded(program, event_seconds=(EVENT, EVENT), counters=False, regions=None, path="generated"):
    """Return the profile of a program, with one rank for each cost of an event."""
    names = [name.rpartition("/")[2] for name in program]
    callers = [name.rpartition("/")[0] for name in program]
    parents = np.array([list(program).index(caller) if caller else -1 for caller in callers])
    visits, work = np.array(list(program.values())).T
    costs = np.array(event_seconds)[:, None]
    time = np.tile(visits * work, (len(costs), 1))
    for node in range(1, len(names)):  # of a visit's two events, one ends in it and one in its caller
        time[:, [node, parents[node]]] += visits[node] * costs
    made = [Region(name, paradigm="mpi" if name.startswith("MPI_") else "compiler") for name in names]
    tree = CallTree(parents, [(regions or {}).get(one.name, one) for one in made], [()] * len(names))
    values = {"time": time, "visits": np.tile(visits.astype(np.uint64), (len(costs), 1))}
    values["min_time"] = tree.inclusive(time) / visits - costs / 3
    metrics = {"cycles": Metric("cycles", "#", counter=True, inclusive=True)} if counters else {}
    values |= dict.fromkeys(metrics, values["visits"])
    system = system_of(len(costs))
    classes = {"visits": np.zeros(len(costs), np.int64)}
    return Run(Path(path), "profile", system, tree, Profile.of_arrays(system, values, metrics), classes)
