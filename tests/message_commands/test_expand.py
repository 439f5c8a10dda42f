"""`expand`, judged by otf2-print and the otf2 package."""

import functools
import re
import shutil
import tracemalloc
from itertools import chain

import numpy as np
import otf2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLE, cli, need_tool, shared_traces, tree_bytes
from support.archives import (
    OPENMP,
    RANK_LOCATIONS,
    UINT64,
    UNDEFINED,
    RandomTrace,
    Trace,
    analyze,
    ring,
)
from support.messages import ENTERS, LEAVES, Printed, anchor_of, lost_events

from scorep_sigclust.errors import InputError
from scorep_sigclust.message_commands.expand.expansion import expand
from scorep_sigclust.message_commands.verify.verification import verify
from scorep_sigclust.model.events import EVENT_ROW, Kind
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.model.run import LEVELS
from scorep_sigclust.plugin import Clusterer, hookimpl
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.testing import ArchiveBuilder

MANY_EVENTS = 100_000
SHMEM = 13


@pytest.fixture
def expanded(tmp_path):
    """expanded(source, **options) gives the result, what expand counted, and the expansion as printed."""
    need_tool("otf2-print")

    def run(source, strict=True, **options):
        result = analyze(source, tmp_path / "result", write="trace,messages", force=True, **options)
        counts = expand(tmp_path / "result", tmp_path / "full", force=True)
        return result, counts, Printed(tmp_path / "full", strict)

    return run


@functools.lru_cache(1)
def printed(directory):
    return Printed(directory)


def assert_lossless(original, expansion, same_ids=True):
    total, lost = lost_events(original, expansion, same_ids)
    assert lost == 0
    assert {location: count for location, count in expansion.declared.items() if count} == {
        location: len(events) for location, events in expansion.events.items() if events
    }
    return total


def assert_nested(events):
    stack = []
    for name, _, text in events:
        if name == "ENTER":
            stack.append(text.partition("\n")[0])
        elif name == "LEAVE":
            assert stack.pop() == text.partition("\n")[0]
    assert not stack


@pytest.mark.parametrize("name", shared_traces())
def test_every_shared_trace_comes_back(trace, expanded, name):
    original = printed(trace(name))
    for options in ({}, {"max_clusters": 1}):
        result, counts, expansion = expanded(trace(name), **options)
        total = assert_lossless(original, expansion, same_ids=not name.startswith("eztrace"))
        assert total or not any(region.is_mpi for region in result.run.tree.regions)
        assert counts.events == sum(map(len, expansion.events.values()))
        if len(result.clusters) == 1 or result.run.events > MANY_EVENTS:
            break


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["sweep3d-16", "tiny-comms-8", "tiny-master-worker-6", "tiny-polling-8"])
def test_every_level_is_lossless(trace, expanded, name, level):
    _, _, expansion = expanded(trace(name), signature=level)
    assert assert_lossless(printed(trace(name)), expansion)
    for events in expansion.events.values():
        assert_nested(events)


@pytest.mark.parametrize("keep_numbering", [False, True])
def test_kept_ranks_are_their_own_and_others_have_their_representatives_counters(expanded, keep_numbering):
    original = printed(EXAMPLE)
    result, counts, expansion = expanded(EXAMPLE, keep="8", keep_numbering=keep_numbering)
    assert_lossless(original, expansion)
    assert (counts.inserted, counts.skipped) == (0, 0)
    assert 8 in result.kept and len(result.kept) < 8
    for cluster in result.clusters:
        for rank in cluster.ranks.tolist():
            if rank in result.kept:
                assert expansion.events[rank] == original.events[rank]
                continue
            ours, theirs = expansion.events[rank], original.events[cluster.representative]
            assert [event[0] for event in ours] == [event[0] for event in theirs]
            assert [e[2] for e in ours if e[0] == "METRIC"] == [e[2] for e in theirs if e[0] == "METRIC"]


@pytest.mark.parametrize(
    "name", ["tiny-memory-4", "tiny-omp-tasks-4x3", "tiny-sampling-4", "casita-cuda-simple"]
)
def test_kept_ranks_have_every_event_and_attribute(trace, expanded, name):
    result, _, expansion = expanded(trace(name), keep="1", max_clusters=1)
    original = printed(trace(name))
    for location in result.run.products[TraceOrigin].archive.ranks.locations[1]:
        assert expansion.events[location.id] == original.events[location.id]


