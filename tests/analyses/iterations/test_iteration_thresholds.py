"""Each threshold that the manual promises has a case just below it and one just above it.

The numbers of stages and of steps between reports are in test_loops.py.
"""

import numpy as np
import pytest
from support.iterations import MS, SUM, SWAP, WORK, dated, lockstep, loop, program

from scorep_sigclust import analyze


def steps_found(directory, calls_of, ranks=2):
    found = analyze(program(directory, calls_of, ranks), jobs=1).summary()["iterations"]
    return found["count"] if found else None


@pytest.mark.parametrize(
    ("factor", "length", "is_found"),
    [
        (1.13, 40, False),  # less than 15% slower
        (1.17, 40, True),
        (1.35, 5, False),  # 1.6% of the loop
        (1.55, 5, True),  # 2.4%
        (5.5, 1, False),  # a spike with 3.9%
        (8, 1, True),  # 6%
    ],
)
def test_a_slowdown_has_to_be_steep_and_to_cost_enough(tmp_path, factor, length, is_found):
    work = np.full((2, 100), 10.0 * MS)
    work[1, 30 : 30 + length] *= factor
    assert len(dated(analyze(program(tmp_path, loop(100, lockstep(work)), 2), jobs=1))) == is_found


@pytest.mark.parametrize(
    ("step", "count", "is_found"),
    [
        ([WORK, SUM], 2, False),
        ([WORK, SUM], 3, True),
        ([("", 8 * MS), SUM], 4, False),
        ([("", 8 * MS), SUM], 5, True),
    ],
)
def test_a_loop_has_three_steps_or_five_if_only_mpi_calls_show_it(tmp_path, step, count, is_found):
    assert steps_found(tmp_path, lambda _: step * count) == (count if is_found else None)


@pytest.mark.parametrize(("reading", "count"), [(110 * MS, None), (70 * MS, 10)])
def test_loops_cover_half_of_the_window(tmp_path, reading, count):
    assert steps_found(tmp_path, lambda _: [("read", reading), *[WORK, SUM] * 10]) == count


@pytest.mark.parametrize(("looping_ranks", "count"), [(2, None), (3, 10)])
def test_half_of_the_ranks_run_the_loop(tmp_path, looping_ranks, count):
    def calls(rank):
        return [WORK, SWAP] * 10 if rank < looping_ranks else [("serve", 85 * MS)]

    assert steps_found(tmp_path, calls, ranks=5) == count


@pytest.mark.parametrize(("share", "count"), [(0.11, 144), (0.2, 12)])
def test_an_outer_loop_that_begins_with_15_percent_of_the_work_is_the_step(tmp_path, share, count):
    assembly = ("assemble", 12 * 8 * MS * share / (1 - share))
    assert steps_found(tmp_path, lambda _: [assembly, SUM, *[WORK, SWAP] * 12] * 12) == count
