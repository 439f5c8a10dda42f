"""Which loop is the time step, and where its iterations begin."""

from collections import defaultdict

import numpy as np
import otf2
import pytest
from support import EXAMPLE, cli
from support.iterations import MS, OFF, SUM, SWAP, WORK, dated, loop, program

from scorep_sigclust import analyze
from scorep_sigclust.errors import UsageError

TICK = ("", 1000)  # a real function has a little time of its own between its calls
HALO = [("MPI_Irecv", 1000)] * 3 + [("MPI_Isend", 1000)] * 3 + [("MPI_Waitall", MS)]


def iterations(directory, calls_of, **options):
    return analyze(program(directory, calls_of, ranks=2), jobs=1, **options).summary()["iterations"]


def test_runge_kutta_stages_are_an_inner_loop(tmp_path):
    def step(rank, i):
        is_slow = 10 <= i < 20
        own = 25 * MS * (1 + (is_slow and rank == 2))
        stage = [("rhs", own), ("MPI_Sendrecv", 25 * MS * (1 + is_slow) - own + MS)]
        return [SUM, *stage * 4, ("update", 5 * MS)]

    result = analyze(program(tmp_path, loop(30, step)), jobs=1)
    found, (finding,) = result.summary()["iterations"], dated(result)
    assert (found["count"], found["inner"]) == (30, {"count": 4, "path": ["main", "rhs"]})
    assert (finding["ranks"], finding["first"], finding["last"], finding["factor"]) == ([2], 10, 19, 2)


# What one round of the outer loop calls, how many there are, and the steps and inner iterations that makes
NESTS = {
    "two stages": ([SUM, *[SWAP, WORK] * 2], 12, 12, None),
    "nine stages": ([*[SWAP, WORK] * 9, SUM], 12, 12, 9),
    "more stages than steps": ([*[SWAP, WORK] * 8, SUM], 4, 32, None),
    "a report every 5 steps": ([*[SWAP, WORK] * 5, SUM], 12, 60, None),
    "a report every 12 steps": ([*[SWAP, WORK] * 12, SUM], 12, 144, None),
    "12 stages, and then work without MPI": ([*[SWAP, WORK] * 12, ("move", MS)], 14, 14, 12),
    "the same with checksums": ([*[*[SWAP, WORK] * 5, SUM] * 2, *[SWAP, WORK] * 2, ("move", MS)], 14, 14, 12),
    "file output every 4 steps": ([*[SWAP, WORK] * 4, ("MPI_File_write_all", MS)], 12, 48, None),
    "a long dump before each 10 steps": ([("dump", 90 * MS), *[SWAP, WORK] * 10], 4, 40, None),
    "two reports": ([*[*[SWAP, WORK] * 10, SUM] * 2, ("MPI_Gather", MS)], 6, 120, None),
    "steps split over calls": ([SUM, TICK, ("advance", [*[WORK, SWAP] * 10, SUM])], 6, 60, None),
    "rows of a pipeline": ([*[("", MS), ("MPI_Recv", MS)] * 49, ("MPI_Send", MS)], 11, 11, 49),
    "a solver after its assembly": ([("assemble", 30 * MS), ("solve", [WORK, SUM] * 10)], 6, 6, 10),
    "a solver that does the work itself": ([TICK, ("solve", [("", MS), SUM] * 25)], 6, 6, 25),
    "puts between two fences": (
        [("MPI_Win_fence", MS), *[("", MS), ("MPI_Put", 1000)] * 15, ("MPI_Win_fence", MS)],
        *(11, 11, None),
    ),
    "an exchange in three directions": ([("", 20 * MS), *[("", MS), SWAP, SWAP] * 3], 20, 20, None),
}


@pytest.mark.parametrize("nest", NESTS)
def test_the_time_step_is_the_loop(tmp_path, nest):
    calls, rounds, steps, inner = NESTS[nest]
    found = iterations(tmp_path, loop(rounds, lambda rank, i: calls))
    assert found["count"] == steps
    assert inner is None or found["inner"]["count"] == inner


