"""The replay against programs whose waits are known."""

import pickle
import random
import tempfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import archives
from support.waits import TICK, Program, cost_cells, costs_of, waits_of

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.events import Kind
from scorep_sigclust.model.wait_sums import Waits, caused_by
from scorep_sigclust.model.waiting import Waiting, WaitKind
from scorep_sigclust.testing import WORLD

SEEDS = st.integers(0, 2**32)


def played(directory, seed, steps=40):
    chance = random.Random(seed)
    program = Program(tempfile.mkdtemp(dir=directory), chance.randint(2, 6))
    program.play_at_random(chance, steps)
    return program


def check_against_truth(program, result):
    waits, block = result.products[Waits], result.annotations["waits"]
    assert waits_of(result) == +program.waits
    assert (block["unmatched"], block["clock_violations"], result.warnings) == (0, 0, [])
    assert caused_by(cost_cells(result)).sum() == pytest.approx(block["seconds"])
    assert cost_cells(result)["critical"].sum() == pytest.approx(max(program.now) / 1000)
    assert waits.ideal_seconds == pytest.approx(max(program.ideal) / 1000)


@settings(max_examples=25)
@given(SEEDS)
def test_random_programs(tmp_path, seed):
    program = played(tmp_path, seed)
    check_against_truth(program, program.analyse())


@pytest.mark.slow
def test_a_run_of_many_chunks_and_windows(tmp_path):
    program = Program(tmp_path / "trace", 3)
    request = program.post(0)  # its envelope is known only when it has long been written out
    program.play_at_random(random.Random(1), 25_000)
    program.work(1, 500)
    first, second = program.send(1, 0, tag=9), program.send(1, 0, tag=9)
    program.receive(second)
    program.receive(first, "MPI_Wait", request=request)
    result = program.analyse()
    check_against_truth(program, result)
    for rank in program.ranks:
        rows = result.products[Waiting].of_rank(rank)
        true = sum(ticks for (who, _), ticks in program.waits.items() if who == rank)
        assert rows["seconds"].sum() == pytest.approx(true / 1000) and (np.diff(rows["start"]) >= 0).all()


def test_receives_match_in_the_order_of_posting(tmp_path):
    program = Program(tmp_path / "trace", 2)
    requests = program.post(0), program.post(0)
    program.work(1, 7)
    first = program.send(1, 0)
    program.work(1, 19)
    program.receive(program.send(1, 0), "MPI_Wait", request=requests[1])
    program.receive(first, "MPI_Wait", request=requests[0])
    assert waits_of(program.analyse()) == {(0, WaitKind.LATE_SENDER): 25}


def test_a_matched_probe_waits_and_takes_its_message(tmp_path):
    program = Program(tmp_path / "trace", 2)
    for ticks in (30, 10):
        program.work(1, ticks)
        sent = program.send(1, 0)
        program.call(0, "MPI_Mprobe", sent[3] + 1, late=[(Kind.PROBE, 1, WORLD, 0, 5)])
        program.call(0, "MPI_Mrecv", sent[3] + 2, late=[(Kind.MRECV, 5, 8)])
    result = program.analyse()
    assert waits_of(result) == {(0, WaitKind.PROBE): 39} and not result.annotations["waits"]["unmatched"]


def test_a_probe_that_finds_nothing_is_no_wait(tmp_path):
    program = Program(tmp_path / "trace", 2)
    program.work(1, 30)
    program.call(0, "MPI_Iprobe", 5)
    program.message(1, 0)
    assert waits_of(program.analyse()) == {(0, WaitKind.LATE_SENDER): 25}


def test_a_delay_is_followed_down_a_chain(tmp_path):
    program = Program(tmp_path / "trace", 4)
    program.work(0, 100, "slow")
    for rank in range(3):
        program.message(rank, rank + 1)
    result = program.analyse()
    # Each receive passes on one tick of its own.
    assert costs_of(result) == {(0, "slow"): 300, (1, "MPI_Recv"): 2, (2, "MPI_Recv"): 1}
    cause = result.annotations["waits"]["causes"][0]
    assert (cause["path"][-1], cause["ranks"], cause["direct"]) == ("slow", [0], pytest.approx(0.1))
    assert cause["seconds"] == pytest.approx(0.3)
    assert result.products[Waiting].of_rank(3)[["start", "cause"]].tolist() == [(0.0, 2)]


def test_a_master_with_many_workers_is_charged_for_its_own_work(tmp_path):
    """Its intervals are long and overlap, so they are not summed anew."""
    program = Program(tmp_path / "trace", 41)
    for _ in range(3):
        for worker in range(1, 41):
            program.work(0, 9, "prepare")
            program.message(0, worker)
    result = program.analyse()
    check_against_truth(program, result)
    costs = costs_of(result)
    assert costs.keys() == {(0, "prepare"), (0, "MPI_Send")}
    assert costs[0, "prepare"] / costs.total() == pytest.approx(0.9, abs=0.005)