def test_polling_leaves_the_other_regions_as_the_representative_has_them(trace, expanded):
    result, counts, expansion = expanded(trace("tiny-polling-8"))
    assert counts.inserted and counts.skipped
    wanted = printed(trace("tiny-polling-8")).other_regions(result.clusters[0].representative)
    assert all(expansion.other_regions(rank) == wanted for rank in set(range(8)) - set(result.kept))


@pytest.mark.parametrize(
    "name", ["tiny-master-worker-6", "tiny-sampling-4", "npb-bt-W-16-unwind", "lulesh-27"]
)
def test_the_expansion_has_the_originals_classes_and_bytes(trace, expanded, tmp_path, name):
    before, _, _ = expanded(trace(name), max_clusters=1)
    after = analyze(tmp_path / "full")
    for level in LEVELS:
        assert after.run.classes[level].tolist() == before.run.classes[level].tolist()
    sent = [result.run.profile.by_rank("bytes_sent").sum(axis=1).tolist() for result in (before, after)]
    assert sent[0] == sent[1]


def test_the_otf2_package_reads_the_same_messages(expanded, tmp_path):
    def messages(directory):
        found = {}
        with otf2.reader.open(str(anchor_of(directory))) as reader:
            for location, event in reader.events:
                if isinstance(event, otf2.events.MpiIsend):
                    peer = event.communicator.location(event.receiver).group.name
                    found.setdefault(location.group.name, []).append((peer, event.msg_tag, event.msg_length))
        return found

    expanded(EXAMPLE, max_clusters=2)
    original = messages(EXAMPLE)
    assert len(original) == 36
    assert messages(tmp_path / "full") == original


def test_inserted_calls_repeat_the_counters_and_skipped_ones_take_theirs_away(expanded):
    _, counts, expansion = expanded(EXAMPLE, max_clusters=1)
    assert counts.inserted + counts.skipped
    for events in expansion.events.values():
        names = [name for name, _, _ in events]
        assert all(
            names[place - 1] == "METRIC" for place, name in enumerate(names) if name in ENTERS + LEAVES
        )
        assert all(
            names[place + 1] in ENTERS + LEAVES for place, name in enumerate(names) if name == "METRIC"
        )


@pytest.mark.parametrize("name", ["tiny-omp-tasks-4x3", "tiny-pthreads-4"])
def test_thread_teams_are_the_ranks_own(trace, expanded, name):
    def teams(events):
        return {
            team
            for _, _, text in events
            for team in re.findall(r'Thread (?:Team|Contingent): ".*?" <\d+>', text)
        }

    result, _, expansion = expanded(trace(name))
    original = printed(trace(name))
    assert len(result.kept) < 4
    filled = [location for location, events in expansion.events.items() if events]
    assert {location % 2**32 for location in filled if location >= 2**32} == {0, 1, 2, 3}
    for location in filled:
        assert teams(expansion.events[location]) == teams(original.events[location]) != set()


def test_ranks_with_different_locations_share_a_cluster(expanded, tmp_path):
    """Rank r has r more threads, of which the last calls MPI. Ranks 1 and 2 also have a meter each."""
    run = ring(3)
    threads = [[run.location(run.processes[rank]) for _ in range(rank)] for rank in range(3)]
    listed = [*run.masters, *threads[1], *threads[2]]
    run.group(RANK_LOCATIONS, listed, OPENMP)
    power, owners = run.metric("power", mode=0x11, occurrence=2), {}
    for rank in (1, 2):
        team = run.comm(
            [listed.index(one) for one in (rank, *threads[rank])], f"team {rank}", paradigm=OPENMP
        )
        for thread in threads[rank]:
            run.add(thread, "ThreadTeamBegin", team)
            run.call(thread, "work")
            if thread == threads[rank][-1]:
                run.call(thread, "MPI_Send", ("MpiSend", 0, run.world, rank, 8))
            run.add(thread, "ThreadTeamEnd", team)
        meter = run.location(run.processes[rank], 3)
        owners[meter] = run.define("MetricInstance", power, meter, 1, run.processes[rank])
        run.add(meter, "Metric", owners[meter], UINT64, 100 + rank)
    run.write(tmp_path / "in")

    class Choose:
        def __init__(self, rank):
            self.rank = rank

        @hookimpl
        def sigclust_clusterers(self):
            yield Clusterer("one", "", lambda run, *_: [Cluster(np.arange(3), self.rank, exact=False)])

    for representative in range(3):
        _, _, expansion = expanded(
            tmp_path / "in", clusterer="one", select=(), plugins=[Choose(representative)]
        )
        assert_lossless(Printed(tmp_path / "in"), expansion)
        for rank in (1, 2):
            named = {
                t
                for one in threads[rank]
                for e in expansion.events[one]
                for t in re.findall(r"team \d", e[2])
            }
            assert named == ({f"team {rank}"} if representative else set())
        for meter, instance in owners.items():
            readings = [
                re.findall(r"^Metric: (\d+),.*; (\d+)\)", text) for _, _, text in expansion.events[meter]
            ]
            assert readings == [[(str(instance), str(100 + representative))]] * bool(representative)


