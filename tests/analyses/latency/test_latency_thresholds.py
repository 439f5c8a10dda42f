"""Each threshold that the manual promises has a case just below it and one just above it."""

from types import SimpleNamespace

import numpy as np
import otf2
import pytest
from support.latency import NAMES, Simulation, by_name, causes, visits
from support.probe import LOADS, ProbedRun, memory_findings

import scorep_sigclust
from scorep_sigclust.analyses.latency.diagnosis.baseline import Compared
from scorep_sigclust.analyses.latency.diagnosis.episodes import find_episodes
from scorep_sigclust.analyses.latency.diagnosis.robust import lowest_group
from scorep_sigclust.analyses.latency.diagnosis.segments import Segments
from scorep_sigclust.analyses.latency.estimates.estimate import Estimate
from scorep_sigclust.analyses.latency.live.rise import RiseDetector
from scorep_sigclust.analyses.latency.probe.stretches import RankTimeline
from scorep_sigclust.model.run import TIMELINE_ROW

ONE_KERNEL = {"stencil": (600_000, 225)}
STREAM = 0


def kinds(result):
    return [kind for kind, _, _ in causes(result)]


@pytest.mark.parametrize(("factor", "is_found"), [(1.13, False), (1.17, True)])
def test_interference_needs_15_percent_more_latency(tmp_path, factor, is_found):
    run = Simulation(steps=10)
    run.latency[4:8, 2:8] *= factor
    assert kinds(run.analyse(tmp_path)) == ["memory-interference"] * is_found


@pytest.mark.parametrize(
    ("ranks", "share", "is_found"),
    [(1, 0.008, False), (1, 0.012, True), (2, 0.008, False), (3, 0.0017, False), (3, 0.0025, True)],
)
def test_interference_adds_1_percent_to_one_rank_or_a_fifth_of_that_to_three(
    tmp_path, ranks, share, is_found
):
    run = Simulation(steps=40, kernels={"stencil": (800_000, 225), "gather": (200_000, 225)})
    run.latency[4 : 4 + ranks, 15, 1] *= 1 + share / 0.005  # that call has 0.5% of the occupancy
    assert kinds(run.analyse(tmp_path)) == ["memory-interference"] * is_found


@pytest.mark.parametrize(
    ("deviations", "is_likely", "is_clear"),
    [(2.7, False, False), (3.3, True, False), (4.5, True, False), (5.5, True, True)],
)
def test_a_rise_is_likely_from_three_deviations_and_clear_from_five(deviations, is_likely, is_clear):
    spread = 0.1
    zero = np.zeros(1, np.int64)
    one = np.ones(1)
    requests = 1e9 * one
    usual = 200 * requests
    rows = Segments(zero, zero, 0 * one, one, one, usual * np.exp(deviations * spread), requests)
    (episode,) = find_episodes(Compared(rows, usual, usual, one, spread * one, 0 * one), duration=1)
    assert (episode["likely_excess"] > 0, episode["clear_excess"] > 0) == (is_likely, is_clear)


@pytest.mark.parametrize(("fast_ranks", "usual"), [(5, 1), (6, 0)])
def test_a_tenth_of_the_class_sets_the_usual_latency(fast_ranks, usual):
    logs = np.ones((60, 1))
    logs[:fast_ranks] = 0
    assert lowest_group(logs, 0.1)[0].tolist() == [usual]


@pytest.mark.parametrize(("share", "is_found"), [(0.016, False), (0.025, True)])
def test_extra_work_adds_2_percent(tmp_path, share, is_found):
    run = Simulation(steps=4, kernels={"stencil": (950_000, 225), "gather": (50_000, 225)})
    run.work[5, :, 1] *= 1 + share / 0.05
    assert kinds(run.analyse(tmp_path)) == ["extra-work"] * is_found


@pytest.mark.parametrize(("episodes", "findings"), [(3, 3), (4, 1)])
def test_over_three_episodes_become_one_finding(tmp_path, episodes, findings):
    run = Simulation(steps=40, kernels=ONE_KERNEL)
    run.latency[4:8, 2 : 10 * episodes : 10] *= 2
    assert len(causes(run.analyse(tmp_path))) == findings


@pytest.mark.parametrize(("gigahertz", "ns"), [(2.4, 100), (2.6, 120)])
def test_a_clock_that_is_a_quarter_off_gives_way_to_the_typical_one(tmp_path, gigahertz, ns):
    calls = [("heavy", 1, 2.4e9, 1e7, 2e9), ("light", 1, 2.4e8, 1e6, gigahertz * 1e9)]
    paths = by_name(visits(tmp_path, NAMES[:3], calls).annotations["latency"]["paths"])
    assert paths["light"]["ns"] == pytest.approx(ns)


@pytest.mark.parametrize(("gigahertz", "has_ns"), [(0.7, False), (0.9, True), (6.5, True), (7.5, False)])
def test_a_core_runs_at_0_8_to_7_gigahertz(tmp_path, gigahertz, has_ns):
    result = visits(tmp_path, NAMES[:3], [("f", 1, 2e8, 1e6, gigahertz * 1e9)])
    assert (result.annotations["latency"]["total"]["ns"] is not None) == has_ns


