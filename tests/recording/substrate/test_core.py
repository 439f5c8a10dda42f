"""The substrate without Score-P: substrate_driver.c plays events into it, over a mock transport."""

import json
import math
import random
import re
import subprocess
from types import SimpleNamespace

import pytest
from support import EXAMPLE, REPOSITORY, need_shared, need_tool

from scorep_sigclust import analyze
from scorep_sigclust.model.classes import ClassTable, members
from scorep_sigclust.model.definitions import POLLING_CALLS
from scorep_sigclust.model.events import Kind
from scorep_sigclust.plugin import Collector, hookimpl
from scorep_sigclust.readers.cube import CLASSES_FILE
from scorep_sigclust.readers.cube.substrate import load_classes
from scorep_sigclust.recording.substrate import build
from scorep_sigclust.testing import ArchiveBuilder, event_rows

SEND, ISEND, RECV, IRECV, PUT, GET, ATOMIC = range(7)  # Transfer in recorder.h
TRANSFERS = {Kind.SEND: SEND, Kind.ISEND: ISEND, Kind.RECV: RECV, Kind.IRECV: IRECV}
ONE_SIDED = {Kind.RMA_PUT: PUT, Kind.RMA_GET: GET, 48: ATOMIC}
TASK_SWITCH = 60

MAIN, LEFT, RIGHT, MPI_SEND, MPI_BARRIER, MPI_TEST = range(1, 7)
REGIONS = [
    f"region {number} {int(name.startswith('MPI_'))} 0 {name}"
    for number, name in enumerate(["main", "left", "right", "MPI_Send", "MPI_Barrier", "MPI_Test"], 1)
]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    program = tmp_path_factory.mktemp("driver") / "driver"
    sources = [path for path in build.sources() if path.name != "plugin.c"]
    subprocess.run(
        [
            *(need_tool("cc"), "-std=gnu11", "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-pthread"),
            *(
                "-fsanitize=address,undefined",
                "-fno-sanitize-recover=all",
                "-Wl,--wrap=calloc,--wrap=realloc,--wrap=pread",
            ),
            *(f"-I{build.CORE}", f"-I{build.source_directory()}", *sources),
            *(REPOSITORY / "tests/programs/substrate_driver.c", "-o", program),
        ],
        check=True,
    )
    return program


@pytest.fixture
def play(driver, tmp_path):
    """play(scripts): one list of lines per rank."""

    def run(scripts, preamble=REGIONS, directory=tmp_path):
        (tmp_path / CLASSES_FILE).unlink(missing_ok=True)
        lines = [f"ranks {len(scripts)}", *preamble]
        for rank, script in enumerate(scripts):
            lines += [f"thread {rank} 0", *script]
        done = subprocess.run(
            [driver, directory],
            input="\n".join(lines) + "\n",
            capture_output=True,
            text=True,
            env={"ASAN_OPTIONS": "detect_leaks=0"},  # threads are kept until the process ends
        )
        assert done.returncode == 0, done.stderr
        assert not list(tmp_path.rglob(".sigclust*"))
        rounds, allocations, allocated = zip(
            *(map(int, r.split()) for r in done.stdout.splitlines()), strict=True
        )
        found = load_classes(tmp_path, len(scripts))
        levels = {level: labels.tolist() for level, labels in found.levels.items()} if found else {}
        return SimpleNamespace(
            found=found,
            stderr=done.stderr,
            rounds=rounds[0],
            allocations=allocations,
            allocated=allocated,
            **levels,
        )

    return run


def call(region, *inside):
    return [f"enter {region}", *inside, f"leave {region}"]


def send(peer, channel=1, region=MPI_SEND, transfer=SEND):
    return call(region, f"transfer {transfer} {channel} {peer}")


BARRIER = call(MPI_BARRIER)


