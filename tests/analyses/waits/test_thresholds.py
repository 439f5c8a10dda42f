"""Each threshold that the manual promises has a case on either side of it."""

import pytest
from support.waits import TICK, Program

from scorep_sigclust import analyze
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.blame import Blame


def barriers(directory, count=10, work=100):
    program = Program(directory, 2)
    for _ in range(count):
        program.work(0, work)
        program.collective("Barrier")
    return program


@pytest.mark.parametrize(("messages", "is_trusted"), [(40, False), (60, True)])
def test_at_most_1_percent_of_the_operations_may_lack_a_partner(tmp_path, messages, is_trusted):
    program = Program(tmp_path, 2)
    for _ in range(messages):
        program.work(0, 1000)
        program.message(0, 1)
    program.send(0, 1, tag=1)
    result = program.analyse()
    assert result.annotations["waits"]["unmatched"] == 1
    assert result.products[Blame].is_trusted == is_trusted


@pytest.mark.parametrize(("ticks", "is_trusted"), [(8, True), (13, False)])
def test_at_most_1_percent_of_the_time_may_be_in_unknown_calls(tmp_path, ticks, is_trusted):
    program = barriers(tmp_path)
    program.work(0, ticks, "MPI_Comm_join")
    assert program.analyse().products[Blame].is_trusted == is_trusted


@pytest.mark.parametrize(("first", "ranks"), [(75, [0, 1]), (85, [0])])
def test_the_ranks_that_cause_80_percent_are_named(tmp_path, first, ranks):
    program = Program(tmp_path, 2)
    for rank, ticks in enumerate([first, 100 - first]):
        program.work(rank, ticks)
        program.collective("Barrier")
    assert program.analyse().annotations["waits"]["causes"][0]["ranks"] == ranks


def with_early_receives(directory, early, late, ticks):
    """Rank 0's clock is `ticks` ahead. Only messages that are received at once show that."""
    program = Program(directory, 2)
    for number in range(early + late):
        program.now = [max(program.now)] * 2
        sent = program.send(0, 1)
        if number >= early:
            program.work(1, 2 * ticks)
        program.receive(sent)
        program.message(1, 0)
    return program.analyse(clock=lambda rank, time: time + ticks * TICK * (rank == 0))


@pytest.mark.parametrize(("ticks", "is_corrected"), [(80, False), (130, True)])
def test_one_violation_of_over_100_ms_proves_that_clocks_differ(tmp_path, ticks, is_corrected):
    waits = with_early_receives(tmp_path, 1, 20, ticks).annotations["waits"]
    assert bool(waits["clock_correction"]) == is_corrected


@pytest.mark.parametrize(("late", "is_corrected"), [(160, True), (240, False)])
def test_violations_in_2_percent_of_the_sample_prove_that_clocks_differ(tmp_path, late, is_corrected):
    waits = with_early_receives(tmp_path, 8, late, 5).annotations["waits"]
    assert bool(waits["clock_correction"]) == is_corrected


@pytest.mark.parametrize(("microseconds", "is_warned"), [(800, False), (1300, True)])
def test_a_correction_of_over_1_ms_gets_a_warning(tmp_path, microseconds, is_warned):
    result = barriers(tmp_path).analyse(
        clock=lambda rank, time: time // 1000 + 1000 * microseconds * (rank == 0)
    )
    assert result.annotations["waits"]["clock_correction"] == pytest.approx(microseconds / 1e6, rel=0.01)
    assert any("clocks" in warning for warning in result.warnings) == is_warned


def test_clocks_may_differ_by_1_percent_of_a_focused_span(tmp_path):
    anchor = barriers(tmp_path, count=20).write(clock=lambda rank, time: time + 11 * TICK * (rank == 0))
    waits = analyze(anchor, jobs=1, focus="0:1.3").annotations["waits"]
    assert waits["clock_correction"] == pytest.approx(0.011)
    with pytest.raises(UsageError, match="clocks"):
        analyze(anchor, jobs=1, focus="0:0.8")