def test_a_result_with_waits_pickles(tmp_path):
    result = played(tmp_path, 1).analyse()
    assert pickle.loads(pickle.dumps(result)).annotations["waits"] == result.annotations["waits"]


def test_threads_wait_at_a_barrier_unless_they_run_tasks(tmp_path):
    trace = archives.Trace(1)
    threads = [trace.masters[0], *(trace.location(trace.processes[0]) for _ in range(2))]
    trace.group(archives.RANK_LOCATIONS, threads, archives.OPENMP)
    team = trace.comm(range(3), paradigm=archives.OPENMP)
    barrier = trace.region("!$omp barrier", archives.OPENMP, role=15)
    trace.enter(threads[0], "main")
    trace.add(threads[0], "ThreadFork", archives.OPENMP, 3)
    for thread, work in zip(threads, (10, 50, 20), strict=True):
        trace.add(thread, "ThreadTeamBegin", team)
        trace.call(thread, "loop", lasts=work)
        trace.enter(thread, barrier)
        if work == 20:
            trace.add(thread, "ThreadTaskSwitch", team, 0, 1)
            trace.call(thread, "task", lasts=12)
            trace.add(thread, "ThreadTaskSwitch", team, 2, 0)
        trace.leave(thread, barrier, 51 - trace.now[thread])
        trace.add(thread, "ThreadTeamEnd", team)
    trace.add(threads[0], "ThreadJoin", archives.OPENMP)
    trace.leave(threads[0], "main", 4)
    result = analyze(trace.write(tmp_path))
    waits = result.products[Waits]
    assert waits.cells[["location", "whole"]].tolist() == [(0, 40), (1, 4), (2, 4), (2, 18)]
    assert result.annotations["waits"]["kinds"] == {"omp_ebarrier_wait": 58, "omp_idle_threads": 8}
    assert (
        costs_of(result) == {(0, "loop"): 58_000, (0, "main"): 8_000}
        and cost_cells(result)["critical"].sum() == 55
    )


def test_several_threads_of_a_rank_send_in_the_order_of_time(tmp_path):
    trace = archives.Trace(2)
    (receiver, master), helper = trace.masters, trace.location(trace.processes[1])
    send = ("MpiSend", 0, trace.world, 0, 8)
    for thread, time in ((helper, 10), (master, 30), (helper, 70)):
        trace.call(thread, "MPI_Send", send, after=time - trace.now[thread])
        trace.enter(receiver, "MPI_Recv")
        trace.add(receiver, "MpiRecv", 1, trace.world, 0, 8, after=time + 1 - trace.now[receiver])
        trace.leave(receiver, "MPI_Recv")
    result = analyze(trace.write(tmp_path))
    assert result.products[Waiting].of_rank(0)["seconds"].tolist() == [10, 19, 39]
    assert result.annotations["waits"]["clock_violations"] == 0


def test_without_communication_there_are_no_waits(tmp_path):
    program = Program(tmp_path / "trace", 2)
    program.work(0, 5)
    result = program.analyse()
    assert result.annotations["waits"] is None and "Waits" not in result.headlines


def test_a_small_clock_violation_is_counted_and_clamped(tmp_path):
    program = Program(tmp_path / "trace", 2)
    program.work(1, 30)
    program.message(1, 0)
    result = program.analyse(clock=lambda rank, time: time + 3 * TICK * rank)
    assert waits_of(result) == {(0, WaitKind.LATE_SENDER): 31}
    assert (result.annotations["waits"]["clock_violations"], result.warnings) == (1, [])


@pytest.mark.parametrize("members", [[(0, 1, 2, 3)], [(0, 1), (2, 3), (1, 2)]], ids=["world", "overlapping"])
@pytest.mark.parametrize(("offset", "drift"), [(5000, 0), (20, 0), (5000, 2e-3)])
def test_clocks_that_are_apart_are_aligned(tmp_path, members, offset, drift):
    program = Program(tmp_path / "trace", 4)
    for step in range(30):
        program.work(step % 4, 200)
        program.message(step % 4, (step + 1) % 4)
        for group in members:
            program.collective("Allreduce", group)
    result = program.analyse(clock=lambda rank, time: int(time * (1 + drift * rank)) + offset * TICK * rank)
    found = waits_of(result)
    assert all(found[key] == pytest.approx(ticks, rel=0.01, abs=1) for key, ticks in program.waits.items())
    assert "clocks of the ranks are up to" in result.warnings[0]
    assert result.run.duration == pytest.approx(max(program.now) / 1000, rel=0.01)


