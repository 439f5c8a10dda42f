"""The estimate of Score-P's overhead, and the times that are left without it."""

import numpy as np
import pytest
from support.overhead import EVENT, FINE_GRAINED, WORK, recorded

from scorep_sigclust import analyze
from scorep_sigclust.analyses.efficiency.pop import pop_efficiency
from scorep_sigclust.model.budget import overhead_delay, time_budget
from scorep_sigclust.model.focus import Focus

FUNCTION_VISITS = sum(visits for name, (visits, _) in FINE_GRAINED.items() if "MPI" not in name)


def read(directory):
    return analyze(directory, jobs=1, split="none", disable=["waits", "iterations", "tables"]).run


@pytest.mark.parametrize(("event", "counters"), [(20e-9, False), (300e-9, False), (3e-6, True)])
def test_the_cost_of_a_visit_comes_from_the_run(event, counters):
    budget = time_budget(recorded(FINE_GRAINED, [event], counters))
    assert budget.overhead == pytest.approx(2 * event * FUNCTION_VISITS, rel=0.1)
    assert budget.measurement == budget.overhead
    assert budget.useful + budget.mpi + budget.measurement == pytest.approx(budget.total)


def test_a_core_that_records_more_slowly_does_no_more_work():
    run = recorded(FINE_GRAINED, [EVENT, 1.4 * EVENT])
    assert time_budget(run).useful == pytest.approx([WORK, WORK], rel=0.1)
    assert pop_efficiency(run)["load_balance"] > 0.99
    assert pop_efficiency(run)["communication"] > 0.98


def test_functions_too_short_to_time_count_for_their_caller():
    run = recorded(FINE_GRAINED)
    times = dict(zip(FINE_GRAINED, time_budget(run).master_paths, strict=True))
    assert times["main/step/force/lookup"] == times["main/step/force/lookup/hash"] == 0
    assert times["main/step/force"] == pytest.approx(0.412, rel=0.05)
    assert times["main/step/kernel"] == pytest.approx(0.2, rel=0.01)


def test_a_focus_gets_no_time_outside_it():
    run = recorded(FINE_GRAINED).focused(Focus.of("lookup"))
    assert not time_budget(run).master_paths[~run.window.paths].any()
    assert time_budget(run).overhead == pytest.approx(3 * EVENT * 4e6, rel=0.05)


@pytest.mark.parametrize("work", [2e-6, 1e-3])
def test_frequent_functions_that_do_real_work_are_no_overhead(work):
    program = {"main": (1, 0), "main/loop": (1, 1e5 * work), "main/loop/kernel": (100_000, work)}
    assert not time_budget(recorded(program)).measurement.any()


def test_the_caller_shows_the_cost_where_the_frequent_function_does_real_work():
    program = {"main": (1, 0), "main/loop": (1, 0), "main/loop/kernel": (100_000, 0.6e-6)}
    assert overhead_delay(recorded(program)) == pytest.approx(2 * EVENT * 1e5, rel=0.02)


def test_a_timer_too_coarse_for_one_visit_still_gives_the_mean():
    run = recorded(FINE_GRAINED)
    next(run.profile.slabs()).values("min_time")[:, 3:5] = 0
    assert run.window.overhead.event_seconds == pytest.approx(EVENT, rel=0.05)


@pytest.mark.parametrize(
    ("name", "measured"),
    [("comd-2-unfiltered", 1.77), ("hpcg-2-unfiltered", 2.02), ("miniamr-2-unfiltered", 0.10)],
)
def test_real_runs_against_the_same_program_with_everything_filtered(trace, name, measured):
    assert overhead_delay(read(trace(name))) == pytest.approx(measured, rel=1 / 3)


@pytest.mark.parametrize("name", ["hpcg-2", "ior-posix-2", "lulesh-8x2", "pennant-32", "cloverleaf-2x1"])
def test_sound_runs_get_none(trace, name):
    assert not np.any(time_budget(read(trace(name))).overhead)
