"""File I/O is neither computation nor communication."""

import re
import shutil
import subprocess
from collections import Counter

import pytest
from support.archives import MPI, UNDEFINED, UNDEFINED_64, Trace

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.product import Timeline

FILE_IO, NO_PARADIGM, COLLECTIVE = 27, 22, 2
READ, WRITE, FLUSH = range(3)
STEPS = 6


class IoTrace(Trace):
    def __init__(self, ranks):
        super().__init__(ranks)
        name = self.string("POSIX")
        self.definitions.append(("IoParadigm", 0, name, name, 0, 0, [], [], []))

    def handle(self, name, comm=UNDEFINED):
        file = self._once("IoRegularFile", self.string(name), self.node)
        return self._once("IoHandle", self.string(""), file, 0, 0, comm, UNDEFINED)

    def file_call(self, name):
        if name.startswith("MPI_"):
            return self.region(name, MPI, FILE_IO)
        text = self.string(name)
        return self._once("Region", text, text, text, FILE_IO, NO_PARADIGM, 0, self.string("POSIX"), 0, 0)

    def transfer(self, location, call, file, size, lasts, mode=WRITE, inner=None):
        is_collective = call.endswith("_all")
        handle = self.handle(file, self.world if is_collective else UNDEFINED)
        self.enter(location, self.file_call(call))
        self.add(location, "IoOperationBegin", handle, mode, COLLECTIVE * is_collective, size, 1)
        if inner:
            self.transfer(location, inner, f"{file} below", size, lasts, mode)
        self.add(location, "IoOperationComplete", handle, size, 1, after=0 if inner else lasts)
        self.leave(location, self.file_call(call))


def program(ranks, step):
    """In every step each rank solves for 10 s and does its `step`. Then all meet in a barrier."""
    archive = IoTrace(ranks)
    for master in archive.masters:
        archive.enter(master, "main")
    for number in range(STEPS):
        for rank, master in enumerate(archive.masters):
            archive.call(master, "solve", lasts=10)
            step(archive, master, rank, number)
        last = max(archive.now.values())
        for master in archive.masters:
            archive.enter(master, "MPI_Barrier")
            archive.add(master, "MpiCollectiveBegin")
            waits = last - archive.now[master]
            archive.add(master, "MpiCollectiveEnd", 0, archive.world, UNDEFINED, 0, 0, after=waits)
            archive.leave(master, "MPI_Barrier")
    for master in archive.masters:
        archive.leave(master, "main")
    return archive


def trace_and_profile(archive, directory):
    result = analyze(archive.write(directory / "run"), directory / "out", jobs=1)
    return result, analyze(directory / "out/profile.cubex", jobs=1)


def factors(result):
    window = result.annotations["efficiency"]["without_startup"]
    return [window[name] for name in ("load_balance", "communication", "io", "parallel")]


@pytest.mark.parametrize("call", ["write", "MPI_File_write_at", "MPI_File_write_at_all"])
def test_equal_ranks_that_write_for_half_of_the_run(tmp_path, call):
    archive = program(4, lambda archive, master, *_: archive.transfer(master, call, "<out>", 5000, 10))
    trace, profile = trace_and_profile(archive, tmp_path)
    for result in (trace, profile):
        (finding,) = result.findings
        assert (finding["kind"], finding["ranks"], finding["path"][-1]) == ("io", [0, 1, 2, 3], call)
        assert finding["seconds"] == 60 and factors(result) == [1, 1, 0.5, 0.5]
        keys = ("seconds", "bytes_read", "bytes_written", "bandwidth", "request_bytes")
        assert [result.annotations["io"][key] for key in keys] == [60, 0, 120_000, 500, 5000]
    assert trace.annotations["io"]["files"] == [
        {"name": "<out>", "seconds": 60, "bytes": 120_000, "ranks": 4}
    ]
    assert profile.annotations["io"]["files"] is None
    assert "&lt;out&gt;" in (tmp_path / "out/report.html").read_text()
    assert not trace.tables["ranks"].columns["mpi_seconds"].any()


