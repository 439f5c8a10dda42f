"""What is analysed: the time between MPI_Init and MPI_Finalize, whatever the values of parameters."""

from collections import Counter

import numpy as np
import otf2
import pytest
from support import EXAMPLE
from support.archives import DOUBLE, Trace

from scorep_sigclust import analyze


def in_window(run, metric="time"):
    rows = np.concatenate([slab.values(metric) for slab in run.window.slabs()])
    return [{"/".join(run.tree.path(p)): row[p] for p in np.flatnonzero(row)} for row in rows]


def partition(result):
    return [cluster.ranks.tolist() for cluster in result.clusters]


@pytest.mark.parametrize("name", ["sweep3d-16", "npb-ft-W-16", "lulesh-8x2", "tiny-pthreads-4"])
def test_times_equal_those_worked_out_with_the_otf2_package(trace, name):
    expected, edges, stacks, last = Counter(), {}, {}, {}
    with otf2.reader.open(str(trace(name) / "traces.otf2")) as archive:
        calls = [(at, e) for at, e in archive.events if isinstance(e, otf2.events.Enter | otf2.events.Leave)]
        for location, event in calls:
            is_leave = isinstance(event, otf2.events.Leave)
            if event.region.name.startswith("MPI_Init" if is_leave else "MPI_Finalize"):
                edges.setdefault(location.group, []).append(event.time)
        for location, event in calls:
            now, stack = np.clip(event.time, *edges[location.group]), stacks.setdefault(location, [])
            if stack:
                expected[stack[-1]] += (now - last[location]) / archive.timer_resolution
            stack.pop() if isinstance(event, otf2.events.Leave) else stack.append(event.region.name)
            last[location] = now
    run, found = analyze(trace(name), jobs=1).run, Counter()
    for slab in run.window.slabs():
        for region, seconds in zip(run.tree.regions, slab.values("time").sum(axis=0), strict=True):
            found[region.name] += seconds
    assert {name: found[name] for name in expected} == pytest.approx(dict(expected), abs=1e-9)


@pytest.mark.parametrize("reader", ["native", "otf2"])
def test_other_threads_and_counters_are_cut_at_the_same_times(tmp_path, reader):
    archive = Trace(1)
    master, thread = archive.masters[0], archive.location(archive.processes[0])
    counter = archive.metric("flops", value_type=DOUBLE)
    for name, ticks in (("work", 50), ("MPI_Init", 50), ("work", 201), ("MPI_Finalize", 9), ("work", 90)):
        for mark, after in ((archive.enter, 0), (archive.leave, ticks)):
            archive.add(master, "Metric", counter, DOUBLE, (archive.now[master] + after) / 2, after=after)
            mark(master, name)
    for _ in range(200):  # enough for the fast loop
        archive.call(thread, "background", lasts=2)
    run = analyze(archive.write(tmp_path), reader=reader).run
    assert in_window(run) == [{"PROGRAM/work": 201}, {"PROGRAM/background": 201}]
    assert in_window(run, "flops")[0] == {"PROGRAM/work": 100.5}
    assert in_window(run, "visits")[0] == {"PROGRAM/work": 1}
    assert run.profile.by_rank("time").sum() == 800


@pytest.mark.parametrize(("before", "after"), [(0, 500), (500, 0)])
def test_a_rank_that_lingers_outside_is_like_the_others(tmp_path, before, after):
    archive = Trace(8)
    for rank, master in enumerate(archive.masters):
        archive.enter(master, "main")
        archive.call(master, "MPI_Init", after=before * (rank == 0), lasts=10 + before * (rank > 0))
        archive.call(master, "solve", lasts=200)
        archive.call(master, "MPI_Finalize", lasts=10)
        archive.leave(master, "main", after * (rank == 0))
    result = analyze(archive.write(tmp_path / "run"), tmp_path / "out")
    assert partition(result) == [list(range(8))] and not result.findings
    assert result.annotations["efficiency"]["without_startup"]["parallel"] == 1
    assert result.error["useful_time"] == result.error["time"] == 0
    if after:  # a profile cannot tell a late start from a long MPI_Init on the others
        assert analyze(tmp_path / "out/profile.cubex").error["useful_time"] == 0


