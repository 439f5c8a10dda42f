"""Every kind of wait, with a fixed cause, one that moves from step to step, and none."""

import subprocess

import numpy as np
import pytest
from lxml import html
from perfetto.protos.perfetto.trace import perfetto_trace_pb2
from support import need_tool, scenes
from support.archives import OPENMP
from support.chaos import check_replay
from support.cube_files import cube_dump
from support.cube_outputs import read_cells
from support.meetings import CAUSES, DELAY, PLANTED_SECONDS, Play, costs_in, critical_in, savings, waits_in
from support.scenes import MPI_SCENES, THREAD_SCENES, ThreadPlay

from scorep_sigclust import analyze, load
from scorep_sigclust.analyses.waits.section import MOST_KINDS
from scorep_sigclust.model.blame import Blame
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.wait_sums import Waits
from scorep_sigclust.model.waiting import WaitKind

PLAYS = {
    "mpi": lambda cause: Play(cause=cause).perform(*MPI_SCENES),
    "threads": lambda cause: ThreadPlay(cause=cause).perform(*THREAD_SCENES),
    "progress": scenes.progress_thread,
    "gpu": scenes.late_kernel,
}
WRITERS = "tables,report,profile,clusters,perfetto"
SMALL = 0.03 * PLANTED_SECONDS


@pytest.fixture(scope="module", params=CAUSES)
def cause(request):
    return request.param


@pytest.fixture(scope="module")
def results(cause, tmp_path_factory):
    return {name: play(cause).analyse(tmp_path_factory.mktemp(name)) for name, play in PLAYS.items()}


def notable(seconds):
    return {key: own for key, own in seconds.items() if own > SMALL}


def planted(cause, **times):
    """Seconds from multiples of the planted time."""
    expected = {name: own * PLANTED_SECONDS for name, own in times.items() if cause != "none"}
    return pytest.approx(expected, rel=0.01, abs=2 * SMALL * ("SLEEP" in times))


@pytest.mark.parametrize("scene", MPI_SCENES | THREAD_SCENES, ids=lambda scene: scene.__name__)
def test_the_waits_are_as_planted_and_charged_to_their_cause(results, cause, scene):
    result, waiters = (
        results["mpi" if scene in MPI_SCENES else "threads"],
        (MPI_SCENES | THREAD_SCENES)[scene],
    )
    name, all_waiters = scene.__name__, sum(waiters.values())
    assert notable(waits_in(result, name)) == planted(cause, **waiters)
    assert notable(costs_in(result, name)) == planted(cause, planted=all_waiters)
    assert notable(critical_in(result, name)) == planted(cause, planted=all_waiters / 3)


def test_everything_is_followed_and_no_wait_is_taken_for_transfer(results, cause):
    for result in results.values():
        waits = result.annotations["waits"]
        assert (waits["analysed"], waits["clock_violations"], result.warnings) == (1, 0, [])
    for name in ("mpi", "progress", "gpu") if cause != "none" else ():
        waits = results[name].products[Waits]
        assert waits.ideal_seconds == pytest.approx(waits.predictor.window, rel=0.005)


def test_a_sleeping_master_passes_the_blame_through_its_progress_thread(results, cause):
    result = results["progress"]
    assert notable(waits_in(result)) == planted(cause, PROGRESS_THREAD=3, LATE_SENDER=3)
    assert notable(costs_in(result)) == planted(cause, planted=6)


def test_a_progress_thread_that_spins_until_the_next_receive_hides_no_saving(tmp_path):
    found = savings(
        scenes.progress_thread().finish(tmp_path),
        solve=lambda paths: Scaled(paths("solve"), 0),
        planted=lambda paths: Scaled(paths("planted"), 0),
        spin=lambda paths: Scaled(paths("spin"), 0),
    )
    expected = {"solve": PLANTED_SECONDS, "planted": PLANTED_SECONDS, "spin": 0}
    assert found == pytest.approx(expected, abs=SMALL)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mpi", "progress", "gpu"])