@pytest.mark.parametrize(("extra", "is_offered"), [(("move", MS), True), (SUM, False)])
def test_an_outer_loop_that_is_no_report_is_offered_as_the_step(tmp_path, extra, is_offered):
    anchor = program(tmp_path, loop(12, lambda rank, i: [*[SWAP, WORK] * 10, extra]))
    result = analyze(anchor, jobs=1)
    assert result.annotations["iterations"]["count"] == 120
    assert ("--loop move" in result.headlines["Iterations"]) == is_offered
    if is_offered:
        assert analyze(anchor, jobs=1, loop="move").annotations["iterations"]["count"] == 12


def test_a_refinement_that_also_comes_before_the_loop_is_no_step(tmp_path):
    refine = ("refine", [("", MS), *[SWAP] * 10])

    def step(i):  # the first mesh is tiny
        return [SWAP, ("work", 8 * MS if i >= 5 else MS // 10), *[refine, SUM] * (i % 5 == 4)]

    found = iterations(tmp_path, lambda rank: [refine, *(call for i in range(50) for call in step(i))])
    assert found["count"] == 50


@pytest.mark.parametrize(("steps", "phase"), [(43, 3), (40, 0), (41, 0)])
def test_what_divides_the_steps_unevenly_is_an_extra(tmp_path, steps, phase):
    found = iterations(tmp_path, loop(steps, lambda rank, i: [WORK, SWAP, *[SUM] * (i % 4 == phase)]))
    assert found["count"] == steps


@pytest.mark.parametrize("first_reports", [0, 1])
@pytest.mark.parametrize("steps", [40, 43, 100])
def test_a_report_that_also_ends_the_run_is_no_step(tmp_path, steps, first_reports):
    """CloverLeaf reports after every tenth step, and once more after the last."""
    report = ("report", [("", MS), SUM])
    calls = [report] * first_reports
    for step in range(1, steps + 1):
        calls += [("advance", [WORK, SWAP]), TICK]
        calls += [report] * (step % 10 == 0)
    assert iterations(tmp_path, lambda rank: [*calls, TICK, report])["count"] == steps


def test_a_solver_of_varying_length_is_no_step(tmp_path):
    steps = loop(12, lambda rank, i: [TICK, ("step", [("assemble", MS), *[WORK, SUM] * (7 + i * i % 5)])])
    found = iterations(tmp_path, steps)
    assert (found["count"], found["path"], found["inner"]) == (12, ["main", "step"], None)


def test_a_call_in_bursts_does_not_cut_the_loop(tmp_path):
    """The checksums are exactly twice as many as the steps."""

    def step(rank, i):
        checks = [("checksum", [SUM]), TICK] * 8 * (i % 4 == 0)
        return [("exchange", [SWAP, *[TICK, SWAP] * (i // 7)]), WORK, *checks]

    found = iterations(tmp_path, loop(40, step))
    assert found["count"] == 40 and min(found["seconds"]) > 0.008


def test_long_waits_do_not_hide_the_steps(tmp_path):
    """As in molecular dynamics on a busy machine, which builds its neighbour lists every 20 steps."""

    def step(rank, i):
        exchange = ("borders", [SWAP, WORK]) if i % 20 == 19 else ("communicate", [SWAP])
        return [
            ("integrate", MS),
            exchange,
            WORK,
            ("reverse", [("MPI_Sendrecv", 900 * MS if i % 7 == 3 else MS)]),
        ]

    assert iterations(tmp_path, loop(100, step))["count"] == 100


def test_the_first_residual_of_a_solver_is_no_iteration(tmp_path):
    product, dot = ("product", [SWAP, WORK]), ("dot", [SUM])
    calls = [dot, product, dot, *[product, dot, TICK, dot] * 21]
    found = iterations(tmp_path, lambda rank: calls)
    assert found["seconds"] == pytest.approx([0.0105] * 21, rel=1e-3)


def test_loops_in_a_row_are_told_apart(tmp_path):
    calls = [*[("relax", 8 * MS), SUM] * 20, *[("advance", 9 * MS), SUM] * 25, *[("sample", 9 * MS), SUM] * 8]
    found = iterations(tmp_path, lambda rank: calls)
    assert found["start"] == pytest.approx(0.181) and found["seconds"] == pytest.approx([0.01] * 25)
    assert [(other["count"], other["start"]) for other in found["others"]] == [(20, 0.001), (8, 0.431)]


def test_what_lies_between_two_solves_is_in_no_iteration(tmp_path):
    solve = ("solve", [WORK, SUM] * 20)
    result = analyze(program(tmp_path, lambda rank: [solve, ("check", 100 * MS), solve]), jobs=1)
    found = result.summary()["iterations"]
    assert found["seconds"] == pytest.approx([0.009] * 40) and not dated(result)


def test_the_setup_after_a_warm_up_is_in_no_iteration(tmp_path):
    reset = ("reset", 30 * MS)
    found = iterations(tmp_path, lambda rank: [reset, WORK, SUM, reset, *[WORK, SUM] * 10])
    assert found["seconds"] == pytest.approx([0.009] * 11)


@pytest.mark.parametrize("stretches", [1, 2])
def test_only_some_steps_are_recorded(tmp_path, stretches):
    calls = [*[(OFF, 900 * MS), *[WORK, SWAP, SUM] * 10] * stretches, (OFF, 900 * MS)]
    found = iterations(tmp_path, lambda rank: calls)
    assert found["start"] == pytest.approx(0.901)
    assert found["seconds"] == pytest.approx([0.0095] * 10 * stretches)


@pytest.mark.parametrize("head", [0, 3, 8])
def test_a_step_functions_own_time_stays_in_its_step(tmp_path, head):
    """The log has one sum for the end of one call and the beginning of the next."""
    step = [TICK, ("step", [("", head * MS + 1000), SUM, ("", (8 - head) * MS + 1000)])]
    found = iterations(tmp_path, loop(20, lambda rank, i: step))
    assert found["seconds"] == pytest.approx([0.009] * 20, rel=2e-3)


def test_a_step_of_many_calls_keeps_every_iteration(tmp_path):
    """Only every fourth MPI_Irecv is marked at the end, and a step has three."""
    work = np.full(700, 8 * MS)
    work[650] *= 3
    found = iterations(tmp_path, loop(700, lambda rank, i: [*HALO, ("work", work[i])]))
    assert found["seconds"] == pytest.approx((work + MS + 6000) / 1e9)


def test_a_pipeline_is_cut_at_the_same_place_on_both_sides(tmp_path):
    """The call that closes a step on one rank comes in each row on the other, too often to be marked."""

    def step(rank, i):
        in_row, closing = ("MPI_Send", "MPI_Recv") if rank == 0 else ("MPI_Recv", "MPI_Send")
        return [*[(in_row, MS), ("", MS * (1 + (i == 5)))] * 199, (closing, MS)]

    found = iterations(tmp_path, loop(11, step))
    assert found["seconds"] == pytest.approx([0.399] * 5 + [0.598] + [0.399] * 5, abs=0.003)


def test_a_residual_before_each_solve_is_no_step(tmp_path):
    residual = ("residual", [SWAP, WORK])
    step = [*[("lower", MS), SWAP] * 12, residual]
    calls = [("solve", [residual, *step]), SUM, ("solve", [residual, *step * 6])]
    found = iterations(tmp_path, lambda rank: calls)
    assert (found["count"], found["inner"]["count"]) == (7, 12)


def test_exchanges_that_set_a_solver_up_are_no_iterations(tmp_path):
    """Only MPI calls are recorded. Counted in, they would make all iterations a slow stretch."""
    calls = [SUM, *[SWAP, TICK] * 3, SWAP, ("", 8 * MS), SUM, *[SWAP, ("", 8 * MS), SUM, TICK, SUM] * 30]
    result = analyze(program(tmp_path, lambda rank: calls), jobs=1)
    assert result.summary()["iterations"]["count"] == 30 and not dated(result)


@pytest.mark.parametrize("head", [0, 2, 8])
def test_a_report_shows_on_which_side_of_the_calls_the_work_lies(tmp_path, head):
    step = [("", head * MS + 1000), SWAP, ("", (8 - head) * MS + 1000)]
    found = iterations(tmp_path, lambda rank: [("", 50 * MS), *[*step * 10, SUM] * 4])
    assert found["seconds"][:30] == pytest.approx(([0.0085] * 9 + [0.0095]) * 3, rel=0.01)


def test_a_bare_call_that_also_serves_other_ends_counts_no_loop(tmp_path):
    """The exchange of a solver's iterations also comes twice between two solves."""
    iteration = [SWAP, ("", MS), SUM, ("", MS), SUM]
    steps = loop(7, lambda rank, i: [SWAP, ("", MS), SWAP, ("", MS), *iteration * (20 + i * i % 5)])
    assert iterations(tmp_path, steps) is None


STAGES = loop(10, lambda rank, i: [SUM, *[("stage", [SWAP, WORK]), TICK] * 4])


def test_the_user_names_another_loop(tmp_path):
    found = iterations(tmp_path, STAGES, loop="stage")
    assert (found["count"], found["path"], found["ranks"]) == (40, ["main", "stage"], 2)
    assert found["seconds"][:4] == pytest.approx([0.0085] * 3 + [0.0095], rel=1e-3)


def test_the_user_names_a_short_loop_with_two_callers(tmp_path):
    calls = [("read", 900 * MS), ("first", [WORK, SUM] * 2), ("then", [WORK, SUM] * 3)]
    assert iterations(tmp_path / "a", lambda rank: calls) is None
    assert iterations(tmp_path / "b", lambda rank: calls, loop="work")["seconds"] == pytest.approx(
        [0.009] * 5
    )
    assert iterations(tmp_path / "c", lambda rank: calls, loop="then/work")["count"] == 3


def test_calls_that_cannot_be_told_apart_get_a_warning(tmp_path):
    result = analyze(
        program(tmp_path, loop(10, lambda rank, i: [WORK, TICK, WORK, SUM])), jobs=1, loop="work"
    )
    assert result.summary()["iterations"]["count"] == 10
    assert any("20 calls of work make 10 iterations" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("region", "cause"), [("stag", "nearest are: stage"), ("setup", "twice"), ("setup/work", "no call path")]
)
def test_a_region_that_is_no_loop_is_refused(tmp_path, region, cause):
    with pytest.raises(UsageError, match=f"--loop: .*{cause}"):
        iterations(tmp_path, STAGES, loop=region)


def test_a_profile_cannot_follow_a_named_loop(tmp_path):
    done = cli(EXAMPLE / "profile.cubex", "--loop", "timestep", "-o", tmp_path / "out")
    assert done.returncode == 0 and "--loop has no effect" in done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps", "inner", "first_call"),
    [
        ("pennant-32", 30, None, None),
        ("amg-18", 21, None, None),
        ("cloverleaf-20", 20, None, None),
        ("cloverleaf-1x2", 30, None, "__timestep_module_MOD_timestep"),
        ("prk-p2p-2", 11, 499, None),
        ("prk-transpose-8", 11, None, None),
        ("lulesh-8x2", 5, 11, "TimeIncrement(Domain&)"),
        ("hpcg-2", 100, None, None),
        ("npb-lu-W-16", 21, 31, None),
        ("npb-lu-256", 3, 30, None),
        ("casita-cloverleaf-oaccregions-cudafull", 25, None, None),
    ],
)
def test_real_applications_get_their_steps(trace, name, steps, inner, first_call):
    """The counts are those of the programs' inputs. The otf2 package gives the times."""
    result = analyze(trace(name), jobs=1, disable="waits")
    found = result.summary()["iterations"]
    assert (found["count"], found["ranks"], found["stride"]) == (steps, result.run.rank_count, 1)
    assert inner is None or found["inner"]["count"] == inner
    assert not dated(result)
    if first_call:
        starts, _ = read_steps(trace(name), first_call, steps)
        lengths = np.diff(starts).mean(axis=0)
        assert found["seconds"][:-1] == pytest.approx(lengths, abs=0.05 * lengths.mean())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps", "stages", "grows"), [("miniamr-8", 20, 8, True), ("miniamr-24", 24, 6, False)]
)
def test_the_findings_on_a_changing_mesh_are_true(trace, name, steps, stages, grows):
    """The mesh grows in the first run. In the second, its load only moves from rank to rank."""
    result = analyze(trace(name), jobs=1, disable="waits")
    found = result.summary()["iterations"]
    assert (found["count"], found["inner"]["count"]) == (steps, stages)
    starts, own_times = read_steps(trace(name), "comm", steps)
    lengths = np.diff(starts).mean(axis=0)
    assert found["seconds"][:-1] == pytest.approx(lengths, abs=0.05 * lengths.mean())
    assert bool(dated(result)) == grows
    for finding in dated(result):
        times = own_times[tuple(finding["path"][1:])][finding["ranks"]]
        if finding["kind"] == "growth":
            quarters = np.median(times.reshape(len(times), 4, -1), axis=2)
            assert (np.diff(quarters) > 0).all()
        else:
            slow = np.arange(finding["first"], finding["last"] + 1)
            factors = times[:, slow].mean(axis=1) / np.median(np.delete(times, slow, axis=1), axis=1)
            assert factors.min() > 1.15


def read_steps(directory, first_call, steps):
    """Return when each step begins, and each call path's own time in it, as [ranks, steps]."""
    entered, stacks, latest = defaultdict(list), defaultdict(list), {}
    pieces = defaultdict(list)
    with otf2.reader.open(str(directory / "traces.otf2")) as reader:
        for location, event in reader.events:
            if not isinstance(event, otf2.events.Enter | otf2.events.Leave):
                continue
            now, stack = event.time / reader.timer_resolution, stacks[location]
            if stack:
                pieces[tuple(stack), location].append((latest[location], now - latest[location]))
            latest[location] = now
            if isinstance(event, otf2.events.Leave):
                stack.pop()
                continue
            stack.append(event.region.name)
            if event.region.name == first_call:
                entered[location].append(now)
        masters = [location for location in reader.definitions.locations if location in entered]
    starts = np.array([entered[master][:: len(entered[master]) // steps] for master in masters])
    own_times = defaultdict(lambda: np.zeros(starts.shape))
    for (path, location), own in pieces.items():
        if location in entered:
            rank = masters.index(location)
            begins, seconds = np.transpose(own)
            numbers = starts[rank].searchsorted(begins, "right")
            own_times[path][rank] = np.bincount(numbers, seconds, steps + 1)[1:]
    return starts, own_times


def test_no_loop_is_better_than_a_wrong_one(trace):
    """Only MPI calls are recorded, and none comes equally often in every step."""
    assert analyze(trace("eztrace-lammps-8"), jobs=1, disable="waits").summary()["iterations"] is None


def test_hpcg_has_a_reference_solve_before_its_own(trace):
    found = analyze(trace("hpcg-2"), jobs=1, disable="waits").summary()["iterations"]
    (other,) = found["others"]
    assert found["path"][-1].startswith("CG(") and other["path"][-1].startswith("CG_ref(")
    assert other["count"] == 50
