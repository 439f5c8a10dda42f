"""Chooses the functions that a filter should drop.

A function is dropped if it is visited often, leads to no MPI, thread or GPU call, and is either
- short: its visits, with all that they call, last only a few times as long as recording them, or
- a wrapper: it does little itself, even with the time of the short functions that it calls.
"""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Mask, Numbers
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.overhead import Overhead, nearest_callers, program_functions
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.thresholds import MANY_VISITS
from scorep_sigclust.recording.filter_file import can_be_named
from scorep_sigclust.recording.overhead.thresholds import (
    ESTIMATE_MARGIN,
    MIN_HOT_SPOT_LENGTH,
    MIN_HOT_SPOT_SHARE,
    MIN_OWN_LENGTH,
    MIN_WRAPPER_LENGTH,
)
from scorep_sigclust.records import dataclass

STRUCTURE_ROLES = ("phase", "dynamic", "dynamic phase", "dynamic function", "dynamic loop")


@dataclass(frozen=True, eq=False)
class Choice:
    """The functions to drop."""

    paths: Mask  # all call paths that end in a dropped function
    names: list[str]  # the most visited first
    mangled_names: list[str]  # of those that share their name with a function that stays


def choose_dropped(run: Run, overhead: Overhead) -> Choice:
    """Drop what is frequent and short, unless it leads to MPI, threads or a GPU.

    A rule holds for all call paths of a function, so each function is judged by their sum.
    """
    tree = run.tree
    totals = overhead.totals
    regions, numbers = tree.region_table

    def by_region(values: Numbers | Mask) -> Floats:
        sums: Floats = np.bincount(numbers, values, len(regions)).astype(np.float64)
        return sums

    cost = by_region(totals.visits) * overhead.visit_seconds
    net = totals.time - overhead.in_totals(ESTIMATE_MARGIN)
    inclusive = by_region(tree.inclusive(net) * ~_recursive_calls(tree))
    may_go = by_region(_structure(tree)) == 0
    candidates = may_go & (by_region(totals.most_visits) >= MANY_VISITS)
    useful = by_region(net * tree.useful)
    is_hot = useful > MIN_HOT_SPOT_SHARE * useful.sum()
    least = np.where(is_hot, MIN_HOT_SPOT_LENGTH, MIN_OWN_LENGTH) * cost
    short = candidates & (inclusive < least)
    own = by_region(np.bincount(nearest_callers(tree, short[numbers]), net, len(tree)))
    wrappers = candidates & (own < least) & (inclusive < MIN_WRAPPER_LENGTH * cost)

    by_visits = np.argsort(-cost, kind="stable")
    wanted = [regions[number] for number in by_visits if short[number] or wrappers[number]]
    return _nameable(tree, wanted)


def _structure(tree: CallTree) -> Mask:
    """Return the paths that must stay: all that is no function, and the callers of parallel runtimes."""
    functions = program_functions(tree)
    parallel = tree.where(
        lambda region: (
            region.is_device_runtime
            or region.paradigm.partition(":")[0] in ("mpi", "shmem", "openmp")
            or region.role in STRUCTURE_ROLES
        )
    )
    structure: Mask = ~functions | (tree.inclusive(parallel.astype(np.int64)) > 0)
    return structure


def _recursive_calls(tree: CallTree) -> Mask:
    """Return the paths whose function is among their own callers, which include their time already."""
    _, numbers = tree.region_table
    recursive = np.zeros(len(tree), bool)
    paths = np.arange(1, len(tree))
    callers = tree.parents[paths]
    while len(paths):
        recursive[paths] |= numbers[paths] == numbers[callers]
        go_on = ~recursive[paths] & (callers > 0)
        paths = paths[go_on]
        callers = tree.parents[callers[go_on]]
    return recursive


def _nameable(tree: CallTree, wanted: list[Region]) -> Choice:
    """Return those of the wanted functions that a rule can name without dropping one that should stay."""
    staying = set(tree.region_table[0]) - set(wanted)
    taken_names = {region.name for region in staying}
    taken_mangled_names = {region.mangled_name or region.name for region in staying}
    names = []
    mangled_names = []
    dropped = set()
    for region in wanted:
        # The plain name comes first: it also covers the aliases that compilers make of constructors.
        if can_be_named(region.name) and region.name not in taken_names:
            names.append(region.name)
        elif can_be_named(region.mangled_name) and region.mangled_name not in taken_mangled_names:
            mangled_names.append(region.mangled_name)
        else:
            continue
        dropped.add(region)
    return Choice(
        tree.where(dropped.__contains__), list(dict.fromkeys(names)), list(dict.fromkeys(mangled_names))
    )