def test_blocks_of_ranks_change_nothing(tmp_path, name):
    check_replay(PLAYS[name]("moving").finish(tmp_path))


@pytest.mark.parametrize("name", PLAYS)
def test_windows_of_time_change_nothing(results, cause, tmp_path, name):
    """Windows have their widths in ticks, so with other ticks they end elsewhere."""
    play = PLAYS[name](cause)
    play.resolution *= 3
    play.events = {one: [(3 * time, *rest) for time, *rest in events] for one, events in play.events.items()}
    play.now = {one: 3 * time for one, time in play.now.items()}
    finer = play.analyse(tmp_path)
    for seconds in (waits_in, costs_in, critical_in):
        assert seconds(finer) == pytest.approx(seconds(results[name]), abs=1e-8)


def in_a_task(play, rank, body):
    """The second thread runs a task in the closing barrier, which the master reaches only later."""
    threads, team, barrier = play.teams[rank], play.team_ids[rank], play.construct("implicit barrier")
    with play.parallel(rank, has_barrier=False):
        play.call(rank, "make_tasks", lasts=DELAY // 2)
        with play.inside(threads, barrier):
            play.add(threads[1], "ThreadTaskSwitch", team, 0, 1)
            with play.inside(threads[1:2], play.construct("task")):
                body(threads[1])
            play.add(threads[1], "ThreadTaskComplete", team, 0, 1)
            play.add(threads[1], "ThreadTaskSwitch", team, 1, 0)
            end = max(play.now[thread] for thread in threads) + 1
            for thread in threads:
                play.skip_to(thread, end)


def test_mpi_in_a_task(tmp_path):
    play = ThreadPlay(2)

    def send_late(thread):
        play.plant(thread)
        play.send(thread, 1)

    in_a_task(play, 0, send_late)
    in_a_task(play, 1, lambda thread: play.receive(thread, 0, DELAY))
    result = play.analyse(tmp_path)
    waits = result.annotations["waits"]
    assert waits["kinds"]["mpi_latesender"] == pytest.approx(DELAY / 1e6, rel=0.01)
    assert (waits["analysed"], waits["clock_violations"]) == (1, 0)


def test_a_lock_in_a_task_does_not_turn_the_barriers_wait_into_its_own(tmp_path):
    play = ThreadPlay()
    taking, giving = (play.named(f"omp_{verb}_lock", "openmp") for verb in ("set", "unset"))

    def hold(thread):
        play.until(thread, taking, late=[("ThreadAcquireLock", OPENMP, 1, 1)])
        play.until(thread, giving, early=[("ThreadReleaseLock", OPENMP, 1, 1)])

    in_a_task(play, 0, hold)
    expected = {"IMPLICIT_THREAD_BARRIER": 3 * DELAY / 2e6}
    assert notable(waits_in(play.analyse(tmp_path))) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("name", "right_answers", "causes"),
    [
        (
            "onesided-8",
            {"FENCE": 6.72, "LATE_POST": 0.61, "EARLY_WAIT": 0.96, "WINDOW_LOCK": 2.77},
            ["assemble", "update_table", "unpack", "pack"],
        ),
        (
            "meetings-8",
            {"NEIGHBOURS": 1.92, "FILE_COLLECTIVE": 5.04, "COMMUNICATOR": 3.77, "HELD_BACK": 1.08},
            ["fluxes", "compress", "partition", "summarise"],
        ),
        ("locks-2x4", {"IDLE_WORKER": 2.18}, ["tally", "bookkeeping", "enqueue"]),
    ],
)
def test_real_runs_have_their_right_answers(trace, name, right_answers, causes):
    result = analyze(trace(name), jobs=1, disable=["iterations"])
    waits, costs = waits_in(result), costs_in(result)
    assert {kind: waits[kind] for kind in right_answers} == pytest.approx(right_answers, rel=0.02)
    assert [region for region, _ in costs.most_common(len(causes))] == causes
    assert sum(costs[region] for region in causes) > 0.98 * waits.total()
    assert result.annotations["efficiency"]["without_startup"]["transfer"] > 0.95


