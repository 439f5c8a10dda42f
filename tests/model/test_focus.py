"""`--focus`: a region or a span of time narrows the window, and all that is made from it."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLE, cli
from support.archives import Trace, analyze, classes
from support.messages import edit_summary, move_rank

import scorep_sigclust
from scorep_sigclust.errors import UsageError
from scorep_sigclust.message_commands.verify.verification import verify
from scorep_sigclust.model.names import matching
from scorep_sigclust.plugin.settings import region_or_span


def inside(result):
    """Seconds in the window, by location and region."""
    run = result.run
    times = np.concatenate([slab.values("time") for slab in run.window.slabs()])
    return {(int(row), run.tree.regions[path].name): times[row, path] for row, path in np.argwhere(times)}


def phases():
    """Rank r starts r seconds late, with a thread beside it. The clock's zero is far from the first event."""
    run, stretches = Trace(3), []
    threads = [run.location(process) for process in run.processes]
    for rank in range(3):
        run.now[rank] = run.now[threads[rank]] = 500 + rank
        run.enter(rank, "main")
        for name, lasts in (("MPI_Init", 10 - rank), ("a", 7 + rank), ("b", 9), ("MPI_Finalize", 5)):
            stretches += [(2 * rank, name, run.now[rank] - 500, run.now[rank] + lasts - 500)] * (name in "ab")
            run.call(rank, name, lasts=lasts)
        run.leave(rank, "main")
        run.call(threads[rank], "helper", lasts=31)
        stretches.append((2 * rank + 1, "helper", 10, 26 + rank))
    return run, stretches


@settings(max_examples=25)
@given(start=st.integers(0, 34), length=st.integers(1, 34))
def test_a_span_holds_exactly_its_part_of_each_ranks_window(tmp_path_factory, start, length):
    run, stretches = phases()
    source = run.write(tmp_path_factory.mktemp("span") / "in")
    overlaps = {(n, name): min(end, start + length) - max(begin, start) for n, name, begin, end in stretches}
    if expected := {key: seconds for key, seconds in overlaps.items() if seconds > 0}:
        assert inside(analyze(source, focus=(start, start + length))) == expected
    else:
        with pytest.raises(UsageError, match=r"is empty: .*the run lasts 33\.0 s"):
            analyze(source, focus=(start, start + length))


def steps(early_calls):
    """Every rank runs 40 steps, each a little behind the one before. Rank 0 may do more in the first five."""
    run = Trace(4)
    for rank in range(4):
        run.enter(rank, "main", after=3 * rank)
        for step in range(40):
            extra = early_calls * (rank == 0 and step < 5)
            run.call(rank, "work", lasts=9 - extra)
            for _ in range(1 + extra):
                run.call(rank, "MPI_Barrier")
        run.leave(rank, "main")
    return run


def test_the_edges_of_a_span_do_not_part_equal_ranks(tmp_path):
    result = analyze(steps(0).write(tmp_path / "in"), focus="101:205")
    assert (
        len({slab.by_rank("visits").sum(axis=1)[r] for slab in result.run.window.slabs() for r in range(4)})
        > 1
    )
    assert classes(result) == [[0, 1, 2, 3]]


def test_only_the_calls_in_a_span_decide(tmp_path):
    source = steps(2).write(tmp_path / "in")
    assert classes(analyze(source, focus=":100")) == classes(analyze(source)) == [[0], [1, 2, 3]]
    assert classes(analyze(source, focus="100:300")) == [[0, 1, 2, 3]]
    assert classes(analyze(source, focus="100:300", signature="sequence")) == [[0], [1, 2, 3]]


@pytest.mark.parametrize("part", ["", "profile.cubex"])
def test_the_iterations_of_strong_8_are_one_cluster(trace, tmp_path, part):
    whole = scorep_sigclust.analyze(trace("strong-8") / part, jobs=1)
    result = scorep_sigclust.analyze(trace("strong-8") / part, tmp_path / "out", focus="iterate", jobs=1)
    assert (len(whole.clusters), len(result.clusters), result.findings) == (2, 1, [])
    efficiency = result.annotations["efficiency"]
    assert efficiency["parallel"] == efficiency["without_startup"]["parallel"] > 0.99
    # Score-P's own inclusive time of the region.
    profile = scorep_sigclust.analyze(trace("strong-8") / "profile.cubex", jobs=1).run
    own = profile.tree.inclusive(profile.profile.by_rank("time"))[:, profile.tree.find(["main", "iterate"])]
    assert efficiency["runtime"] == pytest.approx(own.max(), rel=1e-4)
    assert "Start-up" not in result.headlines and "serialisation" not in result.headlines["Efficiency"]
    assert {check.outcome for check in verify(trace("strong-8") / part, tmp_path / "out", 1)} - {
        "not checked"
    } == {"ok"}