@pytest.mark.parametrize("has_program", [True, False])
def test_the_roots_own_time_is_work_where_a_library_calls_mpi(tmp_path, has_program):
    archive = Trace(8)
    for rank, master in enumerate(archive.masters):
        if has_program:
            archive.add(master, "ProgramBegin", archive.string("app"), [])
        for call, work in (("MPI_Init", 0), *[("MPI_Barrier", 40 if rank == 3 else 10)] * 10):
            archive.enter(master, "Library", work)
            archive.call(master, call, lasts=41 - work)
            archive.leave(master, "Library")
    result = analyze(archive.write(tmp_path))
    assert [3] in partition(result)
    assert result.annotations["efficiency"]["load_balance"] == pytest.approx(110 / 8 / 40)
    assert "uninstrumented code" in result.findings[0]["text"]


@pytest.mark.parametrize(
    ("name", "figure", "truth"), [("sweep3d-256", "parallel", 0.0015), ("npb-lu-256", "load_balance", 0.6)]
)
@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
def test_real_runs_with_a_long_start(trace, file, name, figure, truth):
    block = analyze(trace(name) / file, jobs=1).annotations["efficiency"]["without_startup"]
    assert block[figure] == pytest.approx(truth, rel=0.06)


def blocks(directory, ranks, number):
    archive = Trace(ranks)
    parameter = archive.define("Parameter", archive.string("block"), 1)
    for rank, master in enumerate(archive.masters):
        archive.enter(master, "main")
        for block in range(number(rank).start, number(rank).stop):
            archive.enter(master, "solve")
            archive.add(master, "ParameterInt", parameter, block)
            archive.call(master, "kernel", lasts=10)
            archive.leave(master, "solve", 5)
            archive.call(master, "MPI_Barrier")
        archive.leave(master, "main")
    return archive.write(directory)


@pytest.mark.parametrize(("ranks", "paths"), [(4, 2 + 2 * 16), (16, 2 + 2 * 64), (17, 4)])
def test_block_numbers_part_no_ranks_and_do_not_grow_with_them(tmp_path, ranks, paths):
    result = analyze(
        blocks(tmp_path / "run", ranks, lambda rank: range(4 * rank, 4 * rank + 4)), tmp_path / "out"
    )
    assert len(result.run.tree) == paths and bool(result.warnings) == (paths == 4)
    assert result.run.profile.by_rank("time").sum() == ranks * 4 * 16
    for analysed in (result, analyze(tmp_path / "out/profile.cubex")):
        assert len(analysed.clusters) == 1 and set(analysed.error.values()) == {0}


def test_values_that_all_ranks_share_stay_apart(tmp_path):
    assert len(analyze(blocks(tmp_path, 8, lambda rank: range(100))).run.tree) == 2 + 2 * 100


@pytest.mark.parametrize("before", [False, True])
def test_a_profile_shows_one_ranks_own_function_to_lie_outside(tmp_path, before):
    archive = Trace(8)
    for rank, master in enumerate(archive.masters):
        archive.enter(master, "main")
        if before and not rank:
            archive.call(master, "input_output", lasts=500)
        archive.call(master, "MPI_Init", lasts=10 + 500 * (before and rank > 0))
        archive.call(master, "solve", after=100, lasts=200 - rank)
        archive.call(master, "MPI_Finalize", lasts=10 + rank)
        if not before and not rank:
            archive.call(master, "input_output", lasts=500)
        archive.leave(master, "main")
    exact = analyze(archive.write(tmp_path / "run"), tmp_path / "out")
    assert in_window(analyze(tmp_path / "out/profile.cubex").run) == in_window(exact.run)


def test_paths_to_one_region_get_different_names(trace):
    tree = analyze(trace("npb-mg-W-16-ns")).run.tree
    sends = np.flatnonzero(tree.where(lambda region: region.name == "MPI_Send"))
    assert len({tree.name(path) for path in sends}) == len(sends) > 4


def test_latency_is_followed_inside_the_window_only():
    run = analyze(EXAMPLE).run
    rows = np.concatenate(list(run.latency_timeline(np.ones(run.rank_count, bool))))
    assert len(rows) and rows["end"].min() > 1.4  # MPI_Init ends at 1.5 s
