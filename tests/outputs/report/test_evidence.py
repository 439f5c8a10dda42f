"""The window, the iterations call by call, and the chains, on programs whose times are known."""

import numpy as np
import otf2
import pytest
from support.iterations import program
from support.waits import Program

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.analyses.iterations.sections import iteration_section, timeline_section
from scorep_sigclust.analyses.waits.section import wait_section
from scorep_sigclust.model.blocks import BandChart, CallChart, Evidence, Listing
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.readers.otf2.running import MainThreads


def blocks_of(section, result, kind):
    return [block for block in section(result, None) if isinstance(block, kind)]


def chains_of(result):
    """Each row has the link, the ranks that wait, their call, the ranks that they wait for, and the time."""
    tables = [table for table in blocks_of(wait_section, result, Listing) if table.header[0] == "Link"]
    return [
        [(link, ranks.ranks, call.text, late.ranks, time) for link, ranks, call, late, time in table.rows]
        for table in tables
    ]


def lengths(track):
    """In ms, by name."""
    return {name: round(1000 * sum(end - start for start, end in spans), 2) for name, spans in track.items()}


@pytest.fixture(scope="module", params=[0, 5_000], ids=["one clock", "clocks apart"])
def relay(tmp_path_factory, request):
    """Rank 1 is late twice in a step: before a chain of messages, and before a reduction."""
    played = Program(tmp_path_factory.mktemp("relay"), 4)
    for step in range(8):
        for rank in played.ranks:
            played.work(rank, 10 + (rank == 1) * (90 if step == 5 else 40), "assemble")
            played.work(rank, 100, "even")
        played.message(1, 2)
        played.message(2, 3)
        played.work(3, 2, "unpack")
        played.collective("Barrier")
        for rank in played.ranks:
            played.work(rank, 10 + (rank == 1) * 20, "rotate")
        played.collective("Allreduce")
    return analyze(played.write(lambda rank, time: time + request.param * (rank == 2)), jobs=1, keep="0-3")


def test_each_cause_has_its_own_chain(relay):
    assemble, rotate = chains_of(relay)
    assert [row[:4] for row in assemble] == [
        ("1", [2], "MPI_Recv", [1]),
        ("2", [3], "MPI_Recv", [2]),
        ("3", [0], "MPI_Barrier", [3]),
    ]
    assert [row[:4] for row in rotate] == [("1", [0, 2, 3], "MPI_Allreduce", [1])]
    linked = [piece.findings for piece in blocks_of(wait_section, relay, Evidence)[1:]]
    assert [relay.findings[places[0]]["path"][-1] for places in linked] == ["assemble", "rotate"]


def test_a_typical_and_the_worst_iteration_have_their_calls_and_waits(relay):
    typical, worst = blocks_of(iteration_section, relay, CallChart)
    for chart, delay in ((typical, 40), (worst, 90)):
        assert [lane.rank for lane in chart.lanes] == [0, 1, 2, 3]
        assert lengths(chart.lanes[1].work) == {"assemble": 10 + delay, "even": 100, "rotate": 30}
        assert lengths(chart.lanes[2].mpi)["MPI_Recv"] == delay + 1
        assert lengths(chart.lanes[2].waits)["Late sender, for rank 1"] == pytest.approx(delay, abs=1)


def test_a_lane_with_too_many_calls_keeps_each_function_s_share(tmp_path):
    random = np.random.default_rng(1)
    calls = [("outer", [(None, 3 * time), ("inner", time)]) for time in random.integers(1000, size=9000)]
    result = analyze(program(tmp_path, lambda _: [("solve", calls), ("MPI_Barrier", 1)], ranks=1), jobs=1)
    (chart,) = blocks_of(timeline_section, result, CallChart)
    work = lengths(chart.lanes[0].work)
    assert work["outer"] / work["inner"] == pytest.approx(3, rel=0.1)
    assert sum(work.values()) == pytest.approx(1000 * (chart.end - chart.start), rel=0.01)


def test_the_timeline_shows_the_window_however_long_the_start_is(tmp_path):
    played = Program(tmp_path, 2)
    for rank in played.ranks:
        played.call(rank, "MPI_Init", 100_000)
        played.work(rank, 30)
        played.call(rank, "MPI_Comm_rank", 100_040)
        played.call(rank, "MPI_Finalize", 105_000)
    (chart,) = blocks_of(timeline_section, analyze(played.write(), jobs=1), BandChart)
    assert (chart.start, chart.seconds) == pytest.approx((100, 0.04), rel=1e-4)
    computing = np.array(chart.shares[0])[:, 0]
    assert computing == pytest.approx(np.repeat([1, 1, 1, 0], len(computing) // 4), abs=0.01)


def test_the_delay_of_a_real_relay_is_followed_to_its_end(trace):
    assemble = chains_of(analyze(trace("relay-8"), jobs=1))[0]
    receives = [(ranks, late) for _, ranks, call, late, _ in assemble if call.endswith("MPI_Recv")]
    assert receives == [([rank], [rank - 1]) for rank in range(4, 8)]
    assert sorted(rank for row in assemble for rank in row[1]) == [0, 1, 2, 4, 5, 6, 7]


def test_the_warm_up_is_not_typical_beside_one_other_iteration_of_its_kind(trace):
    iterations = analyze(trace("npb-lu-256"), jobs=1, disable=["waits"]).products[Timeline].iterations
    assert iterations.kinds[0].bins.tolist() == [0, 2]
    assert (iterations.typical, iterations.worst) == (2, 0)


def test_what_runs_in_overlapping_and_separate_spans_is_what_the_otf2_package_reads(trace):
    anchor = trace("relay-8")
    result = analyze(anchor, jobs=1)
    origin = result.products[TraceOrigin]
    threads = MainThreads(result.run, origin, np.zeros(8))
    times, names, stack = [], [], [None]
    with otf2.reader.open(str(anchor / "traces.otf2")) as reader:
        for _, event in reader.events([list(reader.definitions.locations)[3]]):
            if isinstance(event, otf2.events.Enter):
                stack.append(event.region.name)
            elif isinstance(event, otf2.events.Leave):
                stack.pop()
            times.append((event.time - origin.first_time) / reader.timer_resolution)
            names.append(stack[-1])
    spans = np.quantile(times, [[0.6, 0.7], [0.1, 0.3], [0.2, 0.4], [0.25, 0.26], [0.9, 1]]) + 1e-7

    switch_times, regions = map(np.concatenate, zip(*threads.switches(3, spans), strict=True))

    moments = np.random.default_rng(1).uniform(switch_times[0], times[-1] + 1e-3, 2000)
    is_in_span = ((spans[:, :1] <= moments) & (moments < spans[:, 1:])).any(axis=0)
    expected = np.where(is_in_span, np.array(names)[np.searchsorted(times, moments, "right") - 1], None)
    region_names = np.array([region.name for region in threads.regions] + [None])
    assert (
        region_names[regions[switch_times.searchsorted(moments, "right") - 1]].tolist() == expected.tolist()
    )
    assert len(set(expected)) > 3
