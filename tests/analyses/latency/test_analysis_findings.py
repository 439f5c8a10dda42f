"""Planted causes are found and told apart, and nothing else is."""

import numpy as np
import otf2
import pytest
from support import EXAMPLE, SHARED
from support.latency import NAMES, Simulation, by_name, causes, interference

import scorep_sigclust

HEAT = [("extra-work", [14], "gather"), interference(range(18, 27), 3)]


def found(result, kind="memory-interference"):
    return [one for one in result.findings if one["kind"] == kind]


def assert_steps(finding, run, first, last, slack=0.25):
    """Start and end lie within `slack` steps of the planted ones."""
    rank = finding["ranks"][0]
    step = run.starts[rank, 1] - run.starts[rank, 0]
    assert finding["start"] == pytest.approx(run.starts[rank, first], abs=slack * step)
    assert finding["end"] == pytest.approx(run.ends[rank, last], abs=slack * step)


def test_heat_noisy_against_the_steps_that_the_otf2_package_reads():
    result = scorep_sigclust.analyze(EXAMPLE)
    assert causes(result) == HEAT and len(result.findings) == 2
    entered, left = {"timestep": [], "stencil": [], "gather": []}, {"stencil": [], "gather": []}
    with otf2.reader.open(str(EXAMPLE / "traces.otf2")) as reader:
        clock = reader.definitions.clock_properties
        location = next(one for one in reader.definitions.locations if one.group.name == "MPI Rank 20")
        for _, event in reader.events([location]):
            times = {otf2.events.Enter: entered, otf2.events.Leave: left}.get(type(event))
            if times and event.region.name in times:
                times[event.region.name].append((event.time - clock.global_offset) / clock.timer_resolution)
    (finding,) = found(result)
    assert finding["start"] == pytest.approx(entered["timestep"][8], abs=0.01)
    assert finding["end"] == pytest.approx(left["gather"][15], abs=0.01)
    assert finding["end"] < entered["timestep"][16]
    work = np.array(left["gather"]) - entered["stencil"]
    assert finding["time_lost"] == pytest.approx(work[8:16].sum() - 8 * work[:8].mean(), rel=0.02)
    assert finding["factor"] == pytest.approx(2, rel=0.01)
    assert found(result, "extra-work")[0]["factor"] == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize(
    "options",
    [{"split": "none"}, {"max_clusters": 1}, {"signature": "exact"}, {"tolerance": 0.01}, {"jobs": 2}],
)
@pytest.mark.slow
def test_findings_do_not_depend_on_the_clustering(options):
    assert scorep_sigclust.analyze(EXAMPLE, **options).findings == scorep_sigclust.analyze(EXAMPLE).findings


def test_a_profile_has_the_same_causes_but_no_times():
    result = scorep_sigclust.analyze(EXAMPLE / "profile.cubex")
    assert causes(result) == HEAT
    (finding,) = found(result)
    assert (finding["start"], finding["end"], finding["factor"]) == (None, None, pytest.approx(1.4, rel=0.01))
    assert result.annotations["latency"]["timeline"] is None and not result.series


@pytest.mark.parametrize(
    "name", sorted(path.name.removesuffix(".tar.xz") for path in SHARED.glob("traces/*/*.tar.xz"))
)
def test_no_other_real_trace_has_a_finding(trace, name):
    result = scorep_sigclust.analyze(trace(name), jobs=1)
    assert causes(result) == (HEAT if name == "heat-noisy-36" else [])
    assert (result.summary()["latency"] is not None) == (name in ("heat-noisy-36", "heat-quiet-36"))


