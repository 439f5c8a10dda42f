import json

import numpy as np
import otf2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import html
from pycubexr import CubexParser
from support import EXAMPLE, tree_bytes
from support.iterations import MS, SUM, SWAP, WORK, dated, lockstep, loop, program

from scorep_sigclust import analyze

SHAPES = {
    "a function around the step": lambda rank, i: [("step", [WORK, SWAP, SWAP, SUM])],
    "no function": lambda rank, i: [WORK, SWAP, SWAP, SUM],
    "MPI calls alone": lambda rank, i: [("", 8 * MS), SWAP, SWAP, SUM],
    "the work after the calls": lambda rank, i: [SWAP, SWAP, SUM, ("", 8 * MS)],
    "one call, made twice": lambda rank, i: [("", 9 * MS), SWAP, SWAP],
    "a varying inner loop": lambda rank, i: [
        ("step", [("assemble", 6 * MS), *[("MPI_Allreduce", 4 * MS // (n := 4 ** (i % 3 + 1)))] * n])
    ],
    "an inner loop beside real work": lambda rank, i: [
        ("assemble", 4 * MS),
        *[("relax", MS // 2), ("MPI_Sendrecv", MS // 10)] * 10,
    ],
    "partners that differ": lambda rank, i: [("", 8 * MS), *[("MPI_Sendrecv", MS // 2**rank)] * 2**rank * 2],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_steps_are_counted_and_timed(tmp_path, shape):
    result = analyze(program(tmp_path, loop(30, SHAPES[shape])), jobs=1)
    found = result.summary()["iterations"]
    assert (found["count"], found["ranks"], dated(result)) == (30, 4, [])
    assert found["seconds"] == pytest.approx([0.01] * 30, rel=1e-3)
    assert found["start"] == pytest.approx(0.004)


@pytest.mark.parametrize(
    "extra",
    [("checkpoint", 200 * MS), ("diagnose", 3 * MS), ("MPI_Gather", 5 * MS)],
    ids=lambda extra: extra[0],
)
def test_an_occasional_extra_is_a_kind_and_no_finding(tmp_path, extra):
    result = analyze(program(tmp_path, loop(40, lambda _, i: [WORK, SUM, *[extra] * (i % 10 == 9)])), jobs=1)
    found = result.summary()["iterations"]
    assert found["count"] == 40 and not dated(result)
    assert [kind["count"] for kind in found["kinds"]] == [36, 4]
    assert found["kinds"][1]["iterations"] == "9,19,29,39" and extra[0] in found["kinds"][1]["reason"]


@pytest.mark.parametrize(
    "calls",
    [
        [WORK, SUM],
        [call for phase in "abcdefgh" for call in ((phase, 8 * MS), SUM)],
        [("read", 500 * MS), *[WORK, SUM] * 10],
    ],
    ids=["straight", "phases", "a short loop"],
)
def test_no_loop_is_invented(tmp_path, calls):
    result = analyze(program(tmp_path, lambda rank: calls), jobs=1)
    assert result.summary()["iterations"] is None
    assert "Iterations" not in result.headlines


def test_a_profile_has_no_iterations():
    assert analyze(EXAMPLE / "profile.cubex").summary()["iterations"] is None


@settings(max_examples=12)
@given(st.integers(0, 3), st.integers(1, 35), st.integers(3, 14), st.integers(0, 99))
def test_a_slow_stretch_is_dated_under_noise(tmp_path_factory, rank, first, length, seed):
    work = (8 * MS * (1 + 0.01 * np.random.default_rng(seed).exponential(size=(4, 50)))).astype(int)
    work[rank, first : first + length] *= 2
    result = analyze(program(tmp_path_factory.mktemp("run"), loop(50, lockstep(work))), jobs=1)
    (finding,) = dated(result)
    assert (finding["ranks"], finding["first"], finding["last"]) == ([rank], first, first + length - 1)
    assert finding["path"][-1] == "work" and finding["seconds"] == pytest.approx(0.008 * length, rel=0.1)
    balance = result.summary()["iterations"]["load_balance"]
    assert balance == pytest.approx(work.mean(axis=0) / work.max(axis=0), rel=1e-5)


@settings(max_examples=10)
@given(st.integers(0, 999), st.sampled_from([0.01, 0.05, 0.1]))
def test_jitter_is_no_finding(tmp_path_factory, seed, noise):
    work = (8 * MS * (1 + noise * np.random.default_rng(seed).exponential(size=(4, 40)))).astype(int)
    assert not dated(analyze(program(tmp_path_factory.mktemp("run"), loop(40, lockstep(work))), jobs=1))


def test_a_rank_can_have_two_episodes(tmp_path):
    work = np.full((4, 60), 10 * MS)
    work[2, 10:16], work[2, 40:50] = 20 * MS, 30 * MS
    found = dated(analyze(program(tmp_path, loop(60, lockstep(work))), jobs=1))
    assert [(one["first"], one["last"], one["seconds"]) for one in found] == [(40, 49, 0.2), (10, 15, 0.06)]


def test_a_finding_says_when_and_by_what_factor(tmp_path):
    work = np.full((4, 40), 10 * MS)
    work[2, 10:20] = 25 * MS
    (finding,) = dated(analyze(program(tmp_path, loop(40, lockstep(work))), jobs=1))
    start = 0.004 + 10 * 0.011
    assert (finding["start"], finding["end"]) == pytest.approx((start, start + 10 * 0.026))
    assert finding["factor"] == 2.5


def test_a_slowdown_that_begins_early_and_lasts_is_dated(tmp_path):
    work = 10 * MS * (1 + 0.01 * np.random.default_rng(0).exponential(size=(4, 40)))
    work[:, 5:] *= 2
    (finding,) = dated(analyze(program(tmp_path, loop(40, lockstep(work))), jobs=1))
    assert (finding["ranks"], finding["first"], finding["last"]) == ([0, 1, 2, 3], 5, 39)
    assert finding["factor"] == pytest.approx(2, rel=0.02)


def test_a_load_that_moves_is_one_imbalance_and_no_slow_stretch(tmp_path):
    """Three of eight ranks have the costly columns, and these move on. All steps take equally long."""
    is_costly = (np.arange(8)[:, None] + np.arange(16) // 2) % 8 < 3
    work = np.where(is_costly, 100 * MS, 20 * MS)
    (finding,) = analyze(program(tmp_path, loop(16, lockstep(work)), ranks=8), jobs=1).findings
    assert (finding["kind"], finding["seconds"]) == ("root-cause", pytest.approx(16 * (0.1 - 0.05)))


@pytest.mark.parametrize("length", [15, 20])
def test_an_episode_is_not_measured_against_the_next(tmp_path, length):
    work = np.full((4, 40), 10 * MS)
    work[1, 20 - length : 20] = work[3, 20 : 20 + length] = 20 * MS
    found = dated(analyze(program(tmp_path, loop(40, lockstep(work))), jobs=1))
    assert [one["seconds"] for one in found] == pytest.approx([length * 0.01] * 2, rel=0.01)


def test_growth_that_nobody_waits_for_is_not_on_the_list(tmp_path):
    work = np.full((4, 40), 8 * MS)
    work[0], work[2] = 30 * MS, 8 * MS + np.arange(40) * MS // 4
    (finding,) = analyze(program(tmp_path, loop(40, lockstep(work))), jobs=1).findings
    assert (finding["kind"], finding["ranks"]) == ("root-cause", [0])
    assert finding["seconds"] == pytest.approx((work[0] - work.mean(axis=0)).sum() / (1000 * MS), rel=0.01)


@pytest.mark.parametrize("count", [1024, 1025, 9001])
@pytest.mark.slow
def test_many_iterations_are_binned(tmp_path, count):
    work = np.full((2, count), 8 * MS)
    work[1, 512:768] *= 3
    result = analyze(program(tmp_path, loop(count, lockstep(work)), ranks=2), jobs=1)
    found, (finding,) = result.summary()["iterations"], dated(result)
    assert found["count"] == count and len(found["seconds"]) == -(-count // found["stride"]) <= 1024
    steps = (work.max(axis=0) + MS) / 1e9
    means = [part.mean() for part in np.split(steps, range(found["stride"], count, found["stride"]))]
    assert found["seconds"] == pytest.approx(means)
    assert (finding["first"], finding["last"]) == (512, 767)


@pytest.mark.slow
def test_engines_and_readers_agree(tmp_path):
    work = np.random.default_rng(0).integers(8 * MS, 9 * MS, (600, 12))
    anchor = program(tmp_path / "run", loop(12, lockstep(work)), ranks=600)
    for name, options in (("a", {"jobs": 1}), ("b", {"jobs": 2}), ("c", {"jobs": 1, "reader": "otf2"})):
        analyze(anchor, tmp_path / name, write="tables,report", **options)
    assert tree_bytes(tmp_path / "a") == tree_bytes(tmp_path / "b") == tree_bytes(tmp_path / "c")
    assert json.loads((tmp_path / "a/clusters.json").read_text())["iterations"]["ranks"] == 600


def test_the_example_against_the_otf2_package(tmp_path):
    result = analyze(EXAMPLE, tmp_path / "out", jobs=1)
    found, entered = result.summary()["iterations"], {}
    with otf2.reader.open(str(EXAMPLE / "traces.otf2")) as reader:
        for location, event in reader.events:
            if isinstance(event, otf2.events.Enter) and event.region.name == "timestep":
                entered.setdefault(location, []).append(event.time / reader.timer_resolution)
    assert found["seconds"][:-1] == pytest.approx(np.diff(list(entered.values())).mean(axis=0), rel=2e-3)
    (finding,) = [finding for finding in result.findings if "first" in finding]
    assert (finding["ranks"], finding["first"], finding["last"]) == (list(range(18, 27)), 8, 15)

    frame = result.tables["iterations"].to_pandas()
    disturbed, calm = (frame[frame.cluster == result.labels[rank]].latency.to_numpy() for rank in (22, 7))
    assert disturbed[9:15] == pytest.approx(2 * calm[9:15], rel=0.03)
    assert disturbed[:7] == pytest.approx(calm[:7], rel=0.03)

    page = html.parse(tmp_path / "out/report.html").getroot()
    assert [part.get("id") for part in page.xpath("//section")][:2] == ["verdict", "findings"]
    assert len(page.xpath("//*[@id='timeline']//svg")) == len(result.clusters)
    assert set(page.xpath("//*[@id='timeline']//p[@class='mark']/b/text()")) == {"2"}  # the finding's number


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("lulesh-27", "LagrangeLeapFrog(Domain&)"),
        ("lulesh-8x2", "LagrangeLeapFrog(Domain&)"),
        ("sweep3d-16", "sweep_"),
        ("npb-bt-W-16", "adi_"),
        ("npb-cg-S-16", "conj_grad_"),
        ("npb-ft-W-16", "evolve_"),
        ("npb-is-W-16", "rank"),
        ("npb-mg-W-64", "mg3p_"),
        ("npb-mg-W-16-ns", "mg3p_"),
        ("mesh-48", "advance"),
        ("relay-8", "cycle"),
        ("wave-quiet-8", "propagate"),
        ("heat-filtered-16", "timestep"),
        ("heat-quiet-36", "timestep"),
        ("strong-32", "iterate"),
    ],
)
def test_counts_equal_score_ps_visits(trace, name, step):
    result = analyze(trace(name), jobs=1)
    with CubexParser(trace(name) / "profile.cubex") as cube:
        visits = cube.get_metric_values(cube.get_metric_by_name("visits"))
        count = max(visits.cnode_values(node)[0] for node in cube.all_cnodes() if node.region.name == step)
    found = result.summary()["iterations"]
    assert (found["count"], found["ranks"]) == (count, result.run.rank_count)
    assert not dated(result)


@pytest.mark.parametrize(
    "name",
    ["eztrace-comms-8", "sstmacro-mpi-coverage", "corner-cases-4", "tiny-comms-8", "tracer-stencil4d-64"],
)
def test_test_programs_have_no_loop(trace, name):
    assert analyze(trace(name), jobs=1).summary()["iterations"] is None


def test_the_planted_faults_of_wave(trace):
    growth, slow = sorted(dated(analyze(trace("wave-8"), jobs=1)), key=lambda finding: finding["kind"])
    assert (growth["ranks"], growth["path"]) == ([4, 5, 6, 7], ["wave", "main", "refine"])
    assert (slow["ranks"], slow["path"][-1], slow["first"], slow["last"]) == ([2], "propagate", 22, 33)
    assert (growth["seconds"], slow["seconds"]) == pytest.approx((0.885, 0.72), rel=0.1)