@pytest.mark.parametrize(
    ("latency", "requests", "is_possible"),
    [
        (9, 1e4, False),
        (11, 1e4, True),
        (9e4, 1e4, True),
        (1.1e5, 1e4, False),
        (250, 2e9, True),
        (260, 2e9, False),
    ],
)
def test_the_limits_of_a_latency_and_of_the_requests_in_flight(tmp_path, latency, requests, is_possible):
    result = visits(tmp_path, NAMES[:3], [("f", 1, latency * requests, requests, 2e9)])
    assert result.annotations["latency"]["total"]["cycles"] == (latency if is_possible else None)


@pytest.mark.parametrize(
    ("requests", "intervals", "baseline"), [(999, 5, None), (1000, 4, None), (1000, 5, 200)]
)
def test_the_baseline_takes_five_intervals_of_1000_requests(requests, intervals, baseline):
    detector = RiseDetector(percent=10, sustain=1)
    for _ in range(intervals):
        detector.add(Estimate(200 * requests, requests, cycles=200))
    assert detector.baseline == baseline


@pytest.mark.parametrize(
    ("latency", "time", "steps", "is_found"),
    [
        (1.04, 1.5, 150, False),
        (1.08, 1.5, 150, True),
        (1.3, 1.04, 150, False),
        (1.3, 1.07, 150, True),
        (1.5, 1.5, 2, False),  # 0.3 s
        (1.5, 1.5, 5, True),  # 0.75 s
    ],
)
def test_a_stretch_needs_5_percent_on_both_counts_for_half_a_second(tmp_path, latency, time, steps, is_found):
    run = ProbedRun(per_node=1, steps=2 * steps + 40)
    run.latency[0, 20 : 20 + steps] *= latency
    run.time[0, 20 : 20 + steps] *= time
    assert len(memory_findings(run.analyse(tmp_path))) == is_found


@pytest.mark.parametrize(
    ("latency", "time", "is_found"),
    [(1.12, 1.3, False), (1.18, 1.3, True), (1.2, 1.035, False), (1.2, 1.07, True)],
)
def test_a_slow_node_needs_15_percent_more_latency_and_5_percent_more_time(tmp_path, latency, time, is_found):
    run = ProbedRun(nodes=4, per_node=1)
    run.latency[2] *= latency
    run.time[2] *= time
    assert len(memory_findings(run.analyse(tmp_path))) == is_found


@pytest.mark.parametrize(
    ("latency", "share", "is_found"),
    [(1.2, 0.6, False), (1.3, 0.6, True), (1.8, 0.04, False), (1.8, 0.06, True)],
)
def test_saturation_needs_a_quarter_more_latency_in_5_percent_of_the_time(tmp_path, latency, share, is_found):
    run = ProbedRun(per_node=1, steps=800)
    run.latency[..., STREAM] = latency
    run.time[..., STREAM] = share / (1 - share) * 0.04 / 0.06
    assert len(memory_findings(run.analyse(tmp_path))) == is_found


@pytest.mark.parametrize(("samples", "threads", "is_found"), [(19, 1, False), (19, 4, False), (20, 4, True)])
def test_saturation_needs_20_samples_however_many_threads_saw_them(tmp_path, samples, threads, is_found):
    """In a real run with two threads, one slow sample among three once made a finding."""
    with otf2.writer.open(str(tmp_path / "run"), timer_resolution=1000) as trace:
        definitions = trace.definitions
        process = definitions.location_group(
            "Rank 0", system_tree_parent=definitions.system_tree_node("node")
        )
        accumulated = {"metric_mode": otf2.MetricMode.ACCUMULATED_START, "value_type": otf2.Type.UINT64}
        probe = definitions.metric_class(
            [definitions.metric_member(name, **accumulated) for name in ("probe_ns", "probe_loads")],
            occurrence=otf2.MetricOccurrence.SYNCHRONOUS_STRICT,
        )
        regions = {definitions.region("in_cache"): 100, definitions.region("stream"): 180}
        for thread in range(threads):
            writer = trace.event_writer(f"Thread {thread}", group=process)
            time = 0
            totals = np.zeros(2, int)
            for region, ns in regions.items():
                writer.metric(time, probe, totals.tolist())
                writer.enter(time, region)
                time += 1000
                totals += samples * LOADS * np.array([ns, 1])
                writer.metric(time, probe, totals.tolist())
                writer.leave(time, region)
    assert len(memory_findings(scorep_sigclust.analyze(tmp_path / "run", jobs=1))) == is_found


@pytest.mark.parametrize(("standard_errors", "is_found"), [(4, False), (6, True)])
def test_a_stretch_needs_five_standard_errors(standard_errors, is_found):
    """There is a row in each bin of time, and the noise alternates between +1% and -1%."""
    rows = np.zeros(256, TIMELINE_ROW)
    rows["start"] = np.arange(256)
    rows["end"] = rows["start"] + 1
    rows["requests"] = 1
    rows["occupancy"] = 1
    run = SimpleNamespace(duration=256, tree=SimpleNamespace(useful=np.ones(1, bool)))
    inside = np.arange(256) < 128
    logs = np.tile([0.01, -0.01], 128) + inside * standard_errors * 0.01 * np.sqrt(2 / 128)
    assert RankTimeline(run, 0, rows)._exceeds_noise(np.exp(logs), inside, ~inside) == is_found
