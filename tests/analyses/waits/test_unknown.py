"""Time in a call that the replay cannot follow lowers `analysed`, and is neither waiting nor transfer."""

import pytest
from support.archives import RANK_SELF
from support.meetings import BARRIER, DELAY, PLANTED_SECONDS, Play, waits_in

from scorep_sigclust import analyze
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.model.waiting import Waiting

POLL = 1000


def poll_until_the_leader_comes(play, name, *records):
    for rank in play.others:
        while play.now[rank] < play.now[play.leader]:
            play.call(rank, name, *records, lasts=POLL)


def matched_probe(play):
    """Score-P 9 writes no record in MPI_Mprobe and MPI_Mrecv."""
    play.plant()
    for rank in play.others:
        play.until(rank, "MPI_Mprobe", play.send(play.leader, rank))
        play.until(rank, "MPI_Mrecv")


def sendrecv_without_records(play):
    play.plant()
    play.meet("MPI_Isendrecv", needs=lambda rank: [rank])
    play.meet("MPI_Wait")


def polling_for_a_collective_without_records(play):
    play.plant()
    play.meet("MPI_Ibarrier", needs=lambda rank: [rank])
    poll_until_the_leader_comes(play, "MPI_Test")
    play.until(play.leader, "MPI_Test")


def polling_for_a_receive_without_records(play):
    play.plant()
    play.meet("MPI_Isendrecv", needs=lambda rank: [rank])
    poll_until_the_leader_comes(play, "MPI_Testall")


def polling_a_window(play):
    play.plant()
    poll_until_the_leader_comes(play, "MPI_Win_test", ("RmaGroupSync", 0, play.window, play.partners([1])))


def call_that_nobody_knows(play):
    play.plant()
    play.meet("MPI_Comm_disconnect")


def collectives_that_do_not_add_up(play):
    play.plant()
    play.meet("MPI_Neighbor_allgather")
    play.until(0, "MPI_Neighbor_allgather")


def intercommunicator_of_scorep_6(play):
    """It is defined by the caller's own side."""
    play.meet("MPI_Intercomm_create")
    play.plant()
    play.collective("MPI_Barrier", BARRIER, lambda rank: (0, 0), comm=play.comm([], kind=RANK_SELF))


def assert_nothing_is_claimed(result):
    figures = result.annotations["efficiency"]["without_startup"]
    assert result.annotations["waits"]["analysed"] < 0.1
    assert (figures["serialisation"], figures["transfer"]) == (None, None)
    assert "partners are not known" in result.products[Waiting].why_no_ideal
    assert any("neither as waiting nor as transfer" in warning for warning in result.warnings)
    assert not any("ransfers cost" in finding["text"] for finding in result.findings)


@pytest.mark.parametrize(
    "scene",
    [
        *(matched_probe, sendrecv_without_records, polling_for_a_collective_without_records),
        *(polling_for_a_receive_without_records, polling_a_window, call_that_nobody_knows),
        *(collectives_that_do_not_add_up, intercommunicator_of_scorep_6),
    ],
)
def test_time_that_cannot_be_followed_is_unknown(tmp_path, scene):
    result = Play().perform(scene).analyse(tmp_path)
    unknown = result.products[Waits].coverage.unfollowed["inside"].sum()
    assert unknown == pytest.approx(3 * PLANTED_SECONDS, rel=0.03)
    assert waits_in(result).total() < 0.03 * unknown
    assert_nothing_is_claimed(result)


def test_a_matched_probe_does_not_shift_the_later_receives_of_its_channel(tmp_path):
    play = Play(2)
    play.send(1, 0)
    play.until(0, "MPI_Mprobe")
    play.until(0, "MPI_Mrecv")
    for _ in play.steps():
        play.plant()
        play.receive(0, 1, play.send(1, 0))
    result = play.analyse(tmp_path)
    assert result.products[Waits].coverage.unfollowed["inside"].sum() == pytest.approx(
        PLANTED_SECONDS, rel=0.01
    )
    assert_nothing_is_claimed(result)


def test_polling_is_followed_again_after_a_request_without_records(tmp_path):
    def polling_with_records(play):
        play.plant()
        for rank in play.others:
            play.until(rank, "MPI_Irecv", early=[("MpiIrecvRequest", 1)])
            play.call(rank, "MPI_Test", lasts=DELAY // 2)
            completion = ("MpiIrecv", play.leader, play.world, 0, 8, 1)
            play.until(rank, "MPI_Test", play.send(play.leader, rank), late=[completion])

    result = Play().perform(polling_for_a_collective_without_records, polling_with_records).analyse(tmp_path)
    assert waits_in(result, "polling_with_records")["POLLING"] == pytest.approx(3 * PLANTED_SECONDS, rel=0.01)


def test_a_trace_without_most_completions_claims_nothing(trace):
    assert_nothing_is_claimed(analyze(trace("eztrace-lammps-8"), jobs=1, disable=["iterations"]))
