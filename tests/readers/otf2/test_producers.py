"""Archives of other producers and versions, written by the official library, with known answers."""

import math
import struct

import pytest
from support import cli, need_tool, tree_bytes
from support.archives import (
    ARTIFICIAL,
    CHUNK,
    CUDA,
    DOUBLE,
    INT64,
    METRICS,
    MPI,
    OPENMP,
    PARALLEL,
    RANK_GROUP,
    RANK_PROCESSES,
    RANK_SELF,
    STREAM,
    UINT64,
    UNDEFINED,
    UNDEFINED_64,
    USER,
    Trace,
    analyze,
    append_record,
    classes,
    otf2_print,
    partners,
    printed_peers,
    read_back,
    ring,
    values,
)

from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.events import EventFiles, write_events

RING_TIMES = {"main": 4, "main/work": 80, "main/MPI_Send": 8, "main/MPI_Recv": 8}
RING_PARTNERS = {(r, (r + 1) % 4): (200, 0) for r in range(4)} | {
    (r, (r - 1) % 4): (0, 200) for r in range(4)
}


@pytest.fixture
def check(tmp_path):
    """check(trace) analyses it with both readers, and checks both forms of the reduced trace."""
    tool = need_tool("otf2-print")

    def run(trace, anchor=None, warnings=(), keep=(), printed=True):
        anchor = anchor or trace.write(tmp_path / "input")
        result = analyze(anchor, tmp_path / "renumbered", keep=keep)
        numbered = analyze(anchor, tmp_path / "numbered", keep=keep, keep_numbering=True, reader="otf2")
        assert values(numbered, "time") == values(result, "time") and partners(numbered) == partners(result)
        assert len(result.run.warnings) == len(warnings), result.run.warnings
        assert all(part in text for part, text in zip(warnings, result.run.warnings, strict=True))
        for one in (result, numbered):
            peers = printed_peers(tool, one.output / "traces.otf2", "-Werror")
            check_reduced(trace, one, peers if printed else None)
        return result

    return run


def check_reduced(trace, result, printed):
    """The kept ranks have their values and partners. Renumbered, dropped partners are one last rank."""
    again, numbered = read_back(result.output / "traces.otf2"), result.settings["keep_numbering"]
    places = {rank: rank if numbered else place for place, rank in enumerate(result.kept)}
    expected = {}
    for (rank, partner), sizes in partners(result).items():
        if rank in places:
            key = places[rank], partner if numbered or partner < 0 else places.get(partner, len(places))
            expected[key] = tuple(map(sum, zip(expected.get(key, (0, 0)), sizes, strict=True)))
    assert partners(again) == expected
    for rank, place in places.items():
        assert len(again.run.system.locations_of(place)) == len(result.run.system.locations_of(rank))
        for metric in result.run.profile.metrics.keys() - {"min_time", "max_time"}:
            if before := values(result, metric, rank):
                assert sorted(values(again, metric, place).values()) == sorted(before.values())
        if printed is not None:  # otf2-print resolves the peers on its own
            seen = {
                trace.masters.index(p) if p in trace.masters else None for p in printed[trace.masters[rank]]
            }
            wanted = {p if numbered or p in places else None for r, p in partners(result) if r == rank}
            assert seen >= wanted


def assert_is_ring(result):
    assert values(result, "time") == RING_TIMES
    assert values(result, "bytes_sent") == {"main/MPI_Send": 800}
    assert partners(result) == RING_PARTNERS
    assert classes(result) == [[0, 1, 2, 3]]


@pytest.mark.parametrize("name", ["traces", "APEX", "my run.v2", "spür"])
def test_any_anchor_name(name, check, tmp_path):
    trace = ring()
    assert_is_ring(check(trace, trace.write(tmp_path / "input", name).parent))


@pytest.mark.parametrize("location_id", [lambda r: (4 - r) << 40, lambda r: UNDEFINED_64 - 1 - r])
def test_sparse_location_ids_say_nothing_about_ranks(location_id, check):
    assert_is_ring(check(ring(location_id=location_id), keep=[1, 2]))


