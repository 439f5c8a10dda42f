"""Repeats on each side, and what stands out from their scatter."""

import json
import math

import false_alarms
import numpy as np
import pytest
from pytest import approx
from support import cli
from support.comparison import named, profile
from support.cube_outputs import read_cells

from scorep_sigclust import InputError, UsageError, compare
from scorep_sigclust.comparison.scatter import difference, student_limit


def repeats(directory, name, speeds, smooth=3, ranks=8):
    """Each run meets a machine that takes that many times as long."""
    works = [{"main/solve": 7 * speed, "main/smooth": np.multiply(smooth, speed)} for speed in speeds]
    return [profile(directory / f"{name}-{n}.cubex", work, ranks) for n, work in enumerate(works)]


@pytest.mark.parametrize(
    ("level", "freedom", "limit"),
    [(0.01, 1, 63.657), (0.01, 2, 9.925), (0.01, 4, 4.604), (0.05, 10, 2.228), (0.001, 120, 3.373)],
)
def test_the_limits_are_those_of_the_printed_tables(level, freedom, limit):
    assert student_limit(level, freedom) == approx(limit, abs=0.001)


def test_welchs_test_on_an_example_worked_by_hand():
    found = difference(np.exp([1, 2, 3]), np.exp([2, 4, 6, 8]))  # the means have variances 1/3 and 5/3
    assert (found.value, found.error, found.freedom) == approx((3, math.sqrt(2), 4 / (1 / 18 + 25 / 27)))


@pytest.mark.parametrize("counts", [(1, 4), (2, 2), (2, 10), (3, 3), (3, 6), (8, 8)])
def test_normal_scatter_stands_out_about_once_in_a_hundred(counts):
    random = np.random.default_rng(0)
    draws = ([random.lognormal(0, 0.1, count) for count in counts] for _ in range(3000))
    assert 0.002 < np.mean([difference(*draw).stands_out() for draw in draws]) < 0.02


def test_a_slowdown_that_stands_out_fails_the_gate_with_its_uncertainty(tmp_path):
    before = repeats(tmp_path, "old", (0.99, 1, 1.01))
    after = repeats(tmp_path, "new", (1.01, 0.99, 1), smooth=5)
    done = cli("compare", *before, "--vs", *after, "--fail-above", 5, cwd=tmp_path)
    assert done.returncode == 3 and "new-* is slower than old-*" in done.stdout
    summary = json.loads((tmp_path / "comparison/comparison.json").read_text())
    group = summary["groups"][1]
    margin = 4.604 * 0.01 * math.sqrt(2 / 3)
    assert (group["change"], group["deviation"]) == approx((0.2, 0.12))
    assert group["interval"] == approx([1.2 * math.exp(side * margin) - 1 for side in (-1, 1)], abs=1e-4)
    assert group["detectable"] == approx(math.expm1(margin), abs=1e-4)
    assert [(one["path"][-1], one["seconds"]) for one in summary["findings"]] == [("smooth", approx(2))]
    cells = read_cells(tmp_path / "comparison/comparison.cubex")
    assert cells.row("difference_5", cells.find("smooth")).sum() == approx(2)
    comparison = compare(*before, vs=after)
    assert comparison.slower_than(5) == comparison.runs[3:] and not comparison.slower_than(25)


def test_a_difference_within_the_scatter_passes_and_names_nothing(tmp_path):
    before, after = repeats(tmp_path, "old", (0.9, 1, 1.1)), repeats(tmp_path, "new", (1, 1.1, 1.2))
    done = cli("compare", *before, "--vs", *after, "--fail-above", 5, cwd=tmp_path)
    assert done.returncode == 0 and "more repeats" in done.stderr
    comparison = compare(*before, vs=after)
    assert comparison.groups[1]["change"] == approx(0.1) and comparison.findings == []


def test_one_run_can_be_held_against_repeats(tmp_path):
    before = repeats(tmp_path, "old", (0.98, 0.99, 1, 1.01, 1.02))
    (usual,), (slow,) = repeats(tmp_path, "usual", [1.03]), repeats(tmp_path, "slow", [1], smooth=6)
    assert not compare(*before, vs=usual).slower_than(0)
    comparison = compare(*before, vs=slow)
    assert comparison.slower_than(5) and named(comparison) == [("regression", "smooth")]


@pytest.mark.parametrize("slow_ranks", [(5, 5, 5), (1, 4, 6)])
def test_one_slow_rank_counts_in_full_even_if_it_is_another_in_each_repeat(slow_ranks, tmp_path):
    before = repeats(tmp_path, "old", (0.99, 1, 1.01))
    after = [
        repeats(tmp_path, f"new{number}", [speed], smooth=3 + 4 * (np.arange(8) == rank))[0]
        for number, (rank, speed) in enumerate(zip(slow_ranks, (0.99, 1, 1.01), strict=True))
    ]
    assert named(compare(*before, vs=after), "seconds") == [("regression", "smooth", approx(4, rel=0.01))]


def test_a_small_function_that_makes_a_clear_slowdown_is_named_from_few_repeats(tmp_path):
    before = repeats(tmp_path, "old", (0.9998, 1.0002), smooth=0.1)
    comparison = compare(*before, vs=repeats(tmp_path, "new", [1], smooth=0.4))
    assert named(comparison, "seconds") == [("regression", "smooth", approx(0.3))]


def test_a_run_that_is_named_twice_is_no_repeat(tmp_path):
    old, new = repeats(tmp_path, "run", (1, 1.001))
    comparison = compare(old, old, vs=[new, new])
    assert len(comparison.runs) == 2 and comparison.groups[1]["interval"] is None


def test_repeats_must_be_alike_and_there(tmp_path):
    small, large = repeats(tmp_path, "small", [1], ranks=4), repeats(tmp_path, "large", [1, 1])
    with pytest.raises(InputError, match="small-0 has 4 ranks and large-0 has 8 ranks"):
        compare(*small, large[0], vs=large[1])
    with pytest.raises(UsageError, match="--vs"):
        compare(*large, vs=[])
    assert cli("compare", *small, cwd=tmp_path).returncode == 2


def test_real_repeats_of_hpcg_raise_no_alarm_and_show_the_real_change(trace):
    before, after = (sorted(trace("hpcg-repeats").glob(f"{name}-*")) for name in ("before", "after"))
    assert false_alarms.alarms(false_alarms.read(before), false_alarms.mixed_splits(6, 3, 3), 3) == (0, 0)
    comparison = compare(*after, vs=before, jobs=1)
    assert comparison.slower_than(5) and comparison.findings
    assert all("SetupHalo_ref" in finding["path"][-1] for finding in comparison.findings)
