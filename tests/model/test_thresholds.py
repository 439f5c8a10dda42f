"""Both sides of each threshold of the model that the manual gives."""

import numpy as np
import pytest
from support.overhead import EVENT, recorded
from support.report import ROOT, WORK, make_run
from support.waits import Program

from scorep_sigclust import analyze
from scorep_sigclust.model.breakdown import break_down
from scorep_sigclust.model.budget import time_budget


@pytest.mark.parametrize(("share", "threads"), [(0.04, 1), (0.06, 2)])
def test_a_thread_holds_a_core_from_5_percent_of_the_busiest_ones_work(share, threads):
    run = make_run([ROOT, WORK], [[0, 1], [0, share]], kinds=("thread", "thread"))
    assert break_down(run).threads == threads


@pytest.mark.parametrize(("share", "is_taken_out"), [(0.015, False), (0.025, True)])
def test_overhead_is_taken_out_from_2_percent_of_the_window(share, is_taken_out):
    visits = 100_000
    overhead = 2 * EVENT * visits
    program = {"main": (1, overhead / share - overhead), "main/empty": (visits, 0)}
    assert time_budget(recorded(program)).overhead.any() == is_taken_out


@pytest.mark.parametrize(("share", "is_listed"), [(0.04, False), (0.06, True)])
def test_a_cause_is_a_finding_from_5_percent_of_the_window(tmp_path, share, is_listed):
    played = Program(tmp_path, 2)
    late_by = 2 * share * 1000  # sharing it evenly saves half
    for _ in range(4):
        played.work(0, 1000 - late_by, "solve")
        played.work(1, 1000, "solve")
        played.collective("Barrier")
    savings = [finding["seconds"] for finding in analyze(played.write(), jobs=1).findings]
    assert np.round(savings, 2).tolist() == ([4 * share] if is_listed else [])
