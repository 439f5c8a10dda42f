"""The replay in several blocks of ranks, and what it costs, by counting."""

import numpy as np
import pytest
from support.chaos import Chaos, check_replay, everything_of, replayed
from support.waits import Program

from scorep_sigclust import analyze
from scorep_sigclust.analyses.waits import clock_fit, replay
from scorep_sigclust.engine.crew import STATUS_SIZE, add_up
from scorep_sigclust.engine.processes import ProcessEngine
from scorep_sigclust.errors import SigclustError
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.testing import WORLD


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_even_an_impossible_program_gives_the_same_in_any_blocks(tmp_path, seed):
    check_replay(Chaos(seed).write(tmp_path), blocks=2 + seed % 3)


@pytest.mark.parametrize("name", ["onesided-8", "meetings-8", "locks-2x4", "tiny-polling-8", "sweep3d-16"])
def test_real_runs_give_the_same_in_any_blocks(trace, name):
    alone, spread = replayed(trace(name), 1), replayed(trace(name), 3, small_chunks=True)
    assert len(spread[0].products[Waits].totals) > 1
    assert everything_of(*spread) == everything_of(*alone)


def test_receives_that_wait_for_each_other_do_not_hang(tmp_path):
    """Each rank receives before it sends, at one and the same tick."""
    program = Program(tmp_path, 2)
    for rank in program.ranks:
        program.call(rank, "MPI_Recv", 5, late=[(Kind.RECV, 1 - rank, WORLD, 0, 8)])
        program.call(rank, "MPI_Send", 5, [(Kind.SEND, 1 - rank, WORLD, 0, 8)])
    anchor = program.write()
    for blocks in (1, 2):
        result, _ = replayed(anchor, blocks)
        assert result.annotations["waits"]["unmatched"] == 2


def ring_of(directory, ranks, steps):
    program = Program(directory, ranks)
    for step in range(steps):
        for rank in program.ranks:
            program.work(rank, 10 + (rank + step) % 3)
        for message in [program.send(rank, (rank + 1) % ranks) for rank in program.ranks]:
            program.receive(message)
    return program.write(clock=lambda rank, time: time // 10**4)


def test_blocks_exchange_only_what_crosses_their_edges(tmp_path):
    few, many = (replayed(ring_of(tmp_path / str(ranks), ranks, 30), 2)[0] for ranks in (6, 24))
    sent = [result.products[Waits].totals["mail_bytes"].sum() for result in (few, many)]
    assert 0 < sent[1] < 1.3 * sent[0]


@pytest.mark.slow
@pytest.mark.parametrize("apart", [0, 10**9])
def test_the_tapes_are_small_and_are_read_once_in_large_pieces(tmp_path, monkeypatch, apart):
    program = Program(tmp_path / "trace", 3)
    for step in range(6000):
        program.work(step % 3, 20)
        program.message(step % 3, (step + 1) % 3)
        program.collective("Allreduce")
    anchor = program.write(clock=lambda rank, time: time // 10**4 + apart * rank)
    sizes, run = [], replay.Replay.run

    def measuring(self, lanes, logs_waits):
        blocks = run(self, lanes, logs_waits)
        if logs_waits:
            files = [*(recorded.file for recorded in self._recorded), self.output_files(0)[0]]
            sizes.append(sum(file.stat().st_size for file in files))
        return blocks

    monkeypatch.setattr(replay.Replay, "run", measuring)
    (totals,) = analyze(anchor, jobs=1).products[Waits].totals
    (scratch,) = sizes  # also where the clocks must be aligned first
    assert scratch < 26 * totals["operations"]
    assert totals["bytes_read"] < 1.1 * scratch and totals["bytes_read"] > 8000 * totals["reads"]


def test_aligning_clocks_does_not_look_at_each_communicator(tmp_path, monkeypatch):
    program, fits, fit = Program(tmp_path, 2), [], clock_fit._fit
    for _ in range(300):
        program._comms.clear()  # so that each barrier has a new one
        program.work(0, 5)
        program.collective("Barrier")
    monkeypatch.setattr(clock_fit, "_fit", lambda *arguments: fits.append(fit(*arguments)))
    result = program.analyse(clock=lambda rank, time: time + 5 * 10**9 * rank)
    assert len(fits) == 1 and result.annotations["waits"]["seconds"] == pytest.approx(1.5)


def _sum_or_fail(part, crew):
    if part < 0:
        raise SigclustError("this member has failed")
    for _ in range(3):
        crew.exchange({}, (0,) * STATUS_SIZE)
    return add_up(crew, np.array([part, 1])).tolist()


def test_a_crew_adds_up_and_a_failure_leaves_nobody_waiting():
    engine = ProcessEngine(3)
    assert engine.cooperate(_sum_or_fail, [1, 2, 4]) == [[7, 3]] * 3
    with pytest.raises(SigclustError, match="this member"):
        engine.cooperate(_sum_or_fail, [1, -1, 4])