def test_a_queue_for_a_lock_is_a_matter_of_threads_and_not_of_ranks(trace):
    causes = analyze(trace("locks-2x4"), jobs=1, disable=["iterations"]).products[Blame].causes
    assert all(cause.is_among_threads for cause in causes[:3])


# The outputs


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    found = []
    for name, make in PLAYS.items():
        play, directory = make("fixed"), tmp_path_factory.mktemp(name)
        found.append(
            play.analyse(directory, output=directory / "out", write=WRITERS, keep=f"0-{play.ranks[-1]}")
        )
    return found


def kinds_of(result):
    return {kind: own for kind, own in result.products[Waits].kinds.items() if own > SMALL}


def test_the_scenes_have_every_kind(written):
    assert {kind for result in written for kind in kinds_of(result)} == set(WaitKind)


def test_every_kind_is_in_the_tables_and_the_largest_in_the_report(written):
    for result in written:
        columns = load(result.output).tables["waits"].columns
        text = html.parse(result.output / "report.html").getroot().get_element_by_id("waits").text_content()
        for kind, seconds in kinds_of(result).items():
            assert columns["seconds"][columns["kind"] == kind.metric].sum() == pytest.approx(seconds)
        for kind in list(kinds_of(result))[:MOST_KINDS]:
            assert kind.label in text


@pytest.mark.parametrize("file", ["profile.cubex", "clusters.cubex"])
def test_every_kind_is_in_both_cube_files_and_within_its_parent(written, file):
    for result in written:
        cells = read_cells(result.output / file)
        for kind, seconds in kinds_of(result).items():
            rows = cells.values[kind.cube_metric]
            assert np.sum(list(rows.values())) == pytest.approx(seconds)
            for path, row in rows.items() if kind.parent else ():
                assert (row <= cells.row(kind.parent, path) + 1e-9).all(), (kind, path)


def test_every_kind_is_a_slice_in_perfetto(written):
    for result in written:
        packets = perfetto_trace_pb2.Trace.FromString(
            (result.output / "timeline.pftrace").read_bytes()
        ).packet
        names = {one.iid: one.name for one in packets[0].interned_data.event_names}
        shown = {names.get(packet.track_event.name_iid) for packet in packets}
        # A polling loop is one slice, with the sleeps in it.
        assert {kind.label for kind in kinds_of(result) if kind != WaitKind.SLEEP} <= shown


def test_every_kind_is_there_after_remapping(written, tmp_path):
    for number, result in enumerate(written):
        remapped, kinds = tmp_path / f"{number}.cubex", kinds_of(result)
        command = [need_tool("cube_remap2"), "-d", "-s", "-o", remapped, result.output / "profile.cubex"]
        subprocess.run(command, check=True, capture_output=True)
        dumped = cube_dump(remapped, [kind.cube_metric for kind in kinds])
        assert {kind: dumped[kind.cube_metric].sum() for kind in kinds} == pytest.approx(kinds, rel=1e-4)


def test_a_transfer_that_goes_on_long_after_its_receiver_returns_has_not_stalled(tmp_path):
    play = Play(2)
    play.until(1, "MPI_Irecv", early=[("MpiIrecvRequest", 1)])
    play.plant()
    play.until(0, "MPI_Send", 3 * DELAY // 2, [("MpiSend", 1, play.world, 0, 8)])
    play.until(1, "MPI_Wait", play.now[0], late=[("MpiIrecv", 0, play.world, 0, 8, 1)])
    result = play.analyse(tmp_path)
    assert notable(waits_in(result)) == {}
    assert result.annotations["breakdown"]["transfer"] == pytest.approx(DELAY / 1e6, rel=0.01)
