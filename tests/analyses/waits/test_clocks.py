"""Wrong clocks that the barriers of a run do not show at once."""

import pytest
from support.meetings import ALLREDUCE, ALLTOALLV, BCAST, DELAY, Play, costs_in

STEPS = 20


def broadcast(play):
    def sizes(rank):
        return 8 * (rank == play.leader), 8

    play.collective("MPI_Bcast", BCAST, sizes, play.leader, needs=lambda rank: [play.leader])


def messages_one_way(play):
    for rank in play.others:
        play.receive(rank, play.leader, play.send(play.leader, rank))


def analysed(directory, step, clock):
    play = Play()
    play.meet("MPI_Init")
    for _ in range(STEPS):
        play.plant()
        step(play)
    play.meet("MPI_Finalize")
    for rank in play.ranks:
        play.events[rank] = [(clock(rank, time), *rest) for time, *rest in play.events[rank]]
        play.now[rank] = clock(rank, play.now[rank])
    return play.analyse(directory)


@pytest.mark.parametrize("is_ahead", [lambda rank: rank == 1, lambda rank: rank != 1], ids=["late", "others"])
@pytest.mark.parametrize(
    "step", [broadcast, messages_one_way, lambda play: play.collective("MPI_Alltoallv", ALLTOALLV)]
)
def test_a_run_without_barriers_is_aligned_on_mpi_init(tmp_path, step, is_ahead):
    result = analysed(tmp_path, step, lambda rank, time: time + 5_000_000 * is_ahead(rank))
    assert result.annotations["waits"]["clock_correction"] == pytest.approx(5, rel=0.001)
    assert costs_in(result)["planted"] == pytest.approx(3 * STEPS * DELAY / 1e6, rel=0.01)


def test_drift_is_fitted_although_the_calls_of_those_who_wait_overlap(tmp_path):
    result = analysed(
        tmp_path,
        lambda play: play.collective("MPI_Allreduce", ALLREDUCE),
        lambda rank, time: int(time * (1 + 0.002 * (3 - rank))),
    )
    waits = result.annotations["waits"]
    assert waits["analysed"] == 1
    assert result.annotations["breakdown"]["transfer"] < 0.001
    assert waits["seconds"] == pytest.approx(3 * STEPS * DELAY / 1e6, rel=0.01)
