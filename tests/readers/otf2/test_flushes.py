"""A buffer flush takes its own time, whichever event it comes with."""

from collections import Counter

import numpy as np
import pytest
from support.archives import UNDEFINED, Trace

from scorep_sigclust import analyze, compare
from scorep_sigclust.errors import InputError
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.plugin import Analysis, Collector, hookimpl

FLUSH = "TRACE BUFFER FLUSH"
STEP = [("Enter", "solve", 1), ("Leave", "solve", 10), ("Enter", "MPI_Recv", 2), ("MpiRecv", None, 3)]
STEP += [("Leave", "MPI_Recv", 1)]
STEPS = 60  # enough for the fast loop


class SpentTimes:
    """A plugin that lists, per call, its Enter and the spent rows before it."""

    @hookimpl
    def sigclust_collectors(self):
        yield Collector("spent", "spent rows", list, add_spent, list.__add__, calls=True)

    @hookimpl
    def sigclust_analyses(self):
        yield Analysis(
            "spent", "asks for them", lambda result, context: None, SpentTimes, collectors=("spent",)
        )


def add_spent(state, batch):
    names = [(batch.regions_of(path) or [None])[-1] for path in batch.spent["path"].tolist()]
    rows = [(name and name.name, int(ticks)) for name, ticks in zip(names, batch.spent["ticks"], strict=True)]
    done = 0
    for call in batch.calls:
        state += [*rows[done : call["spent_end"]], ("call", int(call["enter"]))]
        done = call["spent_end"]
    state += rows[done:]


def flushed_run(directory, flushed_events, has_main):
    """Flushes of 100 ticks come with some events of the middle step, as Score-P writes them."""
    archive = Trace(1)
    master = archive.masters[0]
    archive.enter(master, "main" if has_main else "start")
    if not has_main:
        archive.leave(master, "start")
    for step in range(STEPS):
        for place, (kind, name, after) in enumerate(STEP):
            archive.now[master] += after
            flushes = step == STEPS // 2 and place in flushed_events
            if flushes:
                archive.add(master, "BufferFlush", archive.now[master] + 100)
            archive.add(master, kind, *([archive.region(name)] if name else [0, archive.world, 0, 8]))
            archive.now[master] += 100 * flushes
    if has_main:
        archive.leave(master, "main")
    return archive.write(directory)


@pytest.mark.parametrize("has_main", [True, False])
@pytest.mark.parametrize("flushed_events", [(0,), (1,), (2,), (3,), (4,), (2, 3), (0, 1, 2, 3, 4)])
def test_the_window_and_the_spent_rows_give_a_flush_its_own_time(tmp_path, flushed_events, has_main):
    run = analyze(flushed_run(tmp_path, flushed_events, has_main), plugins=[SpentTimes()], jobs=1).run
    expected = {"solve": 10 * STEPS, "MPI_Recv": 4 * STEPS, FLUSH: 100 * len(flushed_events)}
    in_window, spent = Counter(), Counter()
    for region, seconds in zip(run.tree.regions, next(run.window.slabs()).values("time")[0], strict=True):
        in_window[region.name] += seconds
    for name, ticks in run.collected["spent"]:
        if name == "call":
            assert spent.total() == ticks  # no gap before any call
        else:
            spent[name] += ticks
    for found in (in_window, spent):
        assert {name: found[name] for name in expected} == expected
        assert found.total() == run.duration
    assert time_budget(run).mpi.tolist() == [4 * STEPS]


def test_a_span_takes_its_part_of_a_flush(tmp_path):
    start = 17 * STEPS // 2 + 1
    run = analyze(flushed_run(tmp_path, (0,), True), focus=f"{start + 70}:{start + 105}", jobs=1).run
    time = next(run.window.slabs()).values("time")[0]
    assert {run.tree.regions[path].name: time[path] for path in np.flatnonzero(time)} == {
        FLUSH: 30,
        "solve": 5,
    }


def stepping(directory, flush):
    """Four equal ranks take 24 steps. In one of them, rank 3 flushes as it enters `solve`."""
    archive = Trace(4)
    for rank, master in enumerate(archive.masters):
        archive.enter(master, "main")
        for step in range(24):
            delay = flush * (step == 12)
            own_delay = delay * (rank == 3)
            if own_delay:
                archive.add(master, "BufferFlush", archive.now[master] + own_delay)
            archive.call(master, "solve", lasts=100 + own_delay)
            archive.enter(master, "MPI_Barrier")
            archive.add(master, "MpiCollectiveBegin")
            end = 0, archive.world, UNDEFINED, 0, 0
            archive.add(master, "MpiCollectiveEnd", *end, after=1 + delay - own_delay)
            archive.leave(master, "MPI_Barrier")
        archive.leave(master, "main")
    return archive.write(directory)


def test_causes_iterations_and_comparisons_blame_the_flush(tmp_path):
    flushed = stepping(tmp_path / "flushed", 1000)
    result = analyze(flushed, jobs=1)
    assert result.annotations["waits"]["causes"][0]["path"][-1] == FLUSH
    assert [(one["kind"], one["ranks"], one["seconds"]) for one in result.findings] == [
        ("measurement", [3], 1000)
    ]
    assert result.annotations["iterations"]["count"] == 24
    changes = compare(stepping(tmp_path / "quiet", 0), flushed, jobs=1).findings
    assert [(one["path"][-1], one["ranks"], one["seconds"]) for one in changes] == [(FLUSH, [3], 1000)]


@pytest.mark.parametrize("reader", ["native", "otf2"])
@pytest.mark.parametrize("in_a_flush", [False, True])
def test_a_time_stamp_near_the_limit_is_damage(tmp_path, reader, in_a_flush):
    archive = Trace(2)
    for rank, master in enumerate(archive.masters):
        archive.enter(master, "main")
        for step in range(2 * STEPS):
            archive.call(master, "solve")
            if rank and step == STEPS and in_a_flush:
                archive.add(master, "BufferFlush", 2**64 - 1000)
            elif rank and step == STEPS:
                archive.now[master] = 2**64 - 1000
        archive.leave(master, "main")
    archive.now.clear()
    anchor = archive.write(tmp_path)
    with pytest.raises(InputError, match=r"1\.evt.*time stamp 18446744073709550616"):
        analyze(anchor, reader=reader, jobs=1)
    result = analyze(anchor, reader=reader, salvage=True, jobs=1)
    assert list(result.run.damaged) == [1] and result.annotations["efficiency"]["load_balance"] is None