class Transcriber:
    """A collector that writes a trace down as the callbacks that Score-P made while recording it."""

    def __init__(self):
        self.scripts, self.preamble, self.handles, self.threads = {}, [], {}, {}

    @hookimpl
    def sigclust_collectors(self):
        yield Collector("transcript", "", list, self.add, list.__add__)

    def handle(self, key, definition):
        if key not in self.handles:
            self.handles[key] = len(self.handles) + 1
            self.preamble.append(definition.replace("#", str(self.handles[key]), 1))
        return self.handles[key]

    def region(self, rank, region):
        # As in Score-P, the handles of a region differ between processes.
        return self.handle(
            (rank % 3, region), f"region # {int(region.is_mpi)} {region.first_line} {region.name}"
        )

    def context(self, rank, regions):
        context = 0
        for region in (self.region(rank, region) for region in regions if region.role != "artificial"):
            context = self.handle((context, region), f"context # {region} {context}")
        return context

    def add(self, state, batch):
        rank, threads = batch.rank, self.threads.setdefault(batch.rank, {})
        script = self.scripts.setdefault(rank, [])
        script.append(f"thread {rank} {threads.setdefault(batch.location, len(threads))}")
        paths = {path: batch.regions_of(path) for path in set(batch.path.tolist())}
        for kind, field, path in zip(
            batch.kind.tolist(), batch.fields.tolist(), batch.path.tolist(), strict=True
        ):
            if kind in (Kind.ENTER, Kind.LEAVE) and paths[path]:
                script.append(f"{Kind(kind).name.lower()} {self.region(rank, paths[path][-1])}")
            elif kind == Kind.CONTEXT_ENTER:
                script.append(f"enter-context {self.context(rank, paths[path])}")
            elif kind == Kind.CONTEXT_LEAVE:
                script.append("leave-context")
            elif kind in TRANSFERS:
                script.append(f"transfer {TRANSFERS[kind]} {field[1]} {field[0]}")
            elif kind in ONE_SIDED:
                script.append(f"transfer {ONE_SIDED[kind]} {1000 + field[0]} {field[1]}")
            elif kind == TASK_SWITCH:
                script.append(f"task {field[0]} {field[1]} {field[2]}")


def replay(play, directory):
    transcriber = Transcriber()
    run = analyze(directory, plugins=[transcriber], collect="transcript", jobs=1).run
    return run, play([transcriber.scripts[rank] for rank in range(run.rank_count)], transcriber.preamble)