def test_a_host_whose_clock_is_slightly_ahead_is_corrected_from_the_messages(tmp_path):
    """50 ticks would hide that rank 1 sets the pace."""
    program = Program(tmp_path / "trace", 4, ranks_per_node=2)
    for step in range(50):
        for rank in program.ranks:
            program.work(rank, 130 if rank == 1 and step else 100)
        sent = [program.send(rank, (rank + side) % 4) for rank in program.ranks for side in (1, 3)]
        for message in sent:
            program.receive(message)
    result = program.analyse(clock=lambda rank, time: time // 1000 + 50_000 * (rank >= 2))
    block = result.annotations["waits"]
    assert block["clock_correction"] == pytest.approx(50e-6, abs=4e-6) and not block["clock_violations"]
    assert block["seconds"] == pytest.approx(
        program.waits.total() * 1e-6, rel=0.1
    )  # a transfer's time is unknown
    assert (block["causes"][0]["ranks"], result.warnings) == ([1], [])


def slow_steps(directory, slow, apart=0):
    """Rank 2 works for `slow(step)` ticks, and the others for 100."""
    program = Program(directory, 4)
    for step in range(40):
        for rank in range(4):
            program.work(rank, slow(step) if rank == 2 else 100)
        program.collective("Barrier")
    return program.write(clock=lambda rank, time: time + apart * TICK * rank)


def test_iterations_are_dated_on_the_aligned_clock(tmp_path):
    together, apart = (
        analyze(slow_steps(tmp_path / str(apart), lambda step: 100 + 100 * (10 <= step < 16), apart), jobs=1)
        for apart in (0, 5000)
    )
    for key in ("start", "worst", "seconds", "waiting"):
        assert apart.annotations["iterations"][key] == pytest.approx(together.annotations["iterations"][key])
    assert apart.products[Timeline].shares[0] == pytest.approx(
        together.products[Timeline].shares[0], abs=1e-3
    )


def test_a_span_is_refused_on_clocks_that_are_apart(tmp_path):
    with pytest.raises(UsageError, match="are up to 600 ms apart, so the span"):
        analyze(slow_steps(tmp_path, lambda step: 100, apart=200), jobs=1, focus="1:3")


def test_an_episode_is_not_charged_with_a_standing_delay(tmp_path):
    result = analyze(slow_steps(tmp_path, lambda step: 110 + 100 * (20 <= step < 24)), jobs=1)
    (episode,) = (finding for finding in result.findings if finding["kind"] == "slow-iterations")
    assert episode["seconds"] == pytest.approx(0.4, rel=0.01)


def test_clocks_that_nothing_aligns_invent_no_wait(tmp_path):
    program = Program(tmp_path / "trace", 2)
    for _ in range(10):
        program.message(1, 0)
    result = program.analyse(clock=lambda rank, time: time + 5000 * TICK * rank)
    assert not waits_of(result) and result.annotations["waits"]["analysed"] == 0.5
    assert "50%" in result.headlines["Coverage"]
    assert "cannot be aligned" in result.warnings[0]


def test_a_send_that_was_not_recorded_does_not_turn_later_receives_into_waits(tmp_path):
    program = Program(tmp_path / "trace", 2)
    for _ in range(5):
        program.work(0, 11)
        program.work(1, 10)
        program.message(1, 0)
    first = next(event for event in program.events[1] if event[1] == Kind.SEND)
    result = program.analyse(keeps=lambda rank, event: event is not first)
    assert not waits_of(result) and result.annotations["waits"]["unmatched"] == 5
    assert result.annotations["efficiency"]["transfer"] is None


@settings(max_examples=25)
@given(SEEDS, st.sampled_from(["muted", "cut", "paused"]))
@pytest.mark.slow
def test_a_rank_that_lacks_a_part_of_its_events_invents_no_wait(tmp_path, seed, fault):
    program, chance = played(tmp_path, seed), random.Random(seed)
    program.collective("Barrier")
    events = program.events[0]
    calls = [place for place, event in enumerate(events) if event[1] == Kind.ENTER and place]
    start, stop = sorted(chance.sample(calls, 2))
    start, stop = 1 if fault == "muted" else start, stop if fault == "paused" else None
    pause = [(events[start][0], Kind.MEASUREMENT_ON_OFF, 2)] * (fault != "cut")
    pause += [(events[stop][0], Kind.MEASUREMENT_ON_OFF, 1)] if stop else []
    events[start:stop] = pause
    result = program.analyse()
    for rank in program.ranks:  # a Sendrecv that lacks its sender has still waited for its receiver
        found, true = (sum(own[rank, kind] for kind in WaitKind) for own in (waits_of(result), program.waits))
        assert found <= true
    assert 0 <= result.annotations["waits"]["analysed"] < 1


@settings(max_examples=25)
@given(SEEDS)
@pytest.mark.slow
def test_no_loss_of_records_or_error_of_clocks_hangs_or_makes_a_wait_outlast_its_calls(tmp_path, seed):
    program, chance = played(tmp_path, seed), random.Random(seed)
    offsets = [chance.choice((0, 3, 500)) * TICK for _ in program.ranks]
    result = program.analyse(
        clock=lambda rank, time: time + offsets[rank],
        keeps=lambda rank, event: event[1] in (Kind.ENTER, Kind.LEAVE) or chance.random() < 0.9,
    )
    waits, time = result.products[Waits], result.run.profile.by_rank("time")
    np.subtract.at(time, (waits.cells["location"], waits.cells["path"]), waits.cells["whole"])
    assert time.min() > -1e-9 and caused_by(cost_cells(result)).sum() == pytest.approx(waits.seconds)
