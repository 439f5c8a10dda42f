"""Latency per call path, cluster and node, from the events to clusters.json and the reduced trace."""

import json
import subprocess
from dataclasses import replace

import numpy as np
import otf2
import pytest
from otf2.enums import LocationType, MetricMode, Paradigm, Type
from support import EXAMPLE, cli, need_tool
from support.latency import NAMES, OCCUPANCY, REQUESTS, Simulation, by_name, causes, interference, visits

import scorep_sigclust
from scorep_sigclust.analyses.latency.live import command as latency_command
from scorep_sigclust.model.counters import CounterEvent, CounterPair
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.plugin import Registry, Source, hookimpl
from scorep_sigclust.testing import ArchiveBuilder, event_rows, with_counters


@pytest.mark.parametrize("source", ["traces.otf2", "profile.cubex"])
def test_heat_quiet(trace, source):
    summary = scorep_sigclust.analyze(trace("heat-quiet-36") / source).summary()
    block = summary["latency"]
    assert (block["level"], block["occupancy"], block["requests"]) == ("l3-miss", OCCUPANCY, REQUESTS)
    assert block["source"] and block["caveat"] and summary["findings"] == []
    assert sorted(node["node"] for node in block["nodes"]) == ["node01", "node02", "node03", "node04"]
    for cluster in summary["clusters"]:
        stencil, gather = cluster["latency"]
        assert stencil["path"] == ["heat", "main", "timestep", "stencil"]
        assert stencil["requests"] == 12_000_000 * len(cluster["ranks"])
        figures = [entry[unit] for entry in (stencil, gather) for unit in ("cycles", "ns")]
        assert figures == pytest.approx([225, 90, 400, 160], rel=0.01)