def test_one_sided_records_outside_mpi_get_their_peers_back(expanded, tmp_path):
    run = Trace(4, mpi=False)
    run.group(RANK_LOCATIONS, run.masters, SHMEM)
    window = run.define("RmaWin", run.string("heap"), run.comm(range(4), "all", paradigm=SHMEM), 0)
    for rank in range(4):
        run.call(rank, "shmem_put", ("RmaPut", window, (rank + 2) % 4, 8 + rank, 1))
    run.write(tmp_path / "in")
    result, _, expansion = expanded(tmp_path / "in")
    assert len(result.kept) == 1
    assert expansion.events == Printed(tmp_path / "in").events


def steps_of(depth):
    """What a function does: it calls (name, steps), or has a record with (peer, tag)."""
    names = st.sampled_from(("f", "g", "MPI_Send", "MPI_Test", "MPI_Iprobe", "MPI_Wait"))
    record = st.tuples(st.integers(0, 3), st.integers(0, 8))
    return st.lists(st.tuples(names, steps_of(depth - 1)) | record if depth else record, max_size=3)


def _program(bodies, unwinding):
    """Ranks that share nothing but their regions: any order of calls, at any depth, also nested."""
    run, contexts = Trace(4), {(): UNDEFINED}
    for rank in range(4):

        def visit(path, body, rank=rank):
            if path not in contexts:
                contexts[path] = run.define(
                    "CallingContext", run.region(path[-1]), UNDEFINED, contexts[path[:-1]]
                )
            steps = ("CallingContextEnter", "CallingContextLeave") if unwinding else ("Enter", "Leave")
            number = contexts[path] if unwinding else run.region(path[-1])
            run.add(rank, steps[0], number, *[2] * unwinding, after=1)
            for what, detail in body:
                if isinstance(what, str):
                    visit((*path, what), detail)
                elif path[-1].startswith("MPI_"):
                    run.add(rank, "MpiSend", what, run.world, detail, rank, after=1)
            run.add(rank, steps[1], number, after=1)

        visit(("main",), [("MPI_Barrier", []), *bodies[rank]])
    return run


@pytest.mark.parametrize("unwinding", [False, True])
@settings(max_examples=10)
@given(bodies=st.tuples(*[st.tuples(*[steps_of(3)] * 5).map(lambda parts: [*chain(*parts)])] * 4))
def test_unlike_ranks_keep_their_calls_and_call_paths(expanded, tmp_path_factory, bodies, unwinding):
    source = _program(bodies, unwinding).write(tmp_path_factory.mktemp("unlike") / "in").parent
    _, _, expansion = expanded(source, max_clusters=1)
    assert assert_lossless(Printed(source), expansion)
    for events in expansion.events.values():
        assert_nested(events)


@pytest.mark.parametrize("seed", [0, 1, 2, 10, 14, 38])
def test_records_of_every_kind_in_any_order(expanded, tmp_path, seed):
    def records(events):
        return [
            (name, text.partition("\n")[0]) for name, _, text in events if name.startswith(("MPI_", "COMM_"))
        ]

    RandomTrace(seed, 400).write(tmp_path / "in")
    _, _, expansion = expanded(tmp_path / "in", strict=False, max_clusters=1, signature="pattern")
    original = Printed(tmp_path / "in")
    assert sum(len(records(events)) for events in original.events.values()) > 50
    for location, events in original.events.items():
        assert records(expansion.events[location]) == records(events)
    assert [check.outcome for check in verify(tmp_path / "in", tmp_path / "result", 1)].count("ok") == 5


