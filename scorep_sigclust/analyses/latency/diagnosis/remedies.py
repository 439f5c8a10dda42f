"""Gives each latency finding the change to the run that would undo it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from scorep_sigclust.analyses.latency.estimates.entries import Entry
from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.changes import Evened, Scaled
from scorep_sigclust.model.findings import Finding, Remedy, Role
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import Waiting
from scorep_sigclust.model.what_if import typed


def with_remedies(result: Result, entries: Sequence[Entry]) -> list[Finding]:
    """Return the entries as findings. The `seconds` of an entry are those that its ranks lost themselves."""
    run = result.run
    waiting = result.products.find(Waiting)
    shifts = waiting.clock_shifts if waiting else np.zeros(run.rank_count)
    times = _rank_times(run, sorted({entry["path_id"] for entry in entries if "path_id" in entry}))
    findings = []
    for entry in entries:
        remedy = None
        if entry["kind"] in ("extra-work", "extra-misses"):
            remedy = _for_path(run, entry, times[entry["path_id"]])
        elif entry["kind"] == "memory-interference":
            remedy = _for_node(run, entry, shifts)
        elif entry["kind"] == "memory-saturation":
            remedy = _for_saturation(run, entry, times[entry["path_id"]])
        findings.append(Finding(remedy=remedy, **entry))
    return findings


def _rank_times(run: Run, paths: list[int]) -> dict[int, Floats]:
    """Return for each of these paths the useful time of each rank's busiest thread."""
    if not paths:
        return {}
    by_slab = [
        np.maximum.reduceat(run.window.useful(slab)[:, paths], slab.first_rows) for slab in run.window.slabs()
    ]
    return dict(zip(paths, np.concatenate(by_slab).T, strict=True))


def _for_path(run: Run, entry: Entry, times: Floats) -> Remedy:
    """Return the remedy for extra work or extra misses in one path."""
    paths = _only(run, entry["path_id"])
    ranks = np.array(entry["ranks"])
    lost = entry["seconds"]
    if entry["kind"] == "extra-work":  # somebody has to do it
        sharers = np.flatnonzero(times)
        what_if = typed(run, paths, sharers, None)
        return Remedy("Sharing that work evenly", (Evened(paths, sharers),), lost, Role.FAULT, what_if)
    factor = _factor(entry["time_lost"], float(times[ranks].mean()))
    change = Scaled(paths, factor, ranks)
    what_if = typed(run, paths, ranks, factor)
    return Remedy("Avoiding those misses", (change,), lost, Role.FAULT, what_if)


def _for_saturation(run: Run, entry: Entry, times: Floats) -> Remedy:
    """Return an upper bound, which holds if the path does nothing but wait for memory."""
    ranks = np.array(entry["ranks"])
    factor = 1 / entry["factor"]
    change = Scaled(_only(run, entry["path_id"]), factor, ranks)
    guess = float(times[ranks].mean()) * (1 - factor)
    return Remedy("Easing the load on memory", (change,), guess, Role.FAULT, is_bound=True)


def _only(run: Run, path: int) -> Mask:
    paths: Mask = np.arange(len(run.tree)) == path
    return paths


def _for_node(run: Run, entry: Entry, shifts: Floats) -> Remedy:
    """Return the remedy for interference: the node's ranks work at their usual speed."""
    ranks = np.array(entry["ranks"])
    span = None
    lost = entry["seconds"] if entry["time_lost"] is None else entry["time_lost"]
    if entry["start"] is None:
        busy = np.maximum.reduceat(time_budget(run).useful, run.system.first_location[:-1])[ranks]
    else:
        busy = _busy_between(run, ranks, entry["start"], entry["end"])
        shift = float(shifts[ranks].mean())
        span = entry["start"] + shift, entry["end"] + shift
    factor = 1 / entry["slowdown"] if "slowdown" in entry else _factor(lost, float(busy.mean()))
    change = Scaled(run.tree.useful, factor, ranks, span)
    return Remedy("Keeping that node undisturbed", (change,), entry["seconds"], Role.FAULT)


def _busy_between(run: Run, ranks: Ints, start: float, end: float) -> Floats:
    """Return the useful time of each rank's busiest thread between two moments."""
    busy = np.zeros(run.system.location_count)
    is_useful = np.append(run.tree.useful, True)
    for rows in run.latency_timeline(np.isin(np.arange(run.rank_count), ranks)):
        inside = (np.minimum(rows["end"], end) - np.maximum(rows["start"], start)).clip(0)
        shares = inside / (rows["end"] - rows["start"]).clip(1e-12)
        np.add.at(busy, rows["location"], rows["busy"] * shares * is_useful[rows["path"]])
    longest: Floats = np.maximum.reduceat(busy, run.system.first_location[:-1])[ranks]
    return longest


def _factor(lost: float, busy: float) -> float:
    """Return the share of the busy time that remains without the lost time."""
    return float(f"{max(1 - lost / busy, 0):.4g}") if busy else 1.0