def test_one_writer_is_no_imbalance(tmp_path):
    def step(archive, master, rank, number):
        if rank == 2:
            archive.transfer(master, "write", "out", 10**6, 30)

    for result in trace_and_profile(program(4, step), tmp_path):
        assert [(one["kind"], one["ranks"], one["seconds"]) for one in result.findings] == [("io", [2], 180)]
        assert factors(result) == [1, 1, 0.25, 0.25]
        assert (result.annotations["io"]["seconds"], result.annotations["io"]["longest"]) == (45, 180)


@pytest.mark.parametrize("call", ["write", "MPI_File_write_at"])
def test_iterations_and_the_timeline_show_io_apart(tmp_path, call):
    archive = program(2, lambda archive, master, *_: archive.transfer(master, call, "out", 100, 30))
    timeline = analyze(archive.write(tmp_path), jobs=1).products[Timeline]
    course = timeline.iterations.overall
    assert [part.tolist() for part in (course.useful, course.mpi, course.io)] == [
        [time] * STEPS for time in (10, 0, 30)
    ]
    (shares,) = timeline.shares.values()
    assert shares.mean(axis=0) * timeline.seconds == pytest.approx([60, 0, 0, 180])


def test_a_rank_whose_writes_are_slow_gets_its_own_cluster(tmp_path):
    def step(archive, master, rank, number):
        archive.transfer(master, "write", f"out{rank}", 100, 30 if rank == 5 else 1)

    result = analyze(program(8, step).write(tmp_path), jobs=1)
    assert [cluster.ranks.tolist() for cluster in result.clusters] == [[0, 1, 2, 3, 4, 6, 7], [5]]


def test_output_that_other_work_hides_costs_nothing(tmp_path):
    def step(archive, master, rank, number):
        if rank:
            archive.call(master, "more", lasts=40)
        else:
            archive.transfer(master, "write", "out", 10**6, 30)

    for result in trace_and_profile(program(4, step), tmp_path):
        assert not any(one["seconds"] for one in result.findings if one["kind"] == "io")
        assert factors(result)[2] == 1


def test_waiting_for_a_late_rank_in_a_collective_write_is_no_io(tmp_path):
    def step(archive, master, rank, number):
        archive.call(master, "pack", lasts=50 if rank == 1 else 0)
        archive.transfer(master, "MPI_File_write_all", "out", 100, 1 if rank == 1 else 51)

    trace, profile = trace_and_profile(program(4, step), tmp_path)
    for result in (trace, profile):
        assert result.annotations["io"]["seconds"] == STEPS
        assert result.findings[0]["path"][-1] == "pack"
        assert "io" not in [one["kind"] for one in result.findings]
    assert trace.annotations["io"]["files"][0]["seconds"] == pytest.approx(STEPS)


def test_posix_calls_inside_mpi_are_not_counted_again(tmp_path, monkeypatch):
    monkeypatch.setattr("scorep_sigclust.formats.otf2.events.BATCH_ROWS", 7)  # calls span batches

    def step(archive, master, rank, number):
        archive.transfer(master, "MPI_File_read_at", "in", 100, 4, READ, inner="pread")
        archive.transfer(master, "fsync", f"out{rank}", UNDEFINED_64, 1 + rank, FLUSH)
        archive.enter(master, "MPI_Comm_dup")
        archive.transfer(master, "write", "socket", 64, 3)
        archive.leave(master, "MPI_Comm_dup")

    block = analyze(program(2, step).write(tmp_path), jobs=1).annotations["io"]
    assert (block["seconds"], block["bytes_read"], block["bytes_written"]) == (33, 1200, 0)
    files = [tuple(file.values()) for file in block["files"]]
    assert files == [("in", 24, 1200, 2), ("out1", 6, 0, 1), ("out0", 3, 0, 1)]


