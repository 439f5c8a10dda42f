"""The findings as a to-do list: what is on it, and whether the savings are true."""

import copy
import json
import pickle
import random
import subprocess
import sys

import pytest
from support import EXAMPLE, need_shared
from support.plugins import plugin
from support.savings import analysed, lockstep, played, ring
from support.waits import Program

from scorep_sigclust import analyze, load
from scorep_sigclust.analyses.waits.replay import Replay
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.findings import Finding, Remedy
from scorep_sigclust.plugin import Annotator, Offer


def kinds(result):
    return [finding["kind"] for finding in result.findings]


def total(result):
    return sum(finding["seconds"] for finding in result.findings)


def lost(result):
    breakdown = result.annotations["breakdown"]
    return sum(breakdown.values()) - breakdown["computation"]


def test_a_slow_stretch_in_a_stencil_costs_its_whole_delay(tmp_path):
    source, slow = played(
        tmp_path / "a", 32, 40, ring(lambda r, step: 200 if r == 2 and 10 <= step < 20 else 100)
    )
    _, usual = played(tmp_path / "b", 32, 40, ring(lambda rank, step: 100))
    (finding,) = analyze(source, jobs=1).findings
    assert (finding["kind"], finding["ranks"], finding["first"], finding["last"]) == (
        "slow-iterations",
        [2],
        10,
        19,
    )
    assert finding["seconds"] == pytest.approx(slow - usual, rel=0.02)


def test_causes_that_hide_each_other_are_one_finding(tmp_path):
    step = lockstep(
        solve=lambda rank, _: 200 if rank == 1 else 40, pack=lambda rank, _: 200 if rank == 5 else 40
    )
    (finding,) = analysed(tmp_path, 8, 20, step).findings
    assert finding["ranks"] == [1, 5] and sorted(finding["what_if"]) == ["pack=even", "solve=even"]
    assert finding["seconds"] == pytest.approx(20 * (0.24 - 0.12), rel=0.01)


def test_each_saving_counts_after_those_above_it(tmp_path):
    step = lockstep(
        solve=lambda rank, _: 360 if rank == 1 else 40, pack=lambda rank, _: 120 if rank == 5 else 40
    )
    source, _ = played(tmp_path, 8, 20, step)
    first, second = analyze(source, jobs=1).findings
    assert (first["seconds"], second["seconds"]) == pytest.approx((20 * 0.2, 20 * 0.07), rel=0.01)
    both = analyze(source, what_if=first["what_if"] + second["what_if"], jobs=1).annotations["what_if"]
    assert both["saving"] == pytest.approx(first["seconds"] + second["seconds"])


def test_a_slow_stretch_is_told_from_a_standing_delay_of_its_rank(tmp_path):
    def ticks(rank, step):
        return 100 if rank else 130 + 200 * (20 <= step < 28)

    stretch, standing = analysed(tmp_path, 8, 40, lockstep(solve=ticks)).findings
    assert (stretch["kind"], standing["kind"]) == ("slow-iterations", "root-cause")
    assert stretch["seconds"] == pytest.approx(8 * 0.2, rel=0.01)
    assert 0.75 < standing["seconds"] / (40 * 0.03 * 7 / 8) <= 1  # the stretch is shared out with the rest


def test_many_small_causes_are_one_finding(tmp_path):
    noise = random.Random(1)
    names = [f"kernel_{number}" for number in range(20)]

    def step(program, number):
        for name in names:
            for rank in program.ranks:
                program.work(rank, noise.randint(50, 150), name)
            program.collective("Allreduce")

    result = analysed(tmp_path, 8, 10, step)
    assert kinds(result) == ["scattered-imbalance"]
    assert total(result) == pytest.approx(result.annotations["breakdown"]["waiting"], rel=0.02)


def test_a_pipeline_is_put_down_to_its_dependencies(tmp_path):
    def step(program, number):
        for rank in program.ranks:
            program.work(rank, 100, "sweep")
            program.message(rank, (rank + 1) % 4)

    (finding,) = analysed(tmp_path, 4, 10, step).findings
    assert (finding["kind"], finding["upper_bound"]) == ("serialisation", True)
    assert finding["seconds"] == pytest.approx(3, rel=0.03)