def test_example_has_corners_edges_and_interior(play):
    _, played = replay(play, EXAMPLE)
    sides = [(rank // 6 in (0, 5)) + (rank % 6 in (0, 5)) for rank in range(36)]
    assert played.sequence == played.pattern == ClassTable.of(sides).labels().tolist()


@pytest.mark.parametrize(
    "name", ["sweep3d-16", "npb-cg-S-16", "npb-mg-W-64", "lulesh-27", "tiny-master-worker-6"]
)
def test_classes_equal_the_independent_answers(play, trace, name):
    answers = json.loads(need_shared("traces/classes.json").read_text())[name]
    _, played = replay(play, trace(name))
    for level, labels in played.found.levels.items():
        assert [ranks.tolist() for ranks in members(labels)] == sorted(answers[level])


@pytest.mark.parametrize(
    "name",
    [
        *(
            "npb-bt-W-16-unwind",
            "lulesh-8x2",
            "heat-muted-16",
            "heat-filtered-16",
            "tiny-comms-8",
            "tiny-rma-4",
        ),
        *("tiny-intercomm-4", "tiny-polling-8", "tiny-omp-tasks-4x3", "tiny-pthreads-4", "tiny-recursion-4"),
        *("tiny-onoff-4", "tiny-sampling-4", "tiny-user-4"),
    ],
)
def test_classes_equal_those_of_the_trace(play, trace, name):
    run, played = replay(play, trace(name))
    assert played.sequence == run.classes["sequence"].tolist()
    expected = [-1 - r if r in played.found.unresolved else c for r, c in enumerate(run.classes["pattern"])]
    assert played.pattern == ClassTable.of(expected).labels().tolist()


@pytest.mark.parametrize("size", [1, 2, 3, 7, 8, 9, 100, 257])
def test_merge_takes_log_rounds_and_keeps_rank_order(play, size):
    kinds = random.Random(size).choices(range(1, 12), k=size)
    played = play([BARRIER * kind for kind in kinds])
    assert played.sequence == ClassTable.of(kinds).labels().tolist()
    assert played.found.calls.tolist() == kinds
    assert played.rounds == math.ceil(math.log2(size))


def test_order_callers_and_programs_count(play):
    left, right = call(LEFT, *BARRIER), call(RIGHT, *BARRIER)
    scripts = [left + right, right + left, left + left, call(MAIN) + left + right]
    programs = [
        "program /one/app",
        "program /one/app",
        "program app",
        "program /two/app",
        "program /one/other",
    ]
    played = play([[name, *script] for name, script in zip(programs, [*scripts, left + right], strict=True)])
    assert played.sequence == [0, 1, 2, 0, 3]


def test_polling_calls_are_those_of_the_trace_reader(play):
    names = [*sorted(POLLING_CALLS), "mpi_wait", "mpi_probe"]
    preamble = [
        *REGIONS,
        *(f"region {10 + i} 1 0 MPI_{name[4:].capitalize()}" for i, name in enumerate(names)),
    ]
    played = play([BARRIER + call(10 + i) for i in range(len(names))], preamble)
    assert played.found.calls.tolist() == [1] * len(POLLING_CALLS) + [2, 2]


def test_the_lists_of_polling_calls_are_equal():
    source = (build.source_directory() / "recorder.c").read_text()
    listed = re.search(r"polling_calls\[\] = \{(.*?)\}", source, re.DOTALL)[1]
    paragraphs = (REPOSITORY / "docs/rules.md").read_text().split("\n\n")
    (documented,) = [text[text.index("`MPI_Test`") :] for text in paragraphs if "`MPI_Improbe`" in text]
    for text in (listed, documented):
        assert set(re.findall(r"mpi_\w+", text.lower())) == POLLING_CALLS


@pytest.mark.parametrize("name", ["Parrived", *(f"Request_get_status_{n}" for n in ("all", "any", "some"))])
def test_how_often_a_rank_polls_is_timing(play, tmp_path, name):
    builder = ArchiveBuilder(tmp_path / "run", 8)
    for rank in range(8):
        regions = map(builder.region, [f"MPI_{name}"] * (3 + rank) + ["MPI_Barrier"])
        events = [(kind, region) for region in regions for kind in (Kind.ENTER, Kind.LEAVE)]
        builder.add_rank(rank, [event_rows((time, *event) for time, event in enumerate(events))])
    run, played = replay(play, builder.close())
    assert played.pattern == run.classes["pattern"].tolist() == run.classes["visits"].tolist() == [0] * 8
    assert played.found.calls.tolist() == [1] * 8


def test_polled_messages_count_without_order(play):
    one, two = (send(peer, region=MPI_TEST, transfer=IRECV) for peer in (1, 2))
    played = play([BARRIER + one + two + two, BARRIER + two + call(MPI_TEST) + one + two, BARRIER + one * 3])
    assert (played.sequence, played.pattern) == ([0, 0, 0], [0, 0, 1])


def test_partners_in_several_channels_are_never_alike(play):
    """Peer 0 of one communicator and peer 1 of another may or may not be the same rank."""
    across_threads = [*send(0, 1), "thread 5 1", *send(1, 2)]
    played = play(
        [send(0, 1) + send(1, 1), send(7, 2) + send(3, 2), send(0) * 2]
        + [send(0, 1) + send(1, 2)] * 2
        + [across_threads]
    )
    assert (played.sequence, played.pattern) == ([0, 0, 0, 0, 0, 1], [0, 0, 1, 2, 3, 4])
    assert played.found.unresolved == [3, 4, 5]


def test_device_copies_are_no_messages(play):
    played = play([send(0), send(0) + send(5, 9, LEFT, PUT)])
    assert played.pattern == [0, 0]


def test_workers_inherit_the_path_of_their_fork(play):
    def team(rank, caller, worker=1):
        work = [f"thread {rank} {worker}", "assign 0 7", "begin-team 3", *BARRIER, "end-team 3", *BARRIER]
        # The master has already forked again when the worker begins.
        nested = call(MAIN, "fork 8", "begin-team 4", *work, f"thread {rank} 0", "end-team 4", "join")
        return call(caller, "fork 7", "begin-team 3", *nested, "end-team 3", "join")

    played = play([team(0, LEFT), team(1, RIGHT), team(2, LEFT, worker=2), call(LEFT, *BARRIER) + BARRIER])
    assert played.sequence == [0, 1, 0, 0]


def test_tasks_keep_their_own_paths(play):
    interleaved = call(
        MAIN,
        *("task 3 0 1", f"enter {LEFT}", "task 3 1 1", f"enter {RIGHT}"),
        *("task 3 0 1", *BARRIER, f"leave {LEFT}", "task 3 1 1", *BARRIER, f"leave {RIGHT}"),
        *("task 3 0 0", *BARRIER),
    )
    plain = call(LEFT, *BARRIER) + call(RIGHT, *BARRIER)
    assert play([interleaved, plain + call(MAIN, *BARRIER), plain + BARRIER]).sequence == [0, 0, 1]


def test_contexts_give_the_paths_of_enter_and_leave(play):
    contexts = [f"context 1 {MAIN} 0", f"context 2 {LEFT} 1", f"context 3 {MPI_BARRIER} 2"]
    unwound = ["enter-context 2", "enter-context 3", "leave-context", "leave-context"]
    scripts = [unwound, call(MAIN, *call(LEFT, *BARRIER)), call(LEFT, *call(MAIN, *BARRIER))]
    assert play(scripts, REGIONS + contexts).sequence == [0, 0, 1]


def busy_script(steps):
    script = []
    for step in range(steps):
        task = [f"task 3 0 {step + 1}", *call(RIGHT, *BARRIER), "task 3 0 0"]
        team = [f"fork {step + 1}", "begin-team 3", *task, "end-team 3", "join"]
        script += call(LEFT, *send(step % 20), *team)
    return script


def test_memory_does_not_grow_with_events(play):
    short, long = play([busy_script(20)]), play([busy_script(20_000)])
    assert long.found.calls[0] == 40_000
    assert (long.allocations, long.allocated) == (short.allocations, short.allocated)


@pytest.mark.parametrize("victim", [0, 2, 3])
def test_any_failed_allocation_costs_one_rank_or_the_file_but_never_hangs(play, victim):
    scripts = [busy_script(20)] * 5
    outcomes = set()
    for allocation in range(1, play(scripts).allocations[victim] + 1):
        played = play(scripts, [*REGIONS, f"fail {victim} {allocation}"])
        outcomes.add(played.found is None)
        if played.found:
            assert played.found.faults == {"memory": [victim]}
            assert played.pattern == ClassTable.of(r == victim for r in range(5)).labels().tolist()
        else:
            assert played.stderr.count("\n") == 1
            assert "was not written: a rank ran out of memory" in played.stderr
    assert outcomes == {True, False}


def blamed(played):
    lines = played.stderr.splitlines()
    return {
        int(re.search(r"was not written: rank (\d+) has not loaded the substrate", line)[1]) for line in lines
    }


def without(absent):
    return [*REGIONS, *(f"absent {rank}" for rank in absent)]


@pytest.mark.parametrize("size", [2, 3, 6])
def test_any_ranks_may_lack_the_substrate(play, size):
    for mask in range(1, 2**size - 1):
        absent = {rank for rank in range(size) if mask >> rank & 1}
        played = play([BARRIER] * size, without(absent))
        assert played.found is None
        assert set() < blamed(played) <= absent


@pytest.mark.parametrize("absent", [[0], [1], [64], [99], range(32), range(32, 64), range(1, 100)])
def test_a_large_tree_names_a_rank_that_lacks_the_substrate(play, absent):
    played = play([BARRIER] * 100, without(absent))
    assert (played.found, min(blamed(played))) == (None, absent[0])
    assert played.stderr.count("\n") <= 7


@pytest.mark.parametrize("trouble", ["slow", "blind"])
@pytest.mark.parametrize("victim", [0, 2, 3, 4])
def test_a_late_rank_or_a_failed_look_loses_nothing(play, trouble, victim):
    played = play([BARRIER * (1 + rank % 3) for rank in range(5)], [*REGIONS, f"{trouble} {victim}"])
    assert (played.sequence, played.stderr) == ([0, 1, 2, 0, 1], "")


@pytest.mark.parametrize("victim", [0, 2, 3])
@pytest.mark.parametrize("exists", [False, True])
def test_a_rank_may_not_share_the_directory(play, tmp_path, victim, exists):
    if exists:
        (tmp_path / "local").mkdir()
    played = play([BARRIER + [f"directory {tmp_path}/local"] * (rank == victim) for rank in range(5)])
    assert not list(tmp_path.rglob(CLASSES_FILE))
    assert f"rank {victim} has not loaded the substrate, or cannot write there" in played.stderr


@pytest.mark.parametrize("victim", [0, 2, 3])
def test_files_that_vanish_after_the_signing_lose_nothing(play, victim):
    """The others have looked by the time that the slow rank deletes the files."""
    played = play([BARRIER] * 5, [*REGIONS, f"slow {victim}", f"sweep {victim} 2"])
    assert (played.sequence, played.stderr) == ([0] * 5, "")


@pytest.mark.parametrize("victim", [0, 2, 3])
def test_files_that_vanish_between_two_signings_cost_only_the_classes(play, victim):
    played = play([BARRIER] * 5, [*REGIONS, f"slow {victim}", f"sweep {victim} 1"])
    assert played.found is None and victim in blamed(played)


def test_a_failed_allocation_beside_an_absent_rank_never_hangs(play):
    scripts = [BARRIER] * 8
    for allocation in range(1, play(scripts).allocations[4] + 1):
        played = play(scripts, [*without([6]), f"fail 4 {allocation}"])
        assert (played.found, blamed(played)) == (None, {6})


@pytest.mark.parametrize("line", [f"enter {MAIN}", "fork 1"])
def test_nesting_without_end_is_a_fault(play, line):
    played = play([BARRIER, BARRIER + [line] * 30_000, BARRIER])
    assert (played.found.faults, played.sequence) == ({"limit": [1]}, [0, 1, 0])


def test_unwritable_directory_is_one_warning(play, tmp_path):
    (tmp_path / "file").touch()
    played = play([BARRIER] * 4, directory=tmp_path / "file")
    assert played.stderr.splitlines() == [
        f"scorep-sigclust: warning: {tmp_path}/file/{CLASSES_FILE} was not written: Not a directory"
    ]


def test_failed_rename_leaves_no_draft(play, tmp_path):
    (tmp_path / "run" / CLASSES_FILE).mkdir(parents=True)
    assert "Is a directory" in play([BARRIER] * 2, directory=tmp_path / "run").stderr
    assert [path.name for path in (tmp_path / "run").iterdir()] == [CLASSES_FILE]


def test_a_run_without_mpi_claims_no_classes(play):
    played = play([call(LEFT), call(RIGHT)])
    assert played.found is None
    assert "no rank recorded an MPI call" in played.stderr