def test_a_salvaged_result_has_what_was_whole(expanded, tmp_path):
    ring(4, steps=20).write(tmp_path / "in")
    original = Printed(tmp_path / "in")
    cut = tmp_path / "in/traces/2.evt"
    cut.write_bytes(cut.read_bytes()[:500])
    (tmp_path / "in/traces/3.evt").unlink()
    _, _, expansion = expanded(tmp_path / "in", salvage=True)
    whole = expansion.mpi_events(2)
    assert 0 < len(whole) < len(original.mpi_events(2))
    assert whole == original.mpi_events(2)[: len(whole)]
    assert expansion.mpi_events(3) == []
    assert all(expansion.mpi_events(rank) == original.mpi_events(rank) for rank in (0, 1))


@pytest.mark.slow
def test_memory_does_not_grow_when_every_message_differs(tmp_path):
    def peak(calls):
        builder = ArchiveBuilder(tmp_path / f"in{calls}", 2)
        rows = np.zeros((calls, 3), EVENT_ROW)
        rows["kind"], rows["time"] = (Kind.ENTER, Kind.SEND, Kind.LEAVE), np.arange(calls)[:, None]
        rows["fields"][:, ::2, 0] = builder.region("MPI_Send")
        for rank in range(2):
            rows["fields"][:, 1, 2:4] = np.random.default_rng(rank).integers(2**31, size=(calls, 2))
            builder.add_rank(rank, [rows.ravel()])
        analyze(builder.close(), tmp_path / f"result{calls}", write="trace,messages", time_error=0)
        tracemalloc.start()
        expand(tmp_path / f"result{calls}", tmp_path / f"full{calls}", jobs=1)
        assert {
            check.outcome for check in verify(tmp_path / f"in{calls}", tmp_path / f"result{calls}", 1)
        } == {"ok"}
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert tree_bytes(tmp_path / f"full{calls}/traces") == tree_bytes(tmp_path / f"in{calls}/traces")
        return most

    assert peak(600_000) < peak(200_000) + 2**21


def test_the_command_needs_only_the_result_and_replaces_only_an_expansion(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "in")
    analyze(tmp_path / "in", tmp_path / "first", write="trace,messages")
    (tmp_path / "first").rename(tmp_path / "result")
    shutil.rmtree(tmp_path / "in")
    before = tree_bytes(tmp_path / "result")
    done = cli("expand", tmp_path / "result", "-o", tmp_path / "full")
    assert done.returncode == 0 and "36 ranks, 51,408 events" in done.stdout
    first = tree_bytes(tmp_path / "full")
    assert "--force" in cli("expand", tmp_path / "result", "-o", tmp_path / "full").stderr
    assert cli("expand", tmp_path / "result", "-o", tmp_path / "full", "--force").returncode == 0
    assert tree_bytes(tmp_path / "full") == first

    ring().write(tmp_path / "recorded")
    for target in ("recorded", "result", "result/traces", "result/traces/inside", "."):
        refused = cli("expand", tmp_path / "result", "-o", tmp_path / target, "--force")
        assert refused.returncode == 1 and "choose another -o" in refused.stderr
    assert tree_bytes(tmp_path / "result") == before


@pytest.mark.parametrize(
    ("source", "write", "cause"),
    [
        (EXAMPLE, "trace", "written without messages.zip"),
        (EXAMPLE, "messages", "has no reduced trace"),
        (EXAMPLE / "profile.cubex", "json", "made from a profile"),
    ],
)
def test_a_result_that_lacks_a_part_says_which(tmp_path, source, write, cause):
    analyze(source, tmp_path / "result", write=write)
    with pytest.raises(InputError, match=cause):
        expand(tmp_path / "result", tmp_path / "full")
    assert [entry.name for entry in tmp_path.iterdir()] == ["result"]


@pytest.mark.parametrize("harm", ["cut", "missing", "swapped"])
def test_a_damaged_reduced_trace_is_named(tmp_path, harm):
    analyze(EXAMPLE, tmp_path / "result", write="trace,messages")
    path = tmp_path / "result/traces/1.evt"
    data = path.read_bytes()
    path.unlink()
    if harm != "missing":
        path.write_bytes(data[:-100] if harm == "cut" else path.with_name("4.evt").read_bytes())
    with pytest.raises(InputError, match=r"traces/1\.evt: "):
        expand(tmp_path / "result", tmp_path / "full")
    assert not (tmp_path / "full").exists()
