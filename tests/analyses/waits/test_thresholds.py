"""Each threshold that the manual promises has a case on either side of it."""

import pytest
from support.waits import TICK, Program

from scorep_sigclust import analyze
from scorep_sigclust.analyses.waits.metrics import wait_metrics
from scorep_sigclust.analyses.waits.section import wait_section
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.blocks import Listing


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


def chain_lengths(result):
    """Return the number of rows of each chain in the report."""
    tables = [block for block in wait_section(result, None) if isinstance(block, Listing)]
    return [len(table.rows) for table in tables if table.header[0] == "Link"]


@pytest.mark.parametrize(("ticks", "chains"), [(40, 1), (70, 2)])
def test_a_cause_of_5_percent_of_the_waits_gets_a_chain(tmp_path, ticks, chains):
    program = barriers(tmp_path)
    program.work(0, ticks, "small")
    program.collective("Barrier")
    assert len(chain_lengths(program.analyse())) == chains


@pytest.mark.parametrize(("second_wait", "links"), [(20, 1), (30, 2), (350, 2), (500, 1)])
def test_a_chain_follows_waits_from_a_quarter_to_four_times_the_delay(tmp_path, second_wait, links):
    program = Program(tmp_path, 3)
    program.work(0, 100, "late")
    program.message(0, 1)
    program.work(1, max(second_wait - 100, 1), "relay")
    program.work(2, program.now[1] - second_wait + 1, "other")
    program.message(1, 2)
    result = program.analyse()
    causes = [cause["path"][-1] for cause in result.annotations["waits"]["causes"]]
    assert chain_lengths(result)[causes.index("late")] == links


@pytest.mark.parametrize(("ticks", "is_stored"), [(15, False), (26, True)])
def test_an_imbalance_of_a_thousandth_of_the_critical_path_is_stored(tmp_path, ticks, is_stored):
    program = Program(tmp_path, 2)
    for rank in program.ranks:
        program.work(rank, 10_000)
    program.work(0, ticks, "small")
    program.collective("Barrier")
    names = [stored.metric.name for stored in wait_metrics(program.analyse(), None)]
    assert ("sigclust_critical_imbalance" in names) == is_stored