def test_sparse_definition_ids(check):
    assert_is_ring(check(ring(id_step=50_000_000), keep=[1, 3]))


@pytest.mark.parametrize("declared", [0, 2, 2**62, UNDEFINED_64])
def test_wrong_declared_event_counts(declared, check):
    trace = ring()
    trace.declared = dict.fromkeys(trace.masters, declared)
    result = check(trace)
    assert_is_ring(result)
    assert result.run.events == 4 * 18


def test_wrong_counts_in_the_anchor(check, tmp_path):
    trace = ring()
    anchor = trace.write(tmp_path / "input")
    data = bytearray(anchor.read_bytes())
    struct.pack_into("<QQ", data, 30, 9, 3)
    anchor.write_bytes(data)
    assert_is_ring(check(trace, anchor, ["the anchor declares 3 definitions"]))


def test_definitions_out_of_order_and_repeated(check):
    trace = ring()
    trace.definitions = [*reversed(trace.definitions), *(d for d in trace.definitions if d[0] != "Location")]
    assert_is_ring(check(trace, keep=[0, 1]))


def test_the_last_of_two_different_definitions_counts(check):
    trace = ring()
    trace.definitions.append(("String", trace.string("work"), "labour"))
    assert values(check(trace, warnings=["1 string ids"]), "visits")["main/labour"] == 8


def test_regions_defined_once_per_process_are_one(check):
    trace = Trace(3)
    for rank, master in enumerate(trace.masters):
        name = trace.define("String", "MPI_Barrier")
        region = trace.define("Region", name, name, name, 15, MPI, 0, UNDEFINED, 0, 0)
        trace.call(master, region, lasts=rank + 1)
    result = check(trace)
    assert values(result, "time") == {"MPI_Barrier": 6} and classes(result) == [[0, 1, 2]]


def test_equal_bytes_with_different_mappings_differ(check):
    trace = ring()
    send, receive = trace.region("MPI_Send"), trace.region("MPI_Recv")
    trace.mappings[2]["Region"] = {send: receive, receive: send}
    result = check(trace)
    assert classes(result) == [[0, 1, 3], [2]]
    assert values(result, "bytes_sent") == {"main/MPI_Send": 600, "main/MPI_Recv": 200}