@pytest.mark.parametrize(
    ("ranks", "per_node", "steps", "victims", "first", "last", "factor"),
    [
        (2, 1, 10, [1], 3, 6, 2),
        (4, 2, 5, [0, 1], 0, 1, 2),
        (16, 4, 20, [6], 8, 15, 2),  # one rank
        (8, 8, 20, [0, 2, 4, 6], 8, 15, 2),  # one socket of the only node
        (16, 4, 20, range(4, 8), 0, 19, 1.5),  # the whole run
        (16, 4, 20, range(4, 8), 19, 19, 2),  # the last step
        (16, 4, 20, range(4, 8), 0, 0, 2),
        (16, 4, 200, range(4, 8), 77, 77, 3),
        (16, 4, 20, range(4, 8), 5, 12, 1.2),
        (150, 10, 30, range(140, 150), 5, 12, 1.3),  # more ranks than are sampled
        (16, 4, 1, range(4, 8), 0, 0, 2),
    ],
)
def test_one_disturbance(tmp_path, ranks, per_node, steps, victims, first, last, factor):
    run = Simulation(ranks, per_node, steps).add_noise(0.01)
    run.latency[list(victims), first : last + 1] *= factor
    result = run.analyse(tmp_path)
    assert causes(result) == [interference(victims, victims[0] // per_node + 1)]
    (finding,) = found(result)
    if steps > 1:
        assert_steps(finding, run, first, last, slack=0.25 if steps < 100 else 1.1)
    if steps < 100:
        assert finding["factor"] == pytest.approx(factor, rel=0.03)
    assert finding["time_lost"] == pytest.approx((last + 1 - first) * (factor - 1) * 0.102, rel=0.1)


def test_seconds_are_what_the_run_gains(tmp_path):
    run = Simulation()
    run.latency[4:8, 8:16] *= 2
    run.work[13, :, 1] *= 4
    more, slower = run.analyse(tmp_path).findings
    assert (more["kind"], more["path"], slower["kind"]) == (
        "extra-work",
        ["main", "gather"],
        "memory-interference",
    )
    # Rank 13 has 60 steps' worth of extra work, of which it keeps its share.
    extra = 3 * 20 * 0.0816 * (1 - 1 / len(run.work))
    assert more["seconds"] < 0.9 * extra  # the disturbed node then holds the run back
    assert more["seconds"] + slower["seconds"] == pytest.approx(extra, rel=0.03)


def test_seconds_from_a_pair_that_describes_nodes(tmp_path):
    run = Simulation()
    run.latency[4:8, 8:16] *= 2
    (finding,) = found(run.analyse(tmp_path, pair=f"{NAMES[0]}/{NAMES[1]},scope=socket"))
    assert (finding["node"], finding["seconds"]) == ("node02", pytest.approx(8 * 0.102, rel=0.05))


def nodes_all_alike(fast, ranks=48):
    """On every node, a few ranks have a less crowded memory domain."""
    run = Simulation(ranks, 12).add_noise(0.02, 0.01)
    run.latency[np.arange(ranks) % 12 < fast] *= 0.75
    return run


@pytest.mark.parametrize("ranks", [24, 48, 53, 240])
@pytest.mark.parametrize("fast", [2, 6, 11])
@pytest.mark.slow
def test_nodes_that_are_all_alike(tmp_path, fast, ranks):
    assert causes(nodes_all_alike(fast, ranks).analyse(tmp_path)) == []


@pytest.mark.parametrize("victims", [range(12, 24), [12], [20, 21]])
def test_one_of_nodes_that_are_otherwise_alike(tmp_path, victims):
    run = nodes_all_alike(2)
    run.latency[list(victims), 8:16] *= 1.5
    result = run.analyse(tmp_path)
    assert causes(result) == [interference(victims, 2)]
    assert found(result)[0]["factor"] == pytest.approx(1.5, rel=0.03)
    assert_steps(found(result)[0], run, 8, 15)


@pytest.mark.parametrize("steps", [slice(None), slice(8, 10)])
def test_nodes_are_alike_whichever_of_their_ranks_are_slow(tmp_path, steps):
    run = Simulation(48, 12).add_noise(0.02, 0.01)
    for node in range(4):
        run.latency[12 * node + run.random.permutation(12)[:6], steps] *= 1.5
    assert causes(run.analyse(tmp_path)) == []


def test_the_only_full_node_is_not_blamed_for_being_full(tmp_path):
    run = Simulation(12, 8).add_noise(0.01)
    run.latency[8:] *= 0.6
    assert causes(run.analyse(tmp_path)) == []


def test_more_steps_than_the_timeline_has_bins(tmp_path):
    run = Simulation(8, 4, 3000).add_noise(0.1)
    run.latency[4:, 1000:1400] *= 1.5
    result = run.analyse(tmp_path)
    assert causes(result) == [interference(range(4, 8), 2)]
    assert_steps(found(result)[0], run, 1000, 1399, slack=3000 / 100)


def test_nodes_disturbed_at_different_times(tmp_path):
    run = Simulation(24, classes=np.arange(24) % 3).add_noise(0.02)
    plans = {"node01": (0, 2, 5, 1.5), "node03": (8, 4, 17, 3), "node06": (20, 12, 19, 2)}
    for rank, first, last, factor in plans.values():
        run.latency[rank : rank + 4, first : last + 1] *= factor
    result = run.analyse(tmp_path)
    assert causes(result) == [interference(range(r, r + 4), r // 4 + 1) for r in (0, 8, 20)]
    for finding in found(result):
        assert_steps(finding, run, *plans[finding["node"]][1:3])


@pytest.mark.parametrize("steps", [slice(8, 16), slice(None)])
@pytest.mark.parametrize("nodes", [2, 3])
def test_half_or_most_of_a_class(tmp_path, steps, nodes):
    run = Simulation().add_noise(0.03, 0.01)
    run.latency[: 4 * nodes, steps] *= 1.6
    assert causes(run.analyse(tmp_path)) == [
        interference(range(4 * n, 4 * n + 4), n + 1) for n in range(nodes)
    ]


def test_ranks_without_undisturbed_peers_join_their_node(tmp_path):
    run = Simulation(classes=[0] * 4 + [0, 1, 2, 2] + [0] * 7 + [3]).add_noise(0.01)
    run.latency[4:8, 8:16] *= 2
    run.latency[15] *= 3  # other code, on another node
    result = run.analyse(tmp_path)
    assert causes(result) == [interference(range(4, 8), 2)]
    assert "not checked on 2 of 16 ranks" in result.headlines["Interference"]


def test_two_episodes_stay_apart_and_many_become_one(tmp_path):
    run = Simulation(steps=40).add_noise(0.01)
    run.latency[:4, 3:8] *= 2
    run.latency[:4, 25:33] *= 2
    run.latency[8:12, 2::6] *= 2
    findings = sorted(found(run.analyse(tmp_path)), key=lambda one: (one["node"], one["start"]))
    assert [(one["node"], one["episodes"]) for one in findings] == [
        ("node01", 1),
        ("node01", 1),
        ("node03", 7),
    ]
    for finding, steps in zip(findings, [(3, 7), (25, 32), (2, 38)], strict=True):
        assert_steps(finding, run, *steps)


def test_one_kernel_alone_suffers(tmp_path):
    run = Simulation().add_noise(0.01)
    run.latency[4:8, 8:16, 1] *= 2
    assert causes(run.analyse(tmp_path)) == [interference(range(4, 8), 2)]


@pytest.mark.parametrize("counters", [2, 4])
def test_both_causes_on_one_rank(tmp_path, counters):
    run = Simulation().add_noise(0.01, in_work=0.01)
    run.names = NAMES[:counters]
    run.latency[4:8, 8:16] *= 2
    run.work[5, :, 1] *= 3
    result = run.analyse(tmp_path)
    assert causes(result) == [("extra-work", [5], "gather"), interference(range(4, 8), 2)]
    assert found(result, "extra-work")[0]["time_lost"] == pytest.approx(2 * 20 * 0.0816, rel=0.05)


@pytest.mark.parametrize(
    ("ranks", "steps", "factor"),
    [([3], slice(None), 1.25), ([3, 9], slice(5, 10), 3), (range(8), slice(None), 2)],
)
def test_extra_work_alone(tmp_path, ranks, steps, factor):
    run = Simulation().add_noise(0.03, in_work=0.03)
    run.work[list(ranks), steps, 1] *= factor
    assert causes(run.analyse(tmp_path)) == [("extra-work", list(ranks), "gather")]


def test_more_misses_in_the_same_instructions_are_not_called_work(tmp_path):
    run = Simulation()
    run.requests[2, :, 0] *= 2
    run.instructions[7, :, 0] *= 2
    assert causes(run.analyse(tmp_path)) == [("extra-misses", [2], "stencil"), ("extra-work", [7], "stencil")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("per_visit", "per_rank", "factor"), [(0.05, 0.01, 1.3), (0.1, 0.03, 2), (0.2, 0.05, 3)]
)
@pytest.mark.slow
def test_under_noise(tmp_path, per_visit, per_rank, factor, seed):
    run = Simulation(36, 9, classes=np.arange(36) % 3, seed=seed).add_noise(per_visit, per_rank, per_visit)
    assert causes(run.analyse(tmp_path / "quiet")) == []
    run.latency[18:27, 8:16] *= factor
    result = run.analyse(tmp_path)
    assert causes(result) == [interference(range(18, 27), 3)]
    assert_steps(found(result)[0], run, 8, 15, slack=1.5)


@pytest.mark.parametrize("steps", [20, 500])
def test_phases_of_the_program_are_no_interference_even_on_a_rank_that_lags(tmp_path, steps):
    run = Simulation(steps=steps).add_noise(0.01, in_work=0.05)
    run.synchronised = False
    run.latency[:, steps // 2 : steps * 3 // 4] *= 3
    run.latency[:, 3::7] *= 2
    run.work[5] *= 2
    assert causes(run.analyse(tmp_path)) == [("extra-work", [5], "gather"), ("extra-work", [5], "stencil")]


def test_other_code_and_emptier_nodes_are_no_interference(tmp_path):
    run = Simulation(20, 8, classes=[1, 1] + [0] * 18).add_noise(0.01)
    run.latency[:2] *= 2
    run.latency[16:] *= 0.6
    run.latency[9] *= 0.5
    assert causes(run.analyse(tmp_path)) == []


def many_kernels():
    return {f"k{number}": (10**7 // (150 + 20 * number), 150 + 20 * number) for number in range(30)}


def test_more_kernels_than_the_timeline_keeps_apart(tmp_path):
    run = Simulation(kernels=many_kernels()).add_noise(0.02, 0.01, 0.02)
    run.work[13, :, 29] *= 10
    assert causes(run.analyse(tmp_path / "work")) == [("extra-work", [13], "k29")]
    run.latency[4:8, 8:16] *= 2
    result = run.analyse(tmp_path)
    assert causes(result) == [("extra-work", [13], "k29"), interference(range(4, 8), 2)]
    assert_steps(found(result)[0], run, 8, 15, slack=0.5)
    assert found(result)[0]["time_lost"] == pytest.approx(8 * 30 * 0.004, rel=0.1)


def test_wrapping_counters(tmp_path):
    run = Simulation()
    run.latency[4:8, 8:16] *= 2
    run.readings = lambda rank, values: (values + np.uint64(2**48 - 10**6 * rank**2 - 1)) % np.uint64(2**48)
    result = run.analyse(tmp_path, split="none")
    assert causes(result) == [interference(range(4, 8), 2)]
    assert by_name(result.annotations["latency"]["paths"])["stencil"]["cycles"] == pytest.approx(225 * 1.1)


@pytest.mark.parametrize("steps", [20, 600])
@pytest.mark.parametrize("counter", [0, 1])
def test_one_counter_that_is_reset_is_no_finding(tmp_path, counter, steps):
    def reset(rank, values):
        place = 2 + 6 * (steps // 2)  # the Leave of a stencil
        if rank == 5:
            values[place:, counter] -= values[place, counter]
        return values

    run = Simulation(8, steps=steps)
    run.readings = reset
    assert causes(run.analyse(tmp_path)) == []


def test_a_mild_rise_all_run_long_on_half_of_the_ranks_under_noise(tmp_path):
    run = Simulation(18, 9).add_noise(0.1, 0.01)
    run.latency[:9] *= 1.3
    assert causes(run.analyse(tmp_path)) == [interference(range(9), 1)]


def test_zero_and_few_requests(tmp_path):
    run = Simulation(kernels={"stencil": (600_000, 225), "idle": (0, 1), "rare": (3, 300)})
    run.requests[:3] = 0
    run.requests[5, 4:9] = 0
    run.latency[9, :, 2] *= 50
    run.latency[12:, 8:16] *= 2
    result = run.analyse(tmp_path)
    assert causes(result) == [interference(range(12, 16), 4)]
    paths = by_name(result.annotations["latency"]["paths"])
    assert {name: entry["few_requests"] for name, entry in paths.items()} == {"stencil": False, "rare": True}


def test_findings_and_node_tables_are_bounded(tmp_path):
    run = Simulation(200, 1, steps=6)
    run.latency[130:, 2:5] *= np.linspace(1.5, 3, 70)[:, None, None]
    result = run.analyse(tmp_path)
    block = result.annotations["latency"]
    assert causes(result) == [interference([rank], rank + 1) for rank in range(136, 200)]
    assert (block["comparison"]["omitted_findings"], block["node_count"]) == (6, 200)
    assert len(block["nodes"]) == len(block["timeline"]["nodes"]) == 64
    assert {"node01", "node200"} <= {row["node"] for row in block["timeline"]["nodes"]}


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("kernels", "steps"), [(25, 3), (25, 5), (1, 150), (2, 300)])
@pytest.mark.slow
def test_calls_that_fall_into_other_bins_on_each_rank_are_no_finding(tmp_path, kernels, steps, seed):
    """Slow and fast calls follow each other. Some ranks have two in one bin of time, others apart."""
    random = np.random.default_rng(seed)
    sizes = {f"k{n}": (random.integers(2e5, 1e6), random.integers(150, 500)) for n in range(kernels)}
    run = Simulation(18, 9, steps, sizes, seed=seed).add_noise(0.01, in_work=0.01)
    run.latency *= random.choice([1, 1, 1, 3], steps)[:, None]
    assert causes(run.analyse(tmp_path / "quiet")) == []
    run.latency[9:, steps // 3 : 2 * steps // 3] *= 2
    assert causes(run.analyse(tmp_path)) == [interference(range(9, 18), 2)]