@pytest.mark.parametrize("seed", range(4))
def test_waits_without_a_pattern_are_still_explained(tmp_path, seed):
    program = Program(tmp_path, 8)
    program.play_at_random(random.Random(seed), 40)
    result = analyze(program.write(), jobs=1)
    breakdown = result.annotations["breakdown"]
    loss = breakdown["waiting"] + breakdown["transfer"]
    assert loss / 2 <= total(result) <= loss


def test_an_idle_server_is_no_finding(tmp_path):
    def step(program, number):
        for rank in range(3):
            program.work(rank, 100, "solve")
        program.collective("Allreduce", range(3))
        for rank in range(3):
            program.message(rank, 3)
        program.work(3, 5, "write_out")

    result = analysed(tmp_path, 4, 30, step)
    assert result.annotations["efficiency"]["parallel"] < 0.8 and result.findings == []


def test_a_master_with_busy_workers_is_no_finding(tmp_path):
    noise = random.Random(2)

    def step(program, number):
        worker = min((1, 2, 3), key=program.now.__getitem__)
        program.message(worker, 0)
        program.work(0, 1, "hand_out")
        program.message(0, worker)
        program.work(worker, noise.randint(100, 300), "task")

    result = analysed(tmp_path, 4, 150, step)
    assert result.annotations["efficiency"]["parallel"] < 0.8 and result.findings == []


def test_a_sound_run_is_replayed_once_and_names_its_hot_spot(tmp_path, monkeypatch):
    replays, run = [], Replay.run
    monkeypatch.setattr(Replay, "run", lambda *values, **named: replays.append(1) or run(*values, **named))
    result = analysed(tmp_path, 4, 10, lockstep(solve=lambda *_: 300, pack=lambda *_: 100))
    halved = result.annotations["halved_hot_spot"]
    assert (halved["function"], halved["seconds"]) == ("solve", pytest.approx(1.5))
    assert (result.findings, len(replays)) == ([], 1)


@pytest.mark.parametrize(
    "name",
    [
        "miniamr-24",
        "pennant-32",
        "amg-18",
        "cloverleaf-20",
        "coupled-9",
        "locks-2x4",
        "ior-posix-2",
        "onesided-8",
        "meetings-8",
        "prk-transpose-8",
        "heat-noisy-36",
        "lulesh-8x2",
        "tiny-flush-4",
        "casita-cuda-simple",
        "eztrace-comms-8",
    ],
)
def test_the_list_explains_half_of_the_loss_and_never_more_than_all(trace, name):
    result = analyze(trace(name), jobs=1)
    assert lost(result) / 2 <= total(result) <= lost(result)


def test_a_profile_explains_the_waiting_of_posix_threads(trace):
    result = analyze(trace("tiny-pthreads-4") / "profile.cubex", jobs=1)
    assert result.findings[0]["path"][-1] == "pthread_cond_wait"
    assert lost(result) / 2 <= total(result) <= lost(result)


def test_the_overhead_of_polling_hides_no_imbalance():
    result = analyze(need_shared("profiles/wrapped-counter.cubex"), jobs=1)
    assert kinds(result) == ["imbalance"] and "Overhead" in result.headlines
    assert lost(result) / 2 <= total(result) <= lost(result)


def test_the_mpi_time_of_a_profile_is_not_put_down_to_the_wait_for_an_imbalance():
    result = analyze(need_shared("profiles/mapflow-20.cubex"), jobs=1)
    paths = {finding["kind"]: finding.get("path") for finding in result.findings}
    assert "splitblocks_" in paths["imbalance"] and "splitblocks_" not in paths["communication"]


def test_a_load_that_moves_is_not_listed_again_as_slow_iterations(trace):
    result = analyze(trace("miniamr-24"), jobs=1)
    assert [finding["path"][-1] for finding in result.findings[:2]] == ["comm", "stencil_calc"]
    assert "slow-iterations" not in kinds(result)


def test_a_slow_stretch_that_nobody_waits_for_is_no_finding(tmp_path):
    def ticks(rank, step):
        return 50 + 40 * (20 <= step < 28) if rank == 7 else 100

    assert "slow-iterations" not in kinds(analysed(tmp_path, 8, 40, lockstep(solve=ticks)))


