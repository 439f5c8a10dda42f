"""The times and attributes of dropped ranks in an expansion, judged by otf2-print and Scalasca."""

import json
import subprocess
import zipfile
from collections import defaultdict

import _otf2
import numpy as np
import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from pycubexr import CubexParser
from support import EXAMPLE, REPOSITORY, cli, need_tool, tree_bytes
from support.archives import OPENMP, RANK_LOCATIONS, UINT64, UNDEFINED, Trace, analyze, ring
from support.messages import (
    Printed,
    early_leaves,
    early_receives,
    edit_summary,
    forget_times,
    rewrite,
    time_errors,
)

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.stored import load_summary
from scorep_sigclust.message_commands.expand import expansion, settling
from scorep_sigclust.message_commands.expand.expansion import expand
from scorep_sigclust.message_commands.verify.verification import verify

BARRIER, BCAST, ALLREDUCE, REDUCE, SCAN = 0, 1, 11, 12, 14
RANKS = 4


@pytest.fixture
def expanded(tmp_path):
    """expanded(source, **options) gives the result and its expansion as printed."""
    need_tool("otf2-print")

    def run(source, released=False, **options):
        options["disable"] = ["waits", "efficiency"]  # whose findings would keep more ranks
        result = analyze(source, tmp_path / "result", write="trace,messages", force=True, **options)
        if released:
            forget_times(tmp_path / "result")
        expand(tmp_path / "result", tmp_path / "full", force=True, jobs=1)
        return result, Printed(tmp_path / "full", strict=True)

    return run


def length_of(printed):
    times = [event[1] for events in printed.events.values() for event in events]
    return max(times) - min(times)


def assert_causal(original, expansion):
    assert early_receives(expansion) <= early_receives(original)
    assert early_leaves(expansion) <= early_leaves(original)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["heat-noisy-36", "relay-8", "sweep3d-16", "npb-is-W-16", "tiny-polling-8", "corner-cases-4"]
)
def test_real_traces_keep_their_bound_their_order_and_their_kept_ranks(trace, expanded, name):
    original = Printed(trace(name))
    for options in ({}, {"max_clusters": 2}, {"max_clusters": 2, "released": True}):
        result, expansion = expanded(trace(name), **options)
        assert_causal(original, expansion)
        assert all(expansion.events[rank] == original.events[rank] for rank in result.kept)
        if "released" not in options:
            assert max(time_errors(original, expansion)) <= length_of(original) / 1000


def test_a_released_result_has_no_message_that_arrives_before_it_is_sent(trace, tmp_path):
    need_tool("otf2-print")
    done = cli("expand", REPOSITORY / "tests/data/result-format-1", "-o", tmp_path / "full")
    assert "at borrowed times" in done.stdout
    assert_causal(Printed(trace("tiny-comms-8")), Printed(tmp_path / "full"))


@pytest.mark.parametrize("name", ["tiny-rma-4", "tiny-io-4", "tiny-master-worker-6", "tiny-sampling-4"])
def test_without_a_time_error_every_mpi_event_is_exact(trace, expanded, name):
    original = Printed(trace(name))
    _, expansion = expanded(trace(name), time_error=0, max_clusters=1)
    assert set(time_errors(original, expansion)) == {0}
    for rank in range(4):
        assert [expansion.events[rank][end][1] for end in (0, -1)] == [
            original.events[rank][end][1] for end in (0, -1)
        ]