def test_a_wait_for_a_file_request_is_io(tmp_path):
    def step(archive, master, rank, number):
        handle = archive.handle("out")
        begin = ("IoOperationBegin", handle, WRITE, 1, 800, number)
        archive.call(master, archive.file_call("MPI_File_iwrite_at"), begin, lasts=0)
        archive.enter(master, "MPI_Wait")
        archive.add(master, "IoOperationComplete", handle, 800, number, after=10)
        archive.leave(master, "MPI_Wait")

    result = analyze(program(2, step).write(tmp_path), jobs=1)
    assert [(one["kind"], one["path"][-1]) for one in result.findings] == [("io", "MPI_Wait")]
    assert result.annotations["io"]["files"] == [{"name": "out", "seconds": 60, "bytes": 9600, "ranks": 2}]


def test_a_run_without_file_calls_has_no_block_and_no_factor(tmp_path):
    result = analyze(program(2, lambda *_: None).write(tmp_path), jobs=1)
    assert result.annotations["io"] is None and "io" not in result.annotations["efficiency"]


@pytest.mark.parametrize(("name", "request_bytes"), [("ior-mpiio-2", 2**20), ("ior-posix-2", 2**18)])
def test_ior_leads_with_its_io(trace, name, request_bytes):
    anchor = trace(name) / "traces.otf2"
    for source in (anchor, anchor.with_name("profile.cubex")):
        result = analyze(source, jobs=1)
        block, window = result.annotations["io"], result.annotations["efficiency"]["without_startup"]
        assert result.findings[0]["kind"] == "io" and block["longest"] > 0.8 * window["runtime"]
        assert block["bytes_read"] == 384 * 2**20 == pytest.approx(block["bytes_written"], rel=1e-4)
        assert block["request_bytes"] == request_bytes and window["io"] < 0.1


@pytest.mark.skipif(not shutil.which("otf2-print"), reason="needs otf2-print")
def test_the_bytes_of_each_file_are_those_that_otf2_print_shows(trace):
    anchor = trace("tiny-io-4") / "traces.otf2"
    printed = subprocess.run(["otf2-print", "-A", anchor], capture_output=True, text=True, check=True).stdout
    files = dict(re.findall(r'^IO_HANDLE +(\d+) .*File: "file://([^"]*)"', printed, re.M))
    expected = Counter()
    for handle, size in re.findall(
        r"^IO_OPERATION_COMPLETE .*Handle: .*<(\d+)>, Bytes Result: (\d{1,9}),", printed, re.M
    ):
        expected[files[handle]] += int(size)
    found = {file["name"]: file["bytes"] for file in analyze(anchor, jobs=1).annotations["io"]["files"]}
    assert found and found == {name: expected[name] for name in found}


@pytest.mark.parametrize(("work", "has_files"), [(70, True), (120, False)])
def test_files_are_named_from_1_percent_of_the_window(tmp_path, work, has_files):
    def step(archive, master, rank, number):
        archive.call(master, "more", lasts=work)
        archive.transfer(master, "write", "out", 100, 1)

    files = analyze(program(2, step).write(tmp_path), jobs=1).annotations["io"]["files"]
    assert (files is not None) == has_files


def test_a_lightly_loaded_writer_that_holds_up_the_others_counts_as_serialisation(tmp_path):
    """POP's factors come from each rank's totals, which cannot tell this from output that work hides."""

    def step(archive, master, rank, number):
        if rank == 0 and number % 2:
            archive.transfer(master, "write", "out", 10**6, 30)
        elif rank and not number % 2:
            archive.call(master, "more", lasts=40)

    result = analyze(program(2, step).write(tmp_path), jobs=1)
    window = result.annotations["efficiency"]["without_startup"]
    assert window["io"] == 1
    assert window["serialisation"] == pytest.approx(1 - 90 / 270)
    assert [one["seconds"] for one in result.findings if one["kind"] == "io"] == [90]
