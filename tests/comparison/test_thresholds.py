"""Each threshold that the manual promises, just below and just above."""

import numpy as np
import pytest
from support.comparison import compared, named, profile

from scorep_sigclust import InputError, compare


@pytest.mark.parametrize(("factor", "count"), [(1.025, 0), (1.035, 1)])
def test_a_change_is_3_per_cent_of_its_call_path(factor, count, tmp_path):
    assert len(compared(tmp_path, {"main/solve": 10}, {"main/solve": 10 * factor}).findings) == count


@pytest.mark.parametrize(("extra", "count"), [(0.08, 0), (0.12, 1)])
def test_a_change_is_1_per_cent_of_the_window(extra, count, tmp_path):
    before = {"main/solve": 9.5, "main/pack": 0.5}
    assert len(compared(tmp_path, before, before | {"main/pack": 0.5 + extra}).findings) == count


@pytest.mark.parametrize(("extra", "count"), [(0.17, 0), (0.23, 1)])
def test_a_change_in_mpi_is_2_per_cent_of_the_window(extra, count, tmp_path):
    before = {"main/solve": 9.5, "main/MPI_Bcast": 0.5}
    assert len(compared(tmp_path, before, before | {"main/MPI_Bcast": 0.5 + extra}).findings) == count


@pytest.mark.parametrize(("step", "count"), [(0.035, 0), (0.06, 1)])
def test_a_change_is_four_times_its_noise(step, count, tmp_path):
    """The ranks' changes have a deviation of 2.7%, which counts as 1.2% for the mean of eight."""
    noise = np.linspace(-0.039, 0.039, 8)
    before = {"main/solve": 10 * (1 - noise / 2)}
    after = {"main/solve": 10 * (1 + step + noise / 2)}
    assert len(compared(tmp_path, before, after).findings) == count


@pytest.mark.parametrize(("visits", "cause"), [(135, "slower calls"), (150, "more calls")])
def test_calls_are_the_cause_if_they_make_half_of_the_change(visits, cause, tmp_path):
    before = profile(tmp_path / "before.cubex", {"main/solve": 1}, visits={"main/solve": 100})
    after = profile(tmp_path / "after.cubex", {"main/solve": 2}, visits={"main/solve": visits})
    assert named(compare(before, after), "cause") == [("regression", "solve", cause)]


def scaled(directory, work, **options):
    return compare(*(profile(directory / f"{n}.cubex", work(n), n) for n in (4, 16)), **options)


@pytest.mark.parametrize(("factor", "count"), [(1.12, 0), (1.18, 1)])
def test_poor_scaling_takes_15_per_cent_more_than_is_ideal(factor, count, tmp_path):
    comparison = scaled(tmp_path, lambda n: {"main/solve": factor if n == 16 else 1}, scaling="weak")
    assert len(comparison.findings) == count


@pytest.mark.parametrize(("lost", "count"), [(0.17, 0), (0.24, 1)])
def test_poor_scaling_loses_2_per_cent_of_the_run(lost, count, tmp_path):
    def work(ranks):
        return {"main/solve": 9.7, "main/sort": 0.1 + lost * (ranks == 16)}

    assert len(scaled(tmp_path, work, scaling="weak").findings) == count


@pytest.mark.parametrize(("share", "mode"), [(0.022, "weak"), (0.032, None), (0.17, None), (0.23, "strong")])
def test_the_share_of_work_that_shrinks_decides_the_mode(share, mode, tmp_path):
    """From 4 to 16 ranks, three quarters of that share are saved."""
    assert scaled(tmp_path, lambda n: {"main/solve": 1 - share, "main/sort": share * 4 / n}).scaling == mode


@pytest.mark.parametrize(("exponent", "mode"), [(-0.2, "weak"), (-0.3, "strong")])
def test_work_shrinks_if_it_falls_faster_than_the_fourth_root(exponent, mode, tmp_path):
    assert scaled(tmp_path, lambda ranks: {"main/solve": ranks**exponent}).scaling == mode


@pytest.mark.parametrize(
    ("shared", "share_of_time", "is_refused"),
    [(2, 0.9, True), (3, 0.6, False), (3, 0.4, True), (5, 0.1, True), (6, 0.1, False)],
)
def test_runs_share_most_functions_or_a_quarter_with_half_the_time(
    shared, share_of_time, is_refused, tmp_path
):
    def ten_functions(own_name):
        common = {f"main/common{n}": share_of_time / shared for n in range(shared)}
        return common | {
            f"main/{own_name}{n}": (1 - share_of_time) / (10 - shared) for n in range(10 - shared)
        }

    if is_refused:
        with pytest.raises(InputError, match="different programs"):
            compared(tmp_path, ten_functions("old"), ten_functions("new"))
    else:
        comparison = compared(tmp_path, ten_functions("old"), ten_functions("new"))
        assert comparison.runs[1]["matched"] == pytest.approx(share_of_time)
