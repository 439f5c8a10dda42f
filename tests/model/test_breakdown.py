"""Every second of the window is counted once."""

import re

import pytest
from support import EXAMPLE
from support.waits import Program

from scorep_sigclust import analyze
from scorep_sigclust.model.breakdown import Breakdown

PARTS = ["computation", "waiting", "transfer", "mpi", "io", "threads", "devices", "measurement"]


def milliseconds(result):
    return {part: round(1000 * own, 6) for part, own in result.annotations["breakdown"].items() if own}


def test_the_parts_are_those_that_were_played(tmp_path):
    program = Program(tmp_path, 2)
    program.work(0, 100)
    program.work(1, 40)
    program.collective("Allreduce")
    for rank in program.ranks:
        program.call(rank, "MPI_Unheard_of", program.now[rank] + 7)
    program.work(0, 20)  # rank 1 has finished
    result = program.analyse()
    assert list(result.annotations["breakdown"]) == PARTS
    assert milliseconds(result) == {"computation": 80, "waiting": 30 + 10, "transfer": 1, "mpi": 7}
    assert re.findall("[0-9.]+%", result.headlines["Waits"]) == ["23%", "7.8%"]
    assert "waiting 31%" in result.headlines["Breakdown"]


def test_sleeping_between_polls_is_no_useful_time(tmp_path):
    program = Program(tmp_path, 2)
    program.work(0, 1000)
    sent = program.send(0, 1)
    for _ in range(10):
        program.call(1, "MPI_Iprobe", program.now[1] + 1)
        program.work(1, 99, "usleep")
    program.call(1, "MPI_Iprobe", program.now[1] + 1)
    program.receive(sent)
    result = program.analyse()
    assert milliseconds(result)["computation"] == pytest.approx(500, abs=1)
    assert result.annotations["efficiency"]["parallel"] == pytest.approx(0.5, abs=0.01)


def test_without_waits_all_mpi_time_is_undivided():
    whole, plain = (analyze(EXAMPLE, jobs=1, disable=off).annotations["breakdown"] for off in ([], ["waits"]))
    assert plain["waiting"] == plain["transfer"] == whole["mpi"] == 0
    assert plain["mpi"] == pytest.approx(whole["waiting"] + whole["transfer"])


@pytest.mark.parametrize(
    ("name", "largest"),
    [
        ("onesided-8", "waiting"),
        ("locks-2x4", "computation"),
        ("ior-mpiio-2", "io"),
        ("hpcg-2-unfiltered", "measurement"),
        ("casita-cloverleaf-oaccregions-cudafull", "devices"),
        ("lulesh-8x2", "threads"),
        ("cloverleaf-25", "mpi"),
    ],
)
def test_real_runs_add_up_to_the_window(trace, name, largest):
    result = analyze(trace(name), jobs=1, disable=["iterations", "latency"])
    parts, efficiency = result.annotations["breakdown"], result.annotations["efficiency"]
    assert sum(parts.values()) == pytest.approx(efficiency["without_startup"]["runtime"], rel=1e-6)
    assert min(parts.values()) >= 0
    assert max(parts, key=parts.get) == largest
    assert result.products[Breakdown].seconds["computation"] == pytest.approx(efficiency["useful_mean"])