def test_a_mapping_table_that_fills_its_chunk(check):
    trace = ring()
    trace.mappings[0]["Region"] = [*trace.ids["Region"], *[trace.region("work")] * (CHUNK // 2 - 100)]
    trace.mappings[1]["Region"] = {10**6 + 7 * own: 1 for own in range(CHUNK // 6 - 100)}
    assert_is_ring(check(trace, keep=[0, 1]))


def test_no_local_definitions(check):
    trace = ring()
    trace.without_local_file = set(trace.masters)
    assert_is_ring(check(trace))


def test_local_definitions_only_where_needed(check):
    trace = ring()
    trace.without_local_file = {1, 2, 3}
    trace.offsets[0] = [(0, 0), (9, 0)]
    assert_is_ring(check(trace, warnings=["3 locations, such as 1, have no local definitions"]))


def test_a_location_without_events_or_files(check, tmp_path):
    trace = ring()
    idle = trace.location(trace.processes[0])
    anchor = trace.write(tmp_path / "input")
    for suffix in ("evt", "def"):
        (tmp_path / f"input/traces/{idle}.{suffix}").unlink()
    assert_is_ring(check(trace, anchor, ["have no event file"], keep=[0]))


@pytest.mark.parametrize(
    ("offsets", "seconds"),
    [([(0, 0), (100, 0)], 25), ([(0, 500)], 25), ([(0, 0), (10, 10)], 50), ([(0, 0), (12, 0), (24, 12)], 38)],
)
def test_clock_offsets(offsets, seconds, check):
    trace = ring()
    trace.offsets[1] = offsets
    result = check(trace, keep=[1])
    assert sum(values(result, "time", 1).values()) == seconds == result.run.duration


def test_without_mpi_processes_are_compared_on_all_paths(check):
    trace = Trace(3, mpi=False)
    for master, name in zip(trace.masters, ("solve", "write", "solve"), strict=True):
        trace.enter(master, "main")
        trace.call(master, name, lasts=5)
        trace.leave(master, "main")
    result = check(trace)
    assert classes(result) == [[0, 2], [1]]
    assert values(result, "time") == {"main/solve": 10, "main/write": 5}


@pytest.mark.parametrize("spelling", ["MPI_{}", "mpi_{}_", "MPI_{}_f08", "PMPI_{}", "MPI_{}()", "mpi_{}__"])
def test_mpi_calls_that_are_not_marked(spelling, check):
    trace = Trace(3)
    send, test = (trace.region(spelling.format(call), USER) for call in ("Send", "Test"))
    for rank, master in enumerate(trace.masters):
        trace.enter(master, "main")
        for region in [send] * (1 + (rank == 2)) + [test] * rank + [trace.region("mpi_setup")] * rank:
            trace.call(master, region)
        trace.leave(master, "main")
    result = check(trace)
    assert classes(result) == [[0, 1], [2]]
    tree = result.run.tree
    assert [r.name for r, useful in zip(tree.regions, tree.useful, strict=True) if useful] == [
        "main",
        "mpi_setup",
    ]


def test_regions_left_open_crossed_or_never_entered(check):
    trace = Trace(1)
    for step, region in enumerate(["main", "a", "b"]):
        trace.enter(0, region, after=step)
    trace.leave(0, "a", after=4)
    trace.leave(0, "b", after=8)
    trace.call(0, "c", lasts=16)
    result = check(
        trace, warnings=["1 regions were never left", "1 regions were still open", "ignored 1 Leave"]
    )
    assert values(result, "time") == {"main": 9, "main/a": 2, "main/a/b": 4, "main/c": 16}


def test_time_between_outermost_calls_is_the_programs(check):
    trace = Trace(2)
    for rank, master in enumerate(trace.masters):
        trace.call(master, "MPI_Barrier")
        trace.call(master, "MPI_Barrier", after=10 * (rank + 1))
    result = check(trace)
    assert values(result, "time") == {"PROGRAM": 30, "PROGRAM/MPI_Barrier": 4}
    assert result.run.tree.useful.tolist() == [True, False]


def test_old_score_ps_parallel_region_is_useful_time(check):
    trace = Trace(1)
    parallel = trace.region("PARALLEL", MPI, ARTIFICIAL)
    trace.enter(0, parallel)
    trace.call(0, "work", after=3)
    trace.call(0, "MPI_Finalize")
    trace.leave(0, parallel)
    result = check(trace)
    assert result.run.useful_time(next(result.run.profile.slabs())).tolist() == [[3, 1, 0]]


def test_messages_outside_any_region_count(check):
    trace = Trace(2)
    trace.add(0, "MpiSend", 1, trace.world, 0, 64)
    trace.add(1, "MpiRecv", 0, trace.world, 0, 64)
    result = check(trace)
    assert values(result, "bytes_sent") == values(result, "bytes_received") == {"PROGRAM": 64}


def test_comm_self_subgroups_and_global_members(check):
    trace = Trace(4)
    own, backwards = trace.comm([], kind=RANK_SELF), trace.comm([3, 2, 1, 0])
    odd = trace.comm([1, 3], flags=1)
    for rank, master in enumerate(trace.masters):
        sends = [("MpiSend", 0, own, 0, 1), ("MpiSend", rank, backwards, 0, 10)]
        trace.call(master, "MPI_Send", *sends, *[("MpiSend", 4 - rank, odd, 0, 100)] * (rank % 2))
    assert partners(check(trace, keep=[2, 3])) == {
        **{(rank, rank): (1, 0) for rank in range(4)},
        **{(rank, 3 - rank): (10, 0) for rank in range(4)},
        **{(1, 3): (100, 0), (3, 1): (100, 0)},
    }


@pytest.mark.parametrize("keep", [[], [0, 4], [1, 2, 3], range(5)])
def test_inter_communicators(keep, check):
    trace = Trace(5)
    sides = [4, 1], [0, 2, 3]
    bridge = trace.intercomm(*sides)
    for own, other in (sides, sides[::-1]):
        for rank in own:
            root = 1 if own is sides[1] else UNDEFINED - (1 if rank == 1 else 2)
            trace.enter(rank, "main")
            trace.call(rank, "MPI_Send", ("MpiSend", len(other) - 1, bridge, 0, 8))
            trace.call(
                rank, "MPI_Bcast", ("MpiCollectiveBegin",), ("MpiCollectiveEnd", 1, bridge, root, 0, 4)
            )
            trace.leave(rank, "main")
    assert partners(check(trace, keep=keep)) == dict.fromkeys(
        [(4, 3), (1, 3), (0, 1), (2, 1), (3, 1)], (8, 0)
    )


def test_ranks_listed_as_location_groups(check):
    trace = Trace(3, mpi=False)
    trace.group(RANK_PROCESSES, trace.processes[::-1])
    world = trace.comm(range(3))
    trace.masters.reverse()
    for rank, master in enumerate(trace.masters):
        trace.call(master, "MPI_Send", ("MpiSend", 0, world, 0, 8), lasts=rank + 1)
    result = check(trace, keep=[0, 2])
    assert result.run.profile.by_rank("time").ravel().tolist() == [1, 2, 3]
    assert partners(result) == {(rank, 0): (8, 0) for rank in range(3)}


def test_mpi_groups_without_a_list_of_ranks(check):
    trace = ring()
    trace.definitions = [d for d in trace.definitions if d[0] != "Group" or d[3] == RANK_GROUP]
    assert_is_ring(check(trace, keep=[1, 2]))


@pytest.mark.parametrize("kinds", [[4], [4, RANK_GROUP]])
def test_groups_that_are_not_marked_as_mpi(kinds, check):
    trace = ring()
    trace.definitions = [
        (*d[:4], 0, *d[5:]) if d[0] == "Group" and d[3] in kinds else d for d in trace.definitions
    ]
    assert_is_ring(check(trace, keep=[1, 2]))


def test_a_communicator_whose_group_has_another_type(check):
    trace = ring()
    trace.definitions = [
        (*d[:3], 0, *d[4:]) if d[0] == "Group" and d[3] == RANK_GROUP else d for d in trace.definitions
    ]
    assert_is_ring(check(trace, keep=[1, 2]))


def test_a_definition_with_the_id_that_means_none(check):
    trace = Trace(1)
    trace.metric("unused", members=2)
    metric = trace.metric("m")
    trace.definitions.append(("MetricInstance", UNDEFINED, metric, 0, 0, 0))
    sampled(trace, 0, metric, UINT64, [0, 0, 5, 5])
    assert values(check(trace), "m") == {"main/work": 5}


def test_a_team_without_a_list_of_threads(check):
    trace = ring()
    team = trace.comm([0, 1], paradigm=OPENMP)
    for kind in ("ThreadTeamBegin", "ThreadTeamEnd"):
        trace.add(2, kind, team)
    result = check(trace, keep=[2])
    assert "INVALID" not in otf2_print(need_tool("otf2-print"), result.output / "traces.otf2")


def test_non_blocking_collectives_count_where_they_complete(check):
    trace = Trace(3)
    for master in trace.masters:
        trace.enter(master, "main")
        trace.call(master, "MPI_Ibcast", ("NonBlockingCollectiveRequest", 5))
        trace.call(
            master, "MPI_Wait", ("NonBlockingCollectiveComplete", 1, trace.world, 2, 24 * (master == 2), 8, 5)
        )
        trace.leave(master, "main")
    result = check(trace, keep=[2])
    assert values(result, "bytes_sent") == values(result, "bytes_received") == {"main/MPI_Wait": 24}
    assert printed_peers(need_tool("otf2-print"), result.output / "traces.otf2")[2] == [2]


def test_matched_probes(check):
    trace = Trace(4)
    for rank, master in enumerate(trace.masters):
        left, right = (rank - 1) % 4, (rank + 1) % 4
        trace.enter(master, "main")
        trace.call(master, "MPI_Probe", ("MpiProbe", left, trace.world, 0, UNDEFINED_64))
        trace.call(master, "MPI_Mprobe", ("MpiProbe", left, trace.world, 0, 1))
        trace.call(master, "MPI_Mprobe", ("MpiProbe", right, trace.world, 0, 2))
        trace.call(master, "MPI_Imrecv", ("MpiImrecvRequest", 2, 1))
        trace.call(master, "MPI_Mrecv", ("MpiMrecv", 1, 100))
        trace.call(master, "MPI_Wait", ("MpiImrecv", 1, 30))
        trace.leave(master, "main")
    result = check(trace, keep=[1, 2], printed=False)  # otf2-print 3.0 does not know these records
    assert values(result, "bytes_received") == {"main/MPI_Mrecv": 400, "main/MPI_Wait": 120}
    assert classes(result) == [[0, 1, 2, 3]]
    assert partners(result) == {
        **{(rank, (rank - 1) % 4): (0, 100) for rank in range(4)},
        **{(rank, (rank + 1) % 4): (0, 30) for rank in range(4)},
    }


def sampled(trace, location, metric, value_type, readings):
    """A reading before each of: enter main, enter work, leave work, leave main."""
    steps = ((trace.enter, "main"), (trace.enter, "work"), (trace.leave, "work"), (trace.leave, "main"))
    for (step, region), reading in zip(steps, readings, strict=True):
        trace.add(location, "Metric", metric, value_type, reading, after=1)
        step(location, region)


ACCUMULATED, ABSOLUTE, RELATIVE, POINT, LAST, NEXT = 0, 1, 2, 0x10, 0x20, 0x30


@pytest.mark.parametrize("value_type", [UINT64, INT64, DOUBLE])
@pytest.mark.parametrize(
    ("mode", "main", "work"),
    [
        (ACCUMULATED, 1010, 100),
        (ACCUMULATED | POINT, 1010, 100),
        (ACCUMULATED | LAST, 1122, 111),
        (ACCUMULATED | NEXT, 112, 11),
        (RELATIVE | POINT, 1122, 111),
        (RELATIVE | LAST, 1122, 111),
        (RELATIVE | NEXT, 112, 11),
        *((ABSOLUTE | timing, 1111, 111) for timing in (POINT, LAST, NEXT)),
    ],
)
def test_every_metric_mode_and_value_type(mode, main, work, value_type, tmp_path):
    scale = {UINT64: 2**40, INT64: 3 if mode & ABSOLUTE else -3, DOUBLE: 0.25}[value_type]
    trace = Trace(1)
    sampled(
        trace, 0, trace.metric("m", mode, value_type), value_type, [scale * n for n in (1, 11, 111, 1111)]
    )
    result = analyze(trace.write(tmp_path / "input"), tmp_path / "out")
    assert values(result, "m") == {"main": main * scale, "main/work": work * scale}
    assert result.run.profile.metrics["m"].combine == ("max" if mode & ABSOLUTE else "sum")


@pytest.mark.parametrize(
    ("declared", "stored", "mode", "readings", "expected", "warnings"),
    [
        (UINT64, UINT64, 0, [2**48 - 9, 2**48 - 5, 5, 6], {"main": 5, "main/work": 10}, ["wrapped around 1"]),
        (UINT64, UINT64, 0, [100, 200, 5, 6], {"main": 101}, ["fell 1 times", "too low: m"]),
        (INT64, INT64, ABSOLUTE | POINT, [0, 0, -7, -5], {"main/work": -7}, []),
        (3, 3, 0, [1, 2, 4, 8], {"main": 5, "main/work": 2}, []),
        (DOUBLE, UINT64, 0, [1, 2, 4, 8], {"main": 5, "main/work": 2}, []),
        (UINT64, DOUBLE, 0, [1.0, 2.0, 4.0, 8.0], {"main": 5, "main/work": 2}, []),
        (DOUBLE, DOUBLE, 0, [1.0, math.nan, math.inf, 8.0], {"main": 7}, ["ignored 2 metric values"]),
    ],
)
def test_irregular_metric_values(declared, stored, mode, readings, expected, warnings, check):
    trace = Trace(1)
    sampled(trace, 0, trace.metric("m", mode, declared), stored, readings)
    assert values(check(trace, warnings=warnings), "m") == expected


def test_a_metric_that_is_no_number_is_ignored(check):
    trace = Trace(1)
    sampled(trace, 0, trace.metric("label", 0, 11), UINT64, [1, 2, 3, 4])
    assert "label" not in check(trace, warnings=["no integers or doubles: label"]).run.profile.metrics


def test_several_metrics_of_one_name(check):
    trace = Trace(2)
    for master in trace.masters:
        sampled(trace, master, trace.metric("per rank"), UINT64, [0, 0, 5, 5])
    twins = [trace.metric(name) for name in ("twin", "twin", "time")]
    for amount, twin in enumerate(twins, 1):
        trace.events[0][3:3] = [(2, "Metric", (twin, UINT64, reading), ()) for reading in (0, amount)]
    result = check(trace, keep=[0])
    assert values(result, "per rank") == {"main/work": 10}
    assert [values(result, name) for name in ("twin", "twin (2)", "time (2)")] == [
        {"main": n} for n in (1, 2, 3)
    ]


def test_a_sampled_counter_that_falls_only_twice_was_reset(tmp_path):
    trace = ring()
    location = trace.location(trace.processes[1], METRICS)
    metric = trace.metric("energy", occurrence=2)
    for reading in (90, 80, 120, 70, 95):
        trace.add(location, "Metric", metric, UINT64, reading, after=1)
    result = analyze(trace.write(tmp_path), jobs=1)
    assert values(result, "energy", 1) == {"main": 40 + 25}


def test_a_sampled_counter_that_keeps_falling_is_a_level(check):
    trace = ring()
    for name, readings in (("power", [90, 80, 120, 70, 95, 60]), ("energy", [90, 170, 290, 360])):
        location, metric = trace.location(trace.processes[1], METRICS), trace.metric(name, occurrence=2)
        for reading in readings:
            trace.add(location, "Metric", metric, UINT64, reading, after=1)
    result = check(trace, warnings=["maximum is shown: power"], keep=[1])
    assert values(result, "power", 1) == {"main": 120} and values(result, "energy", 1) == {"main": 270}


def test_names_that_are_not_utf8_stay_apart(check):
    trace = Trace(1)
    trace.enter(0, "main")
    for name in (b"gr\xf6\xdfe", b"gr\xe4\xdfe", "größe"):
        trace.call(0, name)
    trace.leave(0, "main")
    assert list(values(check(trace), "time")) == [r"main/gr\xf6\xdfe", r"main/gr\xe4\xdfe", "main/größe"]


def swap_definitions(path, layouts):
    """Turns a definition file of one chunk big-endian. Letters: p packed, b byte, f full width, * packed."""
    data = path.read_bytes()
    swapped, at = bytearray(b"\x03\x23" + data[2:10][::-1] + data[10:18][::-1]), 18
    while data[at] != 2:
        end, layout = at + 2 + data[at + 1], layouts[data[at]]
        swapped, at = swapped + data[at : at + 2], at + 2
        while layout and at < end:
            letter, layout = layout[0], layout[layout[0] != "*" :]
            head, size = {"b": (1, 0), "f": (0, 8)}.get(letter, (1, data[at] % 255))
            if letter == "m":
                layout = "p" * int.from_bytes(data[at + 1 : at + 1 + size], "little") + layout
            swapped += data[at : at + head] + data[at + head : at + head + size][::-1]
            at += head + size
        swapped, at = swapped + data[at:end], end
    path.write_bytes(swapped + b"\x02\x01")


def test_big_endian_archives(check, tmp_path):
    trace = ring(steps=300, id_step=300)
    trace.offsets[1], trace.mappings[1]["Region"] = [(0, 1000), (500, 1000)], {999: 300}
    anchor = trace.write(tmp_path / "input")
    expected, printed = analyze(anchor), otf2_print(need_tool("otf2-print"), anchor, "-G")
    printed += otf2_print(need_tool("otf2-print"), anchor)
    archive = Archive(anchor)
    for (location,) in archive.location_files:
        batches = EventFiles(archive.files, archive.anchor).batches(location._replace(definition_bytes=-1))
        write_events(archive.files.events(location.id), [b.copy() for b in batches], CHUNK, big_endian=True)
        swap_definitions(tmp_path / f"input/traces/{location.id}.def", {5: "bpb*", 6: "fpf"})
    layouts = {5: "*", 10: "p", 12: "*", 13: "ppb*", 14: "ppb*", 15: "pppbppppbbp", 18: "ppbmbbp", 22: "*"}
    swap_definitions(tmp_path / "input/traces.def", layouts)
    data = bytearray(anchor.read_bytes())
    data[1] = 0x23
    for at in (12, 20, 30, 38):
        data[at : at + 8] = data[at : at + 8][::-1]
    anchor.write_bytes(data)
    # The official reader vouches for the surgery.
    assert (
        otf2_print(need_tool("otf2-print"), anchor, "-G") + otf2_print(need_tool("otf2-print"), anchor)
        == printed
    )

    result = check(trace, anchor, keep=[1, 2])
    assert values(result, "time") == values(expected, "time") and partners(result) == partners(expected)
    assert result.run.duration == expected.run.duration
    assert result.run.duration == pytest.approx(300 * 12, abs=10)  # once the messages have aligned the clocks


def test_unknown_record_types_and_appended_fields(check, tmp_path):
    trace = ring()
    anchor = trace.write(tmp_path / "input")
    long_record = b"\xc8\xff" + struct.pack("<Q", 300) + bytes(300)
    longer_collective = b"\x17\x0a\x00\x00\xff\x00\x00later"
    for record in (b"\xc9\x03abc", long_record, longer_collective):
        append_record(tmp_path / "input/traces/1.evt", record, is_event=True)
    append_record(tmp_path / "input/traces/1.def", b"\x63\x02xy")
    append_record(tmp_path / "input/traces.def", b"\x63\x02xy")
    warnings = [
        "the anchor declares",
        "1 definitions of unknown types (99)",
        "2 events of unknown types (rank 1)",
    ]
    result = check(trace, anchor, warnings, keep=[1])
    assert_is_ring(result)
    assert long_record in tree_bytes(result.output)[f"traces/{result.kept.index(1)}.evt"]


def parallel_region(trace, team, name, master, workers, body):
    region = trace.region(name, OPENMP, PARALLEL)
    trace.add(master, "ThreadFork", OPENMP, 1 + len(workers))
    for thread in (*workers, master):
        trace.now[thread] = trace.now[master]
        trace.add(thread, "ThreadTeamBegin", team)
        trace.enter(thread, region)
        body(thread)
        trace.leave(thread, region)
        trace.add(thread, "ThreadTeamEnd", team)
    trace.add(master, "ThreadJoin", OPENMP)


@pytest.mark.parametrize("ids", [(10, 20, 30), (30, 20, 10)])
def test_nested_openmp_hangs_under_each_fork(ids, check):
    trace = Trace(2)
    threads = [
        [master, *(trace.location(process, number=number + master) for number in ids)]
        for master, process in zip(trace.masters, trace.processes, strict=True)
    ]
    trace.group(4, [*threads[0], *threads[1]], OPENMP)
    for rank, (master, second, *helpers) in enumerate(threads):
        outer, *inner = (
            trace.comm([4 * rank + m for m in pair], paradigm=OPENMP) for pair in ((0, 1), (0, 2), (1, 3))
        )

        def nest(thread, master=master, inner=inner, helpers=helpers):
            side = int(thread != master)
            trace.enter(thread, f"side{side}")
            parallel_region(
                trace, inner[side], "inner", thread, [helpers[side]], lambda t: trace.call(t, "work")
            )
            trace.leave(thread, f"side{side}")

        trace.enter(master, "main")
        for phase in ("first", "second"):
            trace.enter(master, phase)
            parallel_region(trace, outer, "outer", master, [second], nest)
            trace.leave(master, phase)
        trace.leave(master, "main")
    assert values(check(trace), "time") == {
        f"main/{phase}/outer/side{side}/inner/work": 4 for phase in ("first", "second") for side in (0, 1)
    }


@pytest.mark.parametrize("own_group", [False, True], ids=["OTF2 2", "OTF2 3"])
def test_streams_and_metric_locations_belong_to_their_rank(own_group, check):
    trace = ring()
    metric = trace.metric("energy", occurrence=2)
    for rank, process in enumerate(trace.processes):
        stream = trace.location(trace.process("device", 2, process) if own_group else process, STREAM)
        trace.call(stream, trace.region("kernel", CUDA), lasts=100 + rank)
        recorder = trace.location(process, METRICS)
        instance = trace.define("MetricInstance", metric, recorder, 1, process)
        for reading in (7, 8 + rank):
            trace.add(recorder, "Metric", instance, UINT64, reading, after=1)
    result = check(trace, keep=[1, 3])
    assert result.run.system.location_kinds == ["thread", "gpu", "metric"] * 4
    for rank in range(4):
        assert [time for path, time in values(result, "time", rank).items() if "kernel" in path] == [
            100 + rank
        ]
        assert list(values(result, "energy", rank).values()) == [1 + rank]
    assert classes(result) == [[0, 1, 2, 3]]


def test_a_streams_values_between_kernels_count(check):
    trace = ring()
    stream, metric = trace.location(trace.processes[2], STREAM), trace.metric("memory", ABSOLUTE | NEXT)
    window = trace.define("RmaWin", trace.string("device"), trace.comm([], kind=RANK_SELF, paradigm=CUDA), 0)
    trace.add(stream, "Metric", metric, UINT64, 4096)
    trace.add(stream, "RmaGet", window, 0, 512, 1)
    result = check(trace, keep=[2])
    assert values(result, "memory", 2) == {"main": 4096} and values(result, "bytes_get", 2) == {"main": 512}
    assert classes(result) == [[0, 1, 2, 3]]


def test_a_paradigm_that_only_dropped_ranks_use(check):
    trace = ring()
    trace.group(4, [trace.location(trace.processes[3], STREAM)], CUDA)
    trace.comm([], kind=RANK_SELF, paradigm=CUDA)
    assert 3 not in check(trace).kept


def test_locations_of_no_rank_are_named(check):
    trace = ring()
    trace.call(trace.location(trace.process("launcher"), number=77), "wait")
    assert_is_ring(check(trace, warnings=["1 locations that belong to no rank: location 77"]))


def test_snapshots_and_thumbnails_are_named(check, tmp_path):
    trace = ring()
    anchor = trace.write(tmp_path / "input")
    for name in ("traces.0.thumb", "traces/0.snap"):
        (tmp_path / "input" / name).write_bytes(b"\x03\x42" + bytes(16) + b"\x02\x01")
    assert_is_ring(check(trace, anchor, ["ignored the archive's snapshots and thumbnails"]))


def test_apex_leaves_a_task_under_another_name(tmp_path):
    archive = Trace(2)
    for master in archive.masters:
        for _ in range(10_050):  # left open, they would pass the limit of the call depth
            archive.enter(master, "task", 1)
            archive.leave(master, "action", 1)
        archive.call(master, "MPI_Barrier")
    result = analyze(archive.write(tmp_path / "run"), tmp_path / "out")
    assert values(result, "time", 0)["PROGRAM/task"] == 10_050
    assert ["name no open region" in warning for warning in result.warnings] == [True]
    assert cli("verify", tmp_path / "run", tmp_path / "out").returncode == 0


def test_a_leave_that_lacks_its_enter_does_not_end_the_caller(tmp_path):
    archive = Trace(1)
    archive.enter(0, "main")
    archive.leave(0, "lost", 1)
    archive.call(0, "work", lasts=5)
    archive.leave(0, "main", 1)
    assert values(analyze(archive.write(tmp_path)), "time") == {"main": 2, "main/work": 5}