def test_extra_cycles_are_split_by_cause():
    result = scorep_sigclust.analyze(EXAMPLE)
    worker, victim = (by_name(result.clusters[result.labels[r]].annotations["latency"]) for r in (14, 20))
    assert [victim["stencil"]["cycles"], victim["gather"]["cycles"]] == pytest.approx([315, 560], rel=0.01)
    assert list(worker) == ["gather", "stencil"]
    for entry, more, slower in [(worker["gather"], 12e6 * 400, 0), (victim["gather"], 0, 6e6 * 160)]:
        expected = {"more_requests": more, "slower_requests": slower}
        assert entry["extra"] == pytest.approx(expected, abs=0.01 * (more + slower))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_a_queue_whose_waits_are_known(tmp_path, seed):
    """Bursts queue at four banks, whichever region runs. `outer` calls `inner`, whose bursts are larger."""
    random = np.random.default_rng(seed)
    span, spans = 50_000, 41  # cycles of 1 ns; even spans are the outer region's own
    builder = ArchiveBuilder(tmp_path / "run", 2)
    metric = builder.counters("r1060", "r10b0", "r1001060", "cycles")
    outer, inner = builder.region("outer"), builder.region("inner")
    waits, busy, crossings = {0: [], 1: []}, {0: [], 1: []}, 0
    for rank in range(2):
        free_at, issued, done = [0] * 4, [], []
        for time in np.sort(random.integers(0, span * spans - 5000, 3000)):
            for bank in random.integers(4, size=random.integers(1, 16 if time // span % 2 else 4)):
                free_at[bank] = max(free_at[bank], time) + random.integers(40, 120) * (1 + rank) // 2
                issued.append(time)
                done.append(free_at[bank] + 100)
        issued, done = np.array(issued), np.array(done)
        crossings += (issued // span != done // span).sum()
        starts = np.bincount(issued, minlength=span * spans)
        in_flight = np.cumsum(starts - np.bincount(done, minlength=span * spans))
        per_cycle = np.column_stack([in_flight, starts, in_flight > 0, np.ones_like(starts)])
        readings = np.cumsum([[0] * 4, *per_cycle.reshape(spans, span, 4).sum(1)], 0).astype(np.uint64)
        calls = [(n * span, Kind.ENTER if n % 2 else Kind.LEAVE, inner) for n in range(1, spans)]
        rows = event_rows([(0, Kind.ENTER, outer), *calls, (span * spans, Kind.LEAVE, outer)])
        builder.add_rank(rank, [with_counters(rows, metric, readings)])
        for side in (0, 1):
            waits[side].extend((done - issued)[issued // span % 2 == side])
            busy[side].extend(in_flight[(np.arange(span * spans) // span % 2 == side) & (in_flight > 0)])
    assert crossings > 20 and np.mean(waits[1]) > 1.3 * np.mean(waits[0])
    (cluster,) = scorep_sigclust.analyze(builder.close(), cpu="skylake", split="none").clusters
    paths = by_name(cluster.annotations["latency"])
    for side, name in enumerate(("outer", "inner")):
        assert paths[name]["requests"] == len(waits[side])
        assert [paths[name]["cycles"], paths[name]["ns"]] == pytest.approx(
            [np.mean(waits[side])] * 2, rel=0.02
        )
        assert paths[name]["parallelism"] == pytest.approx(np.mean(busy[side]), rel=0.001)


def test_counts_are_summed_before_they_are_divided(tmp_path):
    result = visits(tmp_path, NAMES[:2], [("f", 1, 9000 * 100, 9000), ("f", 1, 1000 * 1100, 1000)])
    (entry,) = result.clusters[0].annotations["latency"]
    assert (entry["cycles"], entry["ns"]) == (200, None)


def test_each_path_has_its_own_clock_unless_it_slept(tmp_path):
    calls = [("fast", 1, 6e8, 2e6, 3e9), ("throttled", 1, 3e8, 1e6, 2.5e9), ("sleeps", 10, 3e7, 1e5, 3e9)]
    paths = by_name(visits(tmp_path, NAMES[:3], calls).annotations["latency"]["paths"])
    assert {name: entry["ns"] for name, entry in paths.items()} == {
        "fast": 100,
        "throttled": 120,
        "sleeps": 100,
    }


def test_levels_side_by_side(tmp_path):
    names = ("r160", "r1b0", "r1060", "r10b0")
    result = visits(tmp_path, names, [("f", 1, 80 * 9000, 9000, 300 * 2000, 2000)], cpu="icelake")
    (entry,) = result.clusters[0].annotations["latency"]
    assert (entry["cycles"], [(e["level"], e["cycles"]) for e in entry["levels"]]) == (300, [("l2-miss", 80)])
    assert [level["total"]["cycles"] for level in result.annotations["latency"]["levels"]] == [80]


@pytest.mark.parametrize(
    ("names", "warning"), [(("r1060", "r10b0"), "--cpu"), ((OCCUPANCY, "cycles"), f"also needs {REQUESTS}")]
)
def test_almost_a_pair_gives_a_warning_and_no_number(tmp_path, names, warning):
    result = visits(tmp_path, names, [("f", 1, 10**6, 5000)])
    assert result.summary()["latency"] is None and result.summary()["clusters"][0]["latency"] == []
    assert any(warning in line for line in result.warnings)


@pytest.mark.parametrize("gains", [(0, 0), (0, 5000), (10**6, 0)])
def test_a_pair_that_did_not_count(tmp_path, gains):
    result = visits(tmp_path, NAMES[:2], [("f", 1, *gains)])
    assert json.loads((tmp_path / "out/clusters.json").read_text())["latency"]["total"]["cycles"] is None
    assert "more events than free counters" in result.headlines["Latency"]


def test_a_dead_counter_on_one_rank_does_not_dilute_the_others(tmp_path):
    run = Simulation(4)
    run.readings = lambda rank, values: values * np.array([rank != 2, 1, 1, 1], np.uint64)
    result = run.analyse(tmp_path)
    assert by_name(result.annotations["latency"]["paths"])["gather"]["cycles"] == 400
    assert any("did not count" in line for line in result.warnings) and causes(result) == []


def test_a_profile_with_task_stubs_and_a_negative_difference(trace):
    run = scorep_sigclust.analyze(trace("tiny-omp-tasks-4x3")).run
    stub, task = (
        np.flatnonzero(mask)[-1] for mask in (run.tree.task_stubs, run.tree.below(run.tree.task_root))
    )
    occupancy, requests = np.zeros((2, run.system.location_count, len(run.tree)), np.uint64)
    occupancy[:, [stub, task]], requests[:, [stub, task]] = 300 * 5000, 5000
    occupancy[0, 1], requests[0, 1] = 2**64 - 7, 5000
    values = {"time": np.ones(requests.shape), "visits": requests, OCCUPANCY: occupancy, REQUESTS: requests}
    values["bytes_sent"] = np.zeros_like(requests)
    metrics = {name: Metric(name, "#", counter=True) for name in NAMES[:2]}
    profile = Profile.of_arrays(run.system, values, metrics)
    run = replace(run, kind="profile", profile=profile, detach=lambda: None)

    class Given:
        @hookimpl
        def sigclust_sources(self):
            yield Source("given", "", lambda path, settings: path, lambda path, context: run, order=0)

    result = scorep_sigclust.analyze(run.path, plugins=[Given()])
    total = result.annotations["latency"]["total"]
    assert (total["requests"], total["cycles"], total["paths"]) == (5000 * run.system.location_count, 300, 1)
    assert any("ran backwards" in line for line in result.warnings)


def test_presets_give_labelled_proxies_and_advice(tmp_path):
    result = visits(
        tmp_path, ("PAPI_L3_TCM", "PAPI_TOT_INS"), [("f", 1, 30, 1000), ("g", 1, 10, 9000)], cpu="spr"
    )
    (proxy,) = result.annotations["latency_proxies"]
    assert (proxy["value"], proxy["clusters"], by_name(proxy["paths"])["f"]["value"]) == (4, [4], 30)
    assert "proxy, not a latency" in proxy["label"] and result.summary()["latency"] is None
    assert "SCOREP_METRIC_PERF=cycles,r1020,r1021" in result.annotations["latency_advice"]
    assert not {"Latency", "Proxy"} & result.headlines.keys()


def test_the_proxy_of_a_real_trace_against_the_otf2_package(trace):
    anchor = trace("pipit-ping-pong-papi") / "traces.otf2"
    first, last = {}, {}
    with otf2.reader.open(str(anchor)) as reader:
        for location, event in reader.events:
            if isinstance(event, otf2.events.Metric):
                last[location] = np.array(event.values)
                first.setdefault(location, last[location])
                names = [member.name for member in event.metric.members]
    totals = dict(zip(names, sum(last[location] - first[location] for location in last), strict=True))
    (proxy,) = scorep_sigclust.analyze(anchor).annotations["latency_proxies"]
    assert proxy["value"] == pytest.approx(1000 * totals["PAPI_L2_TCM"] / totals["PAPI_TOT_CYC"], rel=0.001)


def test_thousands_of_paths_are_cut(tmp_path):
    result = visits(tmp_path, NAMES[:2], [(f"f{n}", 0.001, 2000 * n, 2000) for n in range(101, 3101)])
    own = result.clusters[0].annotations
    assert [entry["cycles"] for entry in own["latency"]] == list(range(3100, 3000, -1))
    assert (own["latency_total"]["paths"], own["latency_total"]["cycles"]) == (3000, 1600.5)
    assert (tmp_path / "out/clusters.json").stat().st_size < 100_000


def written_by_the_package(directory, names, gains, kinds):
    """Four nodes of two ranks, 20 steps of 1 s. gains(rank, location, step) is None for no record."""
    with otf2.writer.open(str(directory), timer_resolution=1000) as archive:
        define = archive.definitions
        machine = define.system_tree_node("machine")
        nodes = [define.system_tree_node(f"node{n + 1:02}", parent=machine) for n in range(4)]
        mode = MetricMode.ACCUMULATED_START
        metric = define.metric_class(
            [define.metric_member(name, unit="#", metric_mode=mode, value_type=Type.UINT64) for name in names]
        )
        work = define.region("work", paradigm=Paradigm.USER)
        for rank in range(8):
            process = define.location_group(f"MPI Rank {rank}", system_tree_parent=nodes[rank // 2])
            for number, kind in enumerate(kinds):
                writer = archive.event_writer_from_location(
                    define.location(f"l{number}", type=kind, group=process)
                )
                readings = np.zeros(len(names), int)
                for step in range(20):
                    gain = gains(rank, number, step)
                    for time, call in ((1000 * step, writer.enter), (1000 * step + 1000, writer.leave)):
                        if gain:
                            readings += np.array(gain, int) * (call == writer.leave)
                            writer.metric(time, metric, readings.tolist())
                        if kind == LocationType.CPU_THREAD:
                            call(time, work)
    return scorep_sigclust.analyze(directory)


def test_threads_are_summed_and_a_slow_thread_in_every_rank_is_no_finding(tmp_path):
    def gains(rank, thread, step):
        latency = (200, 400)[thread] * (2 if rank in (2, 3) and 5 <= step < 10 else 1)
        return latency * 10**6, 10**6, 2 * 10**9

    result = written_by_the_package(tmp_path, NAMES[:3], gains, [LocationType.CPU_THREAD] * 2)
    assert causes(result) == [interference([2, 3], 2)]
    assert (result.findings[0]["start"], result.findings[0]["end"]) == (5, 10)
    (entry,) = result.clusters[0].annotations["latency"]
    assert (entry["cycles"], entry["ns"]) == (300, 150)


@pytest.mark.parametrize(("location", "every"), [(1, 2), (0, 2), (1, 1)])
def test_a_socket_wide_pair_describes_nodes(tmp_path, location, every):
    """On a metric location or a thread, of one rank per node or of each."""
    names = [
        f"icx_unc_cha0::UNC_CHA_TOR_{side}:IA_MISS_DRD{share}:cpu=0"
        for share in ("", "_LOCAL", "_REMOTE")
        for side in ("OCCUPANCY", "INSERTS")
    ]

    def gains(rank, number, step):
        slow = 3 if rank // 2 == 2 and 5 <= step < 10 else 1
        counts = 250e6 * slow, 1e6, 150e6 * slow, 75e4, 100e6 * slow, 25e4, 2e9
        return counts if number == location and rank % every == 0 else None

    names.append("icx_unc_cha0::UNC_CHA_CLOCKTICKS:cpu=0")
    result = written_by_the_package(tmp_path, names, gains, [LocationType.CPU_THREAD, LocationType.METRIC])
    block = result.annotations["latency"]
    assert (
        block["scope"] == "socket" and block["paths"] == [] and "not per rank" in result.headlines["Latency"]
    )
    assert [cluster["latency"] for cluster in result.summary()["clusters"]] == [[]]
    nodes = [(node["node"], node["requests"], node["cycles"], node["ns"]) for node in block["nodes"]]
    assert nodes[:2] == [("node03", 2e7, 375, 187.5), ("node01", 2e7, 250, 125)]
    assert {level["variant"]: level["nodes"][1]["cycles"] for level in block["levels"]} == {
        "local": 200,
        "remote": 400,
    }
    assert causes(result) == [interference([4, 5], 3)]
    assert [result.findings[0][key] for key in ("start", "end", "time_lost")] == [5, 10, None]
    assert result.findings[0]["seconds"] == 0, "every node took as long"


def test_latency_over_time_by_node():
    result = scorep_sigclust.analyze(EXAMPLE)
    timeline = result.annotations["latency"]["timeline"]
    (finding,) = (one for one in result.findings if one["kind"] == "memory-interference")
    edges = np.linspace(0, timeline["seconds"], timeline["bins"] + 1)
    inside = (edges[:-1] > finding["start"]) & (edges[1:] < finding["end"])
    outside = (edges[1:] < finding["start"]) | (edges[:-1] > finding["end"] + 0.01)
    for row in timeline["nodes"]:
        factor = 2 if row["node"] == "node03" else 1
        relative, latency = (np.array(row[key], float) for key in ("relative", "latency"))
        assert np.nanmax(abs(relative[outside] - 1)) < 0.03
        assert np.nanmax(abs(relative[inside] / factor - 1)) < 0.03
        assert 220 * factor < np.nanmin(latency[inside]) <= np.nanmax(latency[inside]) < 410 * factor
        assert np.isnan(latency[:8]).all(), "MPI_Init makes no requests"


@pytest.fixture(scope="module")
def reduced(tmp_path_factory):
    output = tmp_path_factory.mktemp("latency") / "out"
    done = cli(EXAMPLE, "-o", output, "--keep", "20", "--keep-numbering")
    assert done.returncode == 0, done.stderr
    assert "stencil 248 cycles (99 ns)" in done.stdout and "node03: ranks 18-26" in done.stdout
    return output / "traces.otf2"


def test_the_reduced_trace_has_the_latency_of_each_visit(reduced):
    with otf2.reader.open(str(reduced)) as reader:
        own = [one for one in reader.definitions.locations if "Rank 20" in one.group.name]
        points, entered = [], {"stencil": [], "gather": []}
        for location, event in reader.events(own):
            if location.name == "l3-miss latency":
                points.append((event.time, event.values[0]))
            elif isinstance(event, otf2.events.Enter) and event.region.name in entered:
                entered[event.region.name].append(event.time)
    times, values = np.array(points).T
    shown = values[np.searchsorted(times, np.array(entered["stencil"]) + 60e6, "right") - 1]
    assert shown == pytest.approx([225] * 8 + [450] * 8 + [225] * 4, rel=0.03)


def test_the_reduced_trace_passes_otf2_print(reduced):
    done = subprocess.run([need_tool("otf2-print"), "-Werror", reduced], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "") and '"l3-miss latency"' in done.stdout


def test_the_reduced_trace_opens_in_vite(reduced, tmp_path):
    command = [need_tool("xvfb-run"), "-a", need_tool("vite"), reduced, "-e", tmp_path / "out.svg"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out.svg").read_text().count("<rect") > 100


class HighBandwidthMemory:
    @hookimpl
    def sigclust_counter_pairs(self):
        yield CounterPair("my-hbm", "hbm", (CounterEvent("WAIT"),), (CounterEvent("READS"),), clock="ns")


def test_the_pair_of_a_plugin(tmp_path, monkeypatch, capsys):
    result = visits(tmp_path, ("WAIT", "READS"), [("f", 1, 650_000, 5000)], plugins=[HighBandwidthMemory()])
    assert result.headlines["Latency"].startswith("hbm 130 ns")
    assert latency_command.main(["counters", "--all"], Registry(plugins=[HighBandwidthMemory()])) == 0
    assert "my-hbm" in capsys.readouterr().out


def test_timeline_gives_only_the_wanted_ranks(tmp_path):
    run = Simulation(ranks=300, steps=2).analyse(tmp_path).run
    everyone = np.concatenate(list(run.latency_timeline(np.ones(300, bool))))
    for ranks in ([3], [0, 298, 299]):
        rows = np.concatenate(list(run.latency_timeline(np.isin(np.arange(300), ranks))))
        assert len(rows) and rows.tolist() == everyone[np.isin(everyone["location"], ranks)].tolist()


def test_a_pair_of_absolute_counters_is_explained(tmp_path):
    builder = ArchiveBuilder(tmp_path / "run", 1)
    metric = builder.counters(OCCUPANCY, REQUESTS)
    members = builder.records["Member"]
    members[:] = [member._replace(mode=MetricMode.ABSOLUTE_NEXT.value) for member in members]
    rows = event_rows([(0, Kind.ENTER, builder.region("main")), (10, Kind.LEAVE, builder.region("main"))])
    builder.add_rank(0, [with_counters(rows, metric, np.array([[10, 1], [2000, 10]], np.uint64))])
    result = scorep_sigclust.analyze(builder.close(), jobs=1)
    assert result.summary()["latency"] is None
    assert any("leave out the !" in warning for warning in result.warnings)