@pytest.mark.slow
def test_waits_of_spans_add_up_and_findings_stay_in_theirs(trace):
    results = [analyze(trace("wave-8"), focus=span) for span in (":1.5", "1.5:4", "4:", None)]
    waits = [result.annotations["waits"]["seconds"] for result in results]
    assert min(waits) > 0 and sum(waits[:3]) == pytest.approx(waits[3], rel=1e-4)
    slow = [any(one["kind"] == "slow-iterations" for one in result.findings) for result in results]
    assert slow == [False, True, False, True]


@pytest.mark.slow
@pytest.mark.parametrize(("span", "cycles"), [("1:3.5", 225), ("4.3:6.1", 450)])
def test_latency_is_that_of_the_span(span, cycles):
    """The example's node03 is disturbed from 4.0 s to 6.4 s, and its clock runs at 2.5 GHz."""
    result = analyze(EXAMPLE, focus=span, split="auto")
    latency = result.clusters[result.labels[20]].annotations["latency"]
    stencil = next(one for one in latency if one["path"][-1] == "stencil")
    assert (stencil["cycles"], stencil["ns"]) == pytest.approx((cycles, cycles / 2.5), rel=0.02)
    assert cycles > 225 or not any("interference" in finding["kind"] for finding in result.findings)


def test_tasks_count_where_they_ran(trace):
    whole = analyze(trace("tiny-omp-tasks-4x3"))
    tree = whole.run.tree
    region = tree.path(int(np.flatnonzero(tree.task_stubs)[0]))[1]
    useful = [
        one.annotations["efficiency"]["useful_mean"]
        for one in (whole, analyze(trace("tiny-omp-tasks-4x3"), focus=region))
    ]
    assert useful[1] == pytest.approx(useful[0], rel=0.01)


@pytest.mark.parametrize(
    ("focus", "block"), [("gather", {"region": "gather"}), ("2:", {"start": 2, "end": None})]
)
@pytest.mark.slow
def test_a_focused_result_loads_and_verifies(tmp_path, focus, block):
    result = analyze(EXAMPLE, tmp_path / "out", focus=focus, write="trace,messages,profile,tables")
    assert json.loads((tmp_path / "out/clusters.json").read_text())["focus"] == block
    assert inside(scorep_sigclust.load(tmp_path / "out")) == pytest.approx(inside(result))
    assert {check.outcome for check in verify(EXAMPLE, tmp_path / "out", 1)} == {"ok"}


def test_verify_finds_a_rank_that_differs_in_the_focus(tmp_path):
    source = steps(2).write(tmp_path / "in")
    result = analyze(source, tmp_path / "out", focus=":100", write="json")
    dropped = 1 + (result.clusters[1].representative == 1)
    edit_summary(tmp_path / "out", lambda summary: move_rank(summary, dropped, beside=0))
    assert "clusters" in [
        check.name for check in verify(source, tmp_path / "out", 1) if check.outcome == "MISMATCH"
    ]


@pytest.mark.parametrize(
    ("part", "typed", "message"),
    [
        ("", "stensil", "no region 'stensil'; the nearest are: stencil, "),
        ("profile.cubex", "stensil", "no region 'stensil'; the nearest are: stencil, "),
        ("", "2-5", "a span of time is START:END"),
        ("", "stencil/main", "no call path stencil/main"),
        ("", "MPI_Init", "takes no time between"),
        ("", "5:2", "is empty"),
        ("", "8:", "is empty: the run lasts 7.73 s"),
        ("", "1,5:2,5", "ambiguous"),
        ("", "100:200ms", "ambiguous"),
        ("", "1:30:2:00", "not a span"),
        ("", "-1:2", "not a time"),
        ("profile.cubex", "1:2", "is a profile"),
    ],
)
def test_what_cannot_be_a_focus_is_refused(tmp_path, part, typed, message):
    done = cli(EXAMPLE / part, "-o", tmp_path / "out", "--jobs", 1, f"--focus={typed}")
    assert done.returncode == 2 and message in done.stderr and not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *((text, (1.5, 2)) for text in ("1.5:2", " 1.5 s : 2 s ", "1500ms:2e3ms", (1.5, 2), [1.5, "2"])),
        *((":2", (0, 2)), ("0:500ms", (0, 0.5)), ("1:", (1, None)), ("Grid::solve", "Grid::solve")),
    ],
)
def test_spans_as_people_type_them(typed, meant):
    assert region_or_span(typed) == meant


NAMES = (
    "solve",
    "Solve",
    "adi_",
    "__flow_MOD_step",
    "void Grid::relax(int, double)",
    "!$omp for @src/a.c:12",
)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(
            ("solve", [0]),
            ("SOLVE", [0, 1]),
            ("ADI", [2]),
            ("step", [3]),
            ("Grid::relax", [4]),
            ("relax", [4]),
        ),
        *(("!$omp for @a.c:12", [5]), ("!$omp for @a.c:13", []), ("sol", [])),
    ],
)
def test_regions_as_people_type_them(typed, meant):
    assert matching(typed, NAMES) == {NAMES[place] for place in meant}
