"""The one line that says why a cluster exists."""

import re

import numpy as np
import pytest
from support import EXAMPLE
from support.waits import Program

from scorep_sigclust import analyze
from scorep_sigclust.clustering.behaviour import find_clusters
from scorep_sigclust.clustering.contrasts import format_factor
from scorep_sigclust.testing.runs import grid_partners, make_run


def without_seconds(reason):
    return re.sub(r" \([-+][^)]*\)", "", reason)


def reasons(run, **options):
    return [
        without_seconds(cluster.reason) for cluster in find_clusters(run, run.classes["pattern"], **options)
    ]


def test_heat_noisy_names_its_planted_causes():
    found = by_first_rank(analyze(EXAMPLE, jobs=1).clusters)
    assert found == {
        0: "corner: 2 partners; usual times",
        1: "edge: 3 partners; usual times",
        7: "interior: 4 partners; usual times",
        14: "interior: 4 partners; 3.0x the time in gather",
        18: "edge: 3 partners; 1.22x the useful time, 1.40x the latency",
        19: "interior: 4 partners; 1.22x the useful time, 1.40x the latency",
    }


def test_each_call_path_is_held_against_its_commonest_time(trace):
    quiet, late, growing = by_first_rank(analyze(trace("wave-8"), jobs=1).clusters).values()
    assert quiet == "usual times"
    assert re.fullmatch(r"1\.3\dx the time in propagate", late)
    assert re.fullmatch(r"2\.\dx the time in refine", growing)


def test_the_commonest_behaviour_need_not_be_the_largest_cluster():
    run = make_run([2] * 4 + [1] * 6, [0] * 4 + [1] * 3 + [2] * 3, barriers=[1] * 4 + [2] * 3 + [3] * 3)
    assert [reason.split(";")[0] for reason in reasons(run)] == [
        "2.0x the time in work0",
        *["usual times"] * 2,
    ]


def test_a_single_cluster_has_a_reason():
    assert reasons(make_run([1.0])) == ["the only rank: 1.00 s of useful time"]
    assert reasons(make_run(np.ones(4), partners=lambda rank: [rank ^ 1])) == [
        "all ranks: 1.00 s of useful time"
    ]


def test_the_sides_of_a_grid_are_told_apart_by_their_offsets():
    rows, columns = np.divmod(np.arange(25), 5)
    sides = 3 * np.digitize(rows, [1, 4]) + np.digitize(columns, [1, 4])
    found = reasons(make_run(np.ones(25), sides, partners=grid_partners(5)))
    assert found[:2] == [
        "corner: 2 partners; usual times; talks to rank +1, +5",
        "edge: 3 partners; usual times; talks to rank -1, +1, +5",
    ]
    assert found[4] == "interior: 4 partners; usual times"


def test_a_figure_on_which_ranks_disagree_is_a_range():
    partners = {0: [1], 1: [0, 2], 2: [1, 3, 4], 3: [2, 4, 5], 4: [2, 3, 5], 5: [3, 4, 6], 6: [5], 7: []}
    run = make_run(np.ones(8), [0, 0, 1, 1, 1, 1, 0, 0], partners=partners.get)
    assert reasons(run) == ["usual times; 0-2 partners", "usual times; 3 partners"]


def test_a_difference_in_time_has_its_seconds():
    run = make_run([2, 2, 2, 3.5, 1.25], [0, 0, 0, 1, 2])
    _, slow, fast = find_clusters(run, run.classes["pattern"])
    assert slow.reason.endswith("(+1.50 s)") and fast.reason.endswith("(-750 ms)")


def test_partners_are_not_counted_where_all_talk_to_all(trace):
    assert not any("partner" in cluster.reason for cluster in analyze(trace("amg-18"), jobs=1).clusters)


def test_without_partners_calls_tell_classes_apart():
    run = make_run(np.ones(4), [0, 1, 1, 2], barriers=[0, 7, 7, 1])
    assert reasons(run) == [
        f"usual times; {calls} of MPI_Barrier" for calls in ("no calls", "7 calls", "1 call")
    ]


def test_equal_counts_are_told_apart_by_the_level_at_which_they_differ():
    run = make_run(np.ones(3), [0, 0, 1])
    run.classes.update(visits=np.zeros(3, int), sequence=run.classes["pattern"])
    assert reasons(run) == ["usual times", "usual times; like cluster 0, but with another order of MPI calls"]


def test_work_that_the_others_do_not_do():
    work = np.ones((12, 2)) * [1, 1 / 54831]
    work[0, 1] = 1
    assert reasons(make_run(work))[0] == "1.00 s in work1, unlike most ranks"


@pytest.mark.parametrize("name", ["lulesh-27", "npb-mg-W-64", "tiny-comms-8", "heat-muted-16"])
@pytest.mark.parametrize("options", [{}, {"signature": "exact"}, {"max_clusters": 3}, {"tolerance": 1}])
def test_reasons_are_distinct_and_their_partner_counts_hold_for_every_rank(name, options, trace):
    result = analyze(trace(name), jobs=1, **options)
    assert len({cluster.reason for cluster in result.clusters}) == len(result.clusters)
    rows = np.concatenate(list(result.run.partners()))
    counts = np.bincount(rows["rank"][rows["partner"] >= 0], minlength=result.run.rank_count)
    for cluster in result.clusters:
        if stated := re.search(r"(\d+)(?:-(\d+))? partner", cluster.reason):
            low, high = stated.groups()
            assert int(low) <= counts[cluster.ranks].min() <= counts[cluster.ranks].max() <= int(high or low)