@pytest.mark.slow
@pytest.mark.parametrize("time_error", [0, None])
def test_scalasca_finds_the_originals_waits(trace, expanded, tmp_path, time_error):
    def waits(path):
        with CubexParser(str(path)) as cube:
            values = [cube.get_metric_values(cube.get_metric_by_name(name)) for name in kinds]
            return np.array([one.values.reshape(len(one.cnode_indices), -1).sum(axis=0) for one in values])

    kinds = ("mpi_latesender", "mpi_latereceiver", "mpi_latebroadcast", "mpi_earlyreduce")
    command = [
        need_tool("mpirun"),
        "--allow-run-as-root",
        "--oversubscribe",
        "-n",
        "8",
        need_tool("scout.mpi"),
    ]
    expanded(trace("relay-8"), time_error=time_error, max_clusters=2)
    done = subprocess.run(
        [*command, tmp_path / "full/traces.otf2"], capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0 and "violation" not in done.stdout + done.stderr, done.stdout
    found, expected = waits(tmp_path / "full/scout.cubex"), waits(trace("relay-8") / "scout.cubex")
    if time_error == 0:
        np.testing.assert_allclose(found, expected, atol=1e-9)
    assert found[0].sum() == pytest.approx(expected[0].sum(), rel=0.05)


def causal_run(steps):
    """Each step is some work per rank, then a message or a collective that takes no longer than it must."""
    run = Trace(RANKS)

    def wait_until(rank, time):
        run.now[rank] = max(run.now[rank], time)

    for rank in range(RANKS):
        run.enter(rank, "main")
    for work, operation, one, other in steps:
        for rank in range(RANKS):
            run.call(rank, "work", lasts=work[rank])
        if operation is None:
            run.call(one, "MPI_Send", ("MpiSend", other, run.world, 0, 8), lasts=0)
            run.enter(other, "MPI_Recv")
            wait_until(other, run.now[one])
            run.add(other, "MpiRecv", one, run.world, 0, 8)
            run.leave(other, "MPI_Recv")
            continue
        begins = [run.now[rank] for rank in range(RANKS)]
        for rank in range(RANKS):
            causes = {BCAST: [begins[one]], REDUCE: begins * (rank == one), SCAN: begins[:rank]}
            root = one if operation in (BCAST, REDUCE) else UNDEFINED
            sizes = 8 * (operation != BCAST or rank == one), 8 * (operation != REDUCE or rank == one)
            run.enter(rank, f"MPI_{operation}")
            run.add(rank, "MpiCollectiveBegin")
            wait_until(rank, max(causes.get(operation, begins), default=0))
            run.add(rank, "MpiCollectiveEnd", operation, run.world, root, *sizes)
            run.leave(rank, f"MPI_{operation}")
    for rank in range(RANKS):
        run.leave(rank, "main", after=1)
    return run


_RANK = st.integers(0, RANKS - 1)
_STEP = st.tuples(
    st.tuples(*[st.sampled_from((0, 1, 5, 40))] * RANKS),
    st.sampled_from((None, None, None, BARRIER, BCAST, ALLREDUCE, REDUCE, SCAN)),
    _RANK,
    _RANK,
)


@settings(max_examples=25)
@given(steps=st.lists(_STEP, min_size=8, max_size=25), bound=st.sampled_from((3, 30, 1000, None)), keep=_RANK)
def test_any_causal_run_stays_causal_within_any_bound(expanded, tmp_path_factory, steps, bound, keep):
    source = causal_run(steps).write(tmp_path_factory.mktemp("causal") / "in").parent
    original = Printed(source)
    result, expansion = expanded(source, released=not bound, time_error=bound, max_clusters=1, keep=keep)
    assert not early_receives(expansion) and not early_leaves(expansion)
    assert not bound or max(time_errors(original, expansion)) <= bound
    assert all(expansion.events[rank] == original.events[rank] for rank in result.kept)


def test_receives_match_in_the_order_of_posting_and_cancelled_sends_not_at_all(expanded, tmp_path):
    """Rank 1 completes its second receive first. In completion order, that one could come at 10."""
    run = Trace(3)
    run.call(0, "MPI_Isend", ("MpiIsend", 1, run.world, 0, 8, 7), after=1)
    run.call(0, "MPI_Wait", ("MpiRequestCancelled", 7))
    for after in (7, 80):
        run.call(0, "MPI_Send", ("MpiSend", 1, run.world, 0, 8), after=after, lasts=0)
    for request in (1, 2):
        run.call(1, "MPI_Irecv", ("MpiIrecvRequest", request))
    for request, after in ((2, 90), (1, 0)):
        run.call(1, "MPI_Wait", ("MpiIrecv", 0, run.world, 0, 8, request), after=after)
    run.call(2, "MPI_Comm_rank")
    run.call(2, "work", lasts=500)  # the slowest rank is kept
    run.write(tmp_path / "in")
    result, expansion = expanded(tmp_path / "in", released=True, max_clusters=1, keep="0")
    assert 1 not in result.kept
    assert min(time for name, time, _ in expansion.events[1] if name == "MPI_IRECV") >= 90


def test_a_nonblocking_collective_completes_after_the_last_rank_posts_it(expanded, tmp_path):
    run = Trace(3)
    for rank, posted in enumerate((10, 10, 60)):
        run.call(rank, "MPI_Ibarrier", ("NonBlockingCollectiveRequest", 5 + rank), after=posted)
        completion = "NonBlockingCollectiveComplete", BARRIER, run.world, UNDEFINED, 0, 0, 5 + rank
        run.call(rank, "MPI_Wait", completion, after=62 - posted)
        run.call(rank, "MPI_Finalize", after=rank * 300)
    run.write(tmp_path / "in")
    _, expansion = expanded(tmp_path / "in", time_error=199, max_clusters=1)
    times = defaultdict(list)
    for name, time, _ in (event for events in expansion.events.values() for event in events):
        times[name.rpartition("_")[2]].append(time)
    assert max(times["REQUEST"]) <= min(times["COMPLETE"])


def test_a_kept_rank_gives_way_only_where_the_clocks_disagree(expanded, tmp_path):
    """Rank 1 receives at 20 what rank 0 sends at 50, and passes it on. That fault must not move to rank 2."""
    run = Trace(4)
    run.call(0, "MPI_Send", ("MpiSend", 1, run.world, 0, 8), after=50)
    run.call(1, "MPI_Recv", ("MpiRecv", 0, run.world, 0, 8), after=20)
    run.call(1, "MPI_Send", ("MpiSend", 2, run.world, 0, 8))
    run.call(2, "MPI_Recv", ("MpiRecv", 1, run.world, 0, 8), after=30)
    run.call(3, "MPI_Recv", after=30)
    run.write(tmp_path / "in")
    result, expansion = expanded(tmp_path / "in", time_error=99, max_clusters=1, keep="0,2")
    assert 1 not in result.kept and not early_receives(expansion)


def test_threads_stay_within_their_masters_parallel_regions(expanded, tmp_path):
    run = Trace(2)
    workers = [run.location(process) for process in run.processes]
    run.group(RANK_LOCATIONS, [*run.masters, *workers], OPENMP)
    for rank, worker in enumerate(workers):
        team = run.comm([rank, 2 + rank], paradigm=OPENMP)
        for lasts in (100 + 400 * rank, 500 - 400 * rank):
            run.call(rank, "MPI_Comm_rank")
            run.add(rank, "ThreadFork", OPENMP, 2, after=10)
            run.now[worker] = run.now[rank]
            for location in (rank, worker):
                run.add(location, "ThreadTeamBegin", team)
                run.call(location, "work", lasts=lasts)
                run.add(location, "ThreadTeamEnd", team)
            run.add(rank, "ThreadJoin", OPENMP)
        run.call(rank, "MPI_Comm_rank", after=10)
    run.write(tmp_path / "in")
    result, expansion = expanded(tmp_path / "in", max_clusters=1)
    dropped = 1 - result.kept[0]
    teams = [
        [time for name, time, _ in expansion.events[location] if "TEAM" in name]
        for location in (dropped, workers[dropped], result.kept[0])
    ]
    assert teams[0] == teams[1] != teams[2]


def with_attributes(size=64):
    run = Trace(3)
    number, place = (
        run.define("Attribute", run.string(n), run.string(""), t) for n, t in (("a", UINT64), ("b", 13))
    )
    for rank in range(3):
        own = [(number, UINT64, size + rank), (place, 13, rank)]
        run.add(rank, "Enter", run.region("MPI_Send"), attributes=own)
        run.add(rank, "MpiSend", 0, run.world, 0, 8, attributes=own[:1] * (rank != 1), after=1)
        run.add(rank, "Leave", run.region("MPI_Send"), attributes=own[1:], after=1)
        for _ in range(200):  # so that the fast loop has room
            run.call(rank, "MPI_Comm_rank")
    return run


def test_mpi_events_keep_their_own_attributes(expanded, tmp_path, monkeypatch):
    """Each location's own definitions turn the locations that it names around by one."""

    def turn_locations(archive, location):
        writer, ids = (
            _otf2.Archive_GetDefWriter(archive, location),
            _otf2.IdMap_CreateFromUint64Array([1, 2, 0], False),
        )
        _otf2.DefWriter_WriteMappingTable(writer, 2, ids)
        _otf2.Archive_CloseDefWriter(archive, writer)

    run = with_attributes()
    monkeypatch.setattr(run, "_write_local", turn_locations)
    run.write(tmp_path / "in")
    result, expansion = expanded(tmp_path / "in")
    assert len(result.kept) == 1 and expansion.events == Printed(tmp_path / "in").events


def mismatches(source, directory):
    return {check.name: check.lines for check in verify(source, directory, 1) if check.outcome == "MISMATCH"}


def test_verify_names_a_changed_attribute(tmp_path):
    with_attributes().write(tmp_path / "in")
    with_attributes(65).write(tmp_path / "other")
    analyze(tmp_path / "in", tmp_path / "result", write="messages")
    assert not mismatches(tmp_path / "in", tmp_path / "result")
    (lines,) = mismatches(tmp_path / "other", tmp_path / "result").values()
    assert lines == ("rank 0, MPI event 1: its attributes are not the stored ones", "input: calls MPI_Send")


@pytest.mark.parametrize(("earlier", "noticed"), [(2, False), (3, True)])
def test_verify_notices_a_call_that_leaves_its_cell(tmp_path, earlier, noticed):
    run = ring(4, steps=3)
    run.write(tmp_path / "in")
    analyze(tmp_path / "in", tmp_path / "result", write="messages", time_error=3)
    place = next(n for n, event in enumerate(run.events[2]) if event[0] == 22 and event[1] == "Enter")
    for number in (place - 1, place):
        run.events[2][number] = (22 - earlier, *run.events[2][number][1:])
    run.write(tmp_path / "other")
    found = mismatches(tmp_path / "other", tmp_path / "result").get("times", [""])[0]
    assert found == "rank 2, MPI event 7: its time is not the stored one" * noticed


def test_verify_holds_the_stated_bound_against_the_stored_one(tmp_path):
    ring().write(tmp_path / "in")
    analyze(tmp_path / "in", tmp_path / "result", write="messages", time_error=3)
    edit_summary(tmp_path / "result", lambda summary: summary.update(time_error=2))
    assert mismatches(tmp_path / "in", tmp_path / "result").keys() == {"times"}


def stamps_of(directory):
    with zipfile.ZipFile(directory / "messages.zip") as store:
        return zstandard.ZstdDecompressor().stream_reader(store.read("stamps/0.zst")).read()


def test_stamps_are_encoded_as_documented(tmp_path):
    """Items at 0, then 10 10 11, 11 11 12, and 13; cells of 4 ticks."""
    ring(1, steps=1).write(tmp_path / "in")
    analyze(tmp_path / "in", tmp_path / "result", write="messages", time_error=3)
    assert stamps_of(tmp_path / "result") == bytes([0 << 2 | 1, 0, 1 << 2 | 1, 2, 5 << 2 | 0])


@pytest.mark.slow
def test_stamps_do_not_grow_with_the_trace_whatever_length_it_declares(tmp_path):
    """The test archives declare twice their length. This one has several chunks."""
    ring(1, steps=10_000).write(tmp_path / "in")
    result = analyze(tmp_path / "in", tmp_path / "result", write="messages")
    assert load_summary(tmp_path / "result")["time_error"] == result.run.duration // 1000 == 120
    assert len(stamps_of(tmp_path / "result")) < 2010


@pytest.mark.parametrize("name", ["tiny-perf-8", "tiny-omp-tasks-4x3", "tiny-memory-4", "tiny-user-4"])
def test_ranks_in_step_come_out_as_if_they_were_merged(trace, tmp_path, monkeypatch, name):
    analyze(trace(name), tmp_path / "result", write="trace,messages")
    asked, is_in_step = [], expansion._Expanding._is_in_step

    def never(self, rank, locations):
        asked.append(rank not in self.store.kept and is_in_step(self, rank, locations))
        return False

    expand(tmp_path / "result", tmp_path / "quick", jobs=1)
    monkeypatch.setattr(expansion._Expanding, "_is_in_step", never)
    expand(tmp_path / "result", tmp_path / "merged", jobs=1)
    assert any(asked) and tree_bytes(tmp_path / "quick") == tree_bytes(tmp_path / "merged")


@pytest.mark.slow
def test_slices_and_workers_do_not_change_the_expansion(tmp_path, monkeypatch):
    run = ring(300, steps=6)  # more than one frame
    for rank, events in run.events.items():
        events[:] = [(time * (100 + rank % 7), *rest) for time, *rest in events]
    run.write(tmp_path / "in")
    analyze(tmp_path / "in", tmp_path / "result", write="trace,messages", time_error=700)
    expand(tmp_path / "result", tmp_path / "whole", jobs=1)
    monkeypatch.setattr(settling, "POINTS_PER_SLICE", 100)
    expand(tmp_path / "result", tmp_path / "sliced", jobs=2)
    monkeypatch.setattr(settling._core, "settle", lambda points: None)
    expand(tmp_path / "result", tmp_path / "unsettled", jobs=1)
    assert (
        tree_bytes(tmp_path / "sliced")
        == tree_bytes(tmp_path / "whole")
        != tree_bytes(tmp_path / "unsettled")
    )


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("stamps/0.zst", lambda data: None),
        (
            "stamps/0.zst",
            lambda data: zstandard.compress(
                b"\xff" * len(zstandard.ZstdDecompressor().stream_reader(data).read())
            ),
        ),
        ("stamp_sizes", lambda data: data[:-8]),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"last_time": 5})),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"time_step": 0})),
    ],
)
def test_damaged_times_are_refused(tmp_path, member, change):
    ring().write(tmp_path / "in")
    analyze(tmp_path / "in", tmp_path / "result", write="trace,messages")
    rewrite(tmp_path / "result", member, change)
    with pytest.raises(InputError, match=r"messages\.zip"):
        expand(tmp_path / "result", tmp_path / "full")


@pytest.mark.parametrize(
    ("typed", "outcome"),
    [
        *((text, 0.002) for text in ("0.002", "2e-3", " 2 ms", "2000µs", ".002s")),
        *(
            ("0", 0),
            ("0,002", "ambiguous"),
            ("1%", "not a time"),
            ("nan", "not a time"),
            ("-1", "not a time"),
        ),
    ],
)
def test_the_time_error_as_people_type_it(tmp_path, typed, outcome):
    done = cli(EXAMPLE, "-o", tmp_path / "out", "--write", "messages", "--jobs", 1, f"--time-error={typed}")
    if isinstance(outcome, str):
        assert done.returncode == 2 and outcome in done.stderr
    else:
        assert load_summary(tmp_path / "out")["time_error"] == outcome
