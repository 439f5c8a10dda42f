"""The analysis of a recorded probe: simulated runs with planted causes, and one real recording."""

import numpy as np
import pytest
from support import REPOSITORY
from support.latency import by_name
from support.probe import IDLE_NS, LOADS, ProbedRun, memory_findings

import scorep_sigclust

STREAM = 0


def flood(run, nodes, steps=slice(30, 60)):
    run.latency[nodes, steps] *= 1.3
    run.time[nodes, steps, STREAM] *= 1.5
    return run


def as_profile(run, directory):
    run.analyse(directory, output=directory / "out")
    return scorep_sigclust.analyze(directory / "out/profile.cubex", jobs=1)


def test_paths_and_nodes_have_a_latency_and_each_load_counts_once(tmp_path):
    run = ProbedRun(nodes=2, per_node=3)
    run.latency[..., STREAM] = 1.15
    result = run.analyse(tmp_path)
    latency = result.annotations["latency"]
    assert (latency["pair"], latency["clock"], latency["node_count"]) == ("probe", "ns", 2)
    paths = by_name(latency["paths"])
    assert paths["stream"]["ns"] == pytest.approx(1.15 * IDLE_NS, rel=0.01)
    assert paths["in_cache"]["ns"] == pytest.approx(IDLE_NS, rel=0.01)
    assert latency["total"]["requests"] == pytest.approx(2 * LOADS * result.run.duration / 0.05, rel=0.03)
    assert "not the program's own requests" in result.headlines["Latency"]
    assert not memory_findings(result) and len(result.clusters) == 1


@pytest.mark.parametrize("nodes", [1, 3])
def test_a_flood_is_dated_and_priced(tmp_path, nodes):
    run = flood(ProbedRun(nodes), 0)
    result = run.analyse(tmp_path)
    (finding,) = memory_findings(result)
    assert (finding["kind"], finding["ranks"], finding["node"]) == ("memory-interference", [0, 1], "node01")
    assert [finding["start"], finding["end"]] == pytest.approx(run.starts[[30, 60]], abs=0.2)
    assert finding["factor"] == pytest.approx(1.3, rel=0.03)
    assert finding["slowdown"] == pytest.approx(0.13 / 0.1, rel=0.04)
    assert finding["time_lost"] == pytest.approx(30 * 0.03, rel=0.15)
    relative = result.annotations["latency"]["timeline"]["nodes"][0]["relative"]
    assert (relative[5], relative[30]) == pytest.approx((1, 1.3), rel=0.08)


def test_two_floods_are_two_findings(tmp_path):
    run = flood(flood(ProbedRun(), 0, slice(10, 40)), 0, slice(55, 100))
    starts = sorted(one["start"] for one in memory_findings(run.analyse(tmp_path)))
    assert starts == pytest.approx(run.starts[[10, 55]], abs=0.2)


@pytest.mark.parametrize("only", ["latency", "time"])
def test_the_probe_or_the_work_alone_is_no_finding(tmp_path, only):
    run = ProbedRun()
    getattr(run, only)[0, 20:90] = 1.6
    assert not memory_findings(run.analyse(tmp_path))


def test_a_phase_of_all_nodes_is_no_interference(tmp_path):
    assert not memory_findings(flood(ProbedRun(nodes=3), slice(None)).analyse(tmp_path))


def test_quiet_runs_have_no_finding(tmp_path):
    for seed in range(5):
        assert not memory_findings(ProbedRun(4, 1, seed=seed).analyse(tmp_path / str(seed)))


@pytest.mark.parametrize("analyse", [ProbedRun.analyse, as_profile])
def test_a_node_that_is_slow_throughout(tmp_path, analyse):
    (finding,) = memory_findings(analyse(flood(ProbedRun(nodes=4), 2, slice(None)), tmp_path))
    assert (finding["node"], finding["ranks"], finding["start"]) == ("node03", [4, 5], None)
    assert [finding[key] for key in ("factor", "slowdown", "time_lost")] == pytest.approx([1.3, 1.3, 3], 0.03)


@pytest.mark.parametrize("analyse", [ProbedRun.analyse, as_profile])
def test_saturation_names_the_path(tmp_path, analyse):
    run = ProbedRun(nodes=2)
    run.latency[..., STREAM] = 1.8
    result = analyse(run, tmp_path)
    (finding,) = memory_findings(result)
    assert (finding["kind"], finding["path"][-1]) == ("memory-saturation", "stream")
    window = sum(result.annotations["breakdown"].values())
    at_idle_latency = window * finding["share"] * (1 - 1 / finding["factor"])
    assert finding["upper_bound"] and finding["seconds"] == pytest.approx(at_idle_latency, rel=0.05)
    assert finding["ranks"] == [0, 1, 2, 3]
    assert [finding[key] for key in ("ns", "idle_ns", "share")] == pytest.approx([180, 100, 0.6], rel=0.02)


def test_a_flood_is_not_taken_for_saturation(tmp_path):
    run = ProbedRun()
    run.latency[0, 20:80, STREAM], run.time[0, 20:80, STREAM] = 2, 2
    assert [one["kind"] for one in memory_findings(run.analyse(tmp_path))] == ["memory-interference"]


def test_counters_come_first_and_the_probe_still_shows_saturation(tmp_path):
    run = ProbedRun()
    run.with_counters, run.latency[..., STREAM] = True, 1.8
    result = run.analyse(tmp_path)
    latency = result.annotations["latency"]
    assert (latency["pair"], [one["pair"] for one in latency["levels"]]) == ("a64fx-l1", ["probe"])
    assert [one["kind"] for one in memory_findings(result)] == ["memory-saturation"]
    assert run.analyse(tmp_path / "named", pair="probe").annotations["latency"]["pair"] == "probe"


@pytest.mark.parametrize(("latency", "cause"), [(1.4, "higher memory latency"), (1.0, "slower")])
def test_compare_uses_the_latency_of_the_probe_but_not_its_loads(tmp_path, latency, cause):
    slower = ProbedRun(seed=1)
    slower.time[..., STREAM], slower.latency[..., STREAM] = 1.5, latency
    comparison = scorep_sigclust.compare(
        ProbedRun().write(tmp_path / "a"), slower.write(tmp_path / "b"), jobs=1
    )
    (finding,) = comparison.findings
    assert cause in finding["cause"] and "requests" not in finding["text"]


def test_a_probe_without_loads_gives_no_latency(tmp_path):
    run = ProbedRun(steps=3)
    run.loads = 0
    result = run.analyse(tmp_path, output=tmp_path / "out")
    assert result.annotations["latency"]["total"]["ns"] is None
    assert "timed no loads" in result.headlines["Latency"]


def test_the_real_recording_dates_its_neighbour_and_agrees_with_its_profile(tmp_path):
    example = REPOSITORY / "examples/flooded-1"
    result = scorep_sigclust.analyze(example, tmp_path / "out", jobs=1)
    (finding,) = memory_findings(result)
    flooded = np.loadtxt(example / "neighbour.txt")
    assert [finding["start"], finding["end"]] == pytest.approx(flooded, abs=1)
    traced = by_name(result.annotations["latency"]["paths"])
    assert traced["stream"]["ns"] > 1.03 * traced["in_cache"]["ns"]
    profiled = by_name(scorep_sigclust.analyze(example / "profile.cubex").annotations["latency"]["paths"])
    assert profiled["stream"]["ns"] == pytest.approx(traced["stream"]["ns"], rel=1e-4)
    assert "timed load" in (tmp_path / "out/report.html").read_text()