@pytest.mark.parametrize(
    ("factor", "text"),
    [(2.98, "3.0"), (1.22, "1.22"), (1.004, "1.004"), (0.5, "0.50"), (0.015, "0.015"), (655.2, "655")],
)
def test_a_factor_shows_its_distance_from_one(factor, text):
    assert format_factor(factor) == text


@pytest.mark.parametrize("start_up", [100, 20_000])
def test_an_idle_master_is_told_from_its_workers_however_long_the_start_up(tmp_path, start_up):
    program = Program(tmp_path, 3)
    for rank, ticks in enumerate((1, 400, 400)):
        program.call(rank, "MPI_Init", start_up)
        program.work(rank, ticks)
        program.call(rank, "MPI_Barrier", start_up + 2000)
        program.call(rank, "MPI_Finalize", start_up + 2001)
    reasons = [cluster.reason for cluster in program.analyse().clusters]
    assert reasons == ["next to no time in work", "usual times"]


def by_first_rank(clusters):
    return {int(cluster.ranks[0]): without_seconds(cluster.reason) for cluster in clusters}


@pytest.mark.parametrize("models", [(4, 4), (3, 9), (9, 3)])
def test_a_cluster_is_held_against_the_ranks_that_run_its_code(models):
    """Two models, of which the first has a slow rank, and an idle server."""
    codes = np.repeat([0, 1, 2], [*models, 1])
    work = np.diag([2.0, 3.0, 0.1])[codes]
    work[1] *= 1.5
    assert by_first_rank(find_clusters(make_run(work), codes)) == {
        0: "runs work0; usual times",
        1: "runs work0; 1.5x the time in work0",
        models[0]: "runs work1; 3.00 s of useful time",
        sum(models): "runs work2; 100 ms of useful time",
    }


def test_an_idle_rank_is_not_the_yardstick_even_if_it_enters_the_same_functions():
    work = np.array([[2, 1e-4]] * 4 + [[1e-4, 2]] * 4 + [[1e-4, 1e-4]])
    found = by_first_rank(find_clusters(make_run(work), np.repeat([0, 1, 2], [4, 4, 1])))
    assert "usual" not in found[8] and "usual times" in (found[0], found[4])


def test_a_rank_without_work_of_its_own_is_named_by_what_it_lacks():
    work = np.array([[0.01, 0]] + [[0.01, 1]] * 3)
    assert reasons(make_run(work)) == [
        "does not run work1; 10.0 ms of useful time",
        "runs work1; 1.01 s of useful time",
    ]


def test_the_models_of_a_coupled_run_are_named(trace):
    assert by_first_rank(analyze(trace("coupled-9"), jobs=1).clusters) == {
        0: "runs atmosphere; usual times",
        1: "runs atmosphere; 2.9x the time in radiation",
        4: "runs ocean; 3.08 s of useful time",
        8: "runs serve; talks to all ranks; 123 ms of useful time",
    }


def test_filtered_ranks_are_not_said_to_run_other_code(trace):
    for cluster in analyze(trace("heat-filtered-16"), jobs=1).clusters:
        is_filtered = cluster.representative not in (0, 1, 5)
        assert cluster.reason.startswith("no functions recorded") == is_filtered
        assert cluster.reason.endswith("usual times") and "run" not in cluster.reason


def test_differences_come_by_their_seconds_and_slight_ones_are_left_out():
    work = np.ones((3, 3)) * [8, 0.25, 1.75]
    work[1] *= [1.15, 3, 1]
    work[2] *= [1, 1, 0.87]
    assert reasons(make_run(work, [0, 1, 2], barriers=[1, 2, 3]))[1:] == [
        "1.15x the time in work0, 3.0x the time in work1",
        "usual times; 3 calls of MPI_Barrier",
    ]


def test_a_slight_difference_is_given_where_it_is_all_that_parts_two_clusters():
    work = np.ones((12, 2)) * [9, 1]
    work[:3, 1] = 1.2
    assert reasons(make_run(work)) == ["1.20x the time in work1", "usual times"]


def test_a_time_that_is_far_off_but_may_be_noise_is_not_called_usual(trace):
    found = by_first_rank(analyze(trace("tiny-master-worker-6"), jobs=1).clusters)
    assert found[0].startswith("runs master") and found[3].startswith("runs worker; times within the noise")


def test_a_profile_with_a_call_path_per_direction_has_places(trace):
    inner_axes = np.isin(np.divmod(np.arange(25), 5), [1, 2, 3]).sum(axis=0)
    for cluster in analyze(trace("cloverleaf-25")).clusters:
        (axes,) = set(inner_axes[cluster.ranks])
        assert cluster.reason.startswith(("corner", "edge", "interior")[axes])
        rows, columns = np.divmod(cluster.ranks, 5)
        sides = {"left": columns == 0, "right": columns == 4, "bottom": rows == 0, "top": rows == 4}
        assert set(re.findall(r"message_(\w+)", cluster.reason)) == {
            side for side in sides if sides[side].all()
        }