def test_growth_in_jumps_is_not_extrapolated(tmp_path):
    step = lockstep(solve=lambda _, step: (10, 100, 200, 500)[step // 5])
    (finding,) = analysed(tmp_path, 4, 20, step).findings
    assert (finding["kind"], finding["factor"]) == ("growth", pytest.approx((10 + 500) / 2 / 10))


def test_gpus_that_work_in_turn_gain_from_balance_only_once_they_overlap(trace):
    idle, uneven = analyze(trace("fastotf2-mi300"), jobs=1).findings
    assert (idle["kind"], idle["seconds"]) == ("idle-devices", pytest.approx(7.19 - 4.74, abs=0.01))
    assert (uneven["seconds"], uneven["upper_bound"]) == (pytest.approx(4.74 - 3.185, abs=0.01), True)


def test_locks_and_serial_code_are_priced_and_located(trace):
    locks, serial = analyze(trace("locks-2x4"), jobs=1).findings
    assert (locks["kind"], serial["kind"], serial["path"][-1]) == ("locks", "idle-threads", "bookkeeping")
    assert locks["source"]["file"].endswith("locks.c") and locks["source"]["line"] == 14
    assert serial["seconds"] == pytest.approx(0.181 * 1.5, rel=0.05)  # halving it was measured at 0.181 s


def test_the_overhead_comes_first_and_is_not_counted_again(trace):
    result = analyze(trace("tiny-flush-4"), jobs=1)
    overhead, transfers = result.findings[:2]
    assert (overhead["kind"], transfers["kind"]) == ("overhead", "communication")
    assert (
        0 < overhead["seconds"] <= result.annotations["breakdown"]["measurement"] * 1.2 < transfers["seconds"]
    )


def test_a_profile_gives_upper_bounds():
    of_trace, of_profile = (analyze(EXAMPLE / name, jobs=1) for name in ("traces.otf2", "profile.cubex"))
    assert of_profile.findings and all(finding["upper_bound"] for finding in of_profile.findings)
    assert not any("upper_bound" in finding for finding in of_trace.findings)
    assert of_profile.findings[0]["seconds"] >= of_trace.findings[0]["seconds"]


def test_a_finding_reads_like_a_dictionary_and_cannot_be_changed():
    finding = Finding("note", [0], "A note.", seconds=1.0)
    plain = json.loads(json.dumps(finding))
    assert finding == plain == pickle.loads(pickle.dumps(finding)) == copy.deepcopy(finding)
    for change in (finding.clear, lambda: finding.update(seconds=0), lambda: finding.pop("text")):
        with pytest.raises(TypeError):
            change()


def test_the_caller_gets_plain_dictionaries(tmp_path):
    result = analyze(EXAMPLE, tmp_path / "out", write="json", jobs=1)
    for findings in (result.findings, load(result.output).findings):
        assert {type(finding) for finding in findings} == {dict}


def test_a_plugin_cannot_edit_the_finding_of_another():
    def edit(result, context):
        result.findings[0]["seconds"] = 99

    result = analyze(EXAMPLE, plugins=[plugin(Annotator("editor", "edits", edit))], jobs=1)
    assert result.findings == analyze(EXAMPLE, jobs=1).findings and "editor" in result.warnings[0]


def test_a_plugins_remedy_is_replayed_and_its_dictionary_is_kept(tmp_path):
    plain = {"kind": "note", "ranks": [0], "text": "A note.", "seconds": 0.1}

    def propose(result, context):
        paths = result.run.tree.where(lambda region: region.name == "solve")
        return [
            plain,
            Finding("old-solver", [0], "It is old.", Remedy("A new one", (Scaled(paths, 0.25),), 1)),
        ]

    plugins = [plugin(findings=[Offer("mine", "proposes", propose)])]
    priced, kept = analysed(tmp_path, 4, 10, lockstep(solve=lambda *_: 100), plugins=plugins).findings
    assert (priced["kind"], priced["seconds"], kept) == ("old-solver", pytest.approx(0.75), plain)


@pytest.mark.slow
@pytest.mark.parametrize(
    "group",
    [
        "SAVINGS",
        "TRUTH",
        "REPLAY",
        "CONTROLS",
        "polling_with_sleep",
        "progress_thread_blames_the_victim",
        "runge_kutta_stages",
    ],
)
def test_the_shared_fault_cases_pass(group):
    done = subprocess.run(
        [sys.executable, need_shared("faults/cases.py"), group], capture_output=True, text=True
    )
    assert done.returncode == 0 and not done.stdout.startswith("0 passed"), done.stdout + done.stderr
