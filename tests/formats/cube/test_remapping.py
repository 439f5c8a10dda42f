"""remapping.spec: its form, and what the real cube_remap2 makes of it."""

import re
import subprocess

import numpy as np
import pytest
from lxml import etree
from support import need_tool
from support.cube_files import cube_dump, inclusive_values, make_document

from scorep_sigclust.formats.cube.document import INCLUSIVE, Location, Metric, Region, SystemNode
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.formats.cube.remapping import MEMBER_NAME, Ratio, ratio_metric, remapping_spec
from scorep_sigclust.formats.cube.writer import write_cube

STORED = [*make_document().metrics, Metric("L3:CYCLES", kind=INCLUSIVE, dtype="UINT64"), Metric("requests")]
LATENCY = Ratio("memory_latency", "Latency", "L3:CYCLES", "requests", "cycles")

# Name, paradigm, role, and the metrics below time that the region's time belongs to.
COMMUNICATION = "execution mpi mpi_communication"
MPI_SYNC = "execution mpi mpi_synchronization"
OMP_SYNC = "execution omp_time omp_synchronization"
REGIONS = [
    ("app", "measurement", "artificial", "execution comp"),
    ("MPI_Send_wrapper", "compiler", "function", "execution comp"),
    ("!$omp for @a.c:1", "openmp", "loop", "execution comp"),
    ("fwrite", "io", "file_io", "execution comp io_time"),
    ("TRACE BUFFER FLUSH", "measurement", "artificial", "overhead"),
    ("MPI_Init", "mpi", "function", "execution mpi mpi_management mpi_init_exit"),
    ("MPI_Comm_split", "mpi", "function", "execution mpi mpi_management"),
    ("MPI_File_open", "mpi", "file_io metadata", "execution mpi mpi_management"),
    ("MPI_File_iwrite_at", "mpi", "file_io", "execution mpi mpi_io"),
    ("MPI_Barrier", "mpi", "barrier", f"{MPI_SYNC} mpi_sync_collective"),
    ("MPI_Win_unlock_all", "mpi", "function", f"{MPI_SYNC} mpi_rma_synchronization"),
    ("MPI_Isend", "mpi:p2p", "point2point", f"{COMMUNICATION} mpi_point2point"),
    ("MPI_Waitall", "mpi", "function", f"{COMMUNICATION} mpi_point2point"),
    ("MPI_Scan", "mpi", "other collective", f"{COMMUNICATION} mpi_collective"),
    ("MPI_Accumulate", "mpi", "atomic", f"{COMMUNICATION} mpi_rma_communication"),
    ("!$omp barrier", "openmp", "barrier", f"{OMP_SYNC} omp_barrier omp_ebarrier"),
    ("!$omp implicit barrier", "openmp", "implicit barrier", f"{OMP_SYNC} omp_barrier omp_ibarrier"),
    ("!$omp critical", "openmp", "critical", f"{OMP_SYNC} omp_critical"),
    ("!$omp critical sblock", "openmp", "critical sblock", "execution comp"),
    ("omp_set_nest_lock", "openmp", "wrapper", f"{OMP_SYNC} omp_lock_api"),
    ("!$omp ordered", "openmp", "ordered", f"{OMP_SYNC} omp_ordered"),
    ("!$omp taskwait", "openmp", "taskwait", f"{OMP_SYNC} omp_taskwait"),
    ("!$omp taskgroup @a.c:3", "openmp", "barrier", f"{OMP_SYNC} omp_taskwait"),
    ("!$omp flush", "openmp", "flush", "execution omp_time omp_flush"),
    ("pthread_join", "pthread", "thread wait", "execution pthread_time"),
    ("shmem_barrier_all", "shmem", "barrier", "execution shmem_time"),
    ("cudaDeviceSynchronize", "cuda", "wrapper", "execution device_calls"),
    ("hipMemcpy", "hip", "wrapper", "execution device_calls"),
    ("saxpy_kernel", "cuda", "function", "execution comp"),
    ("an NVTX range", "cuda", "user", "execution comp"),
]
KINDS = sorted({kind for *_, kinds in REGIONS for kind in kinds.split()})
MODES = pytest.mark.parametrize("options", ["", "-d", "-d -s"])


def remap(directory, document, values, options, ratios=()):
    source, result = directory / "profile.cubex", directory / "summary.cubex"
    write_cube(source, document, values, {MEMBER_NAME: remapping_spec(document.all_metrics(), ratios)})
    command = [need_tool("cube_remap2"), *options.split(), "-o", result, source]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert not re.search("(?i)error|cannot connect|doesn't exist", done.stderr)
    return result


def spec_metrics(stored, ratios=()):
    root = etree.fromstring(b"<spec>" + remapping_spec(stored, ratios) + b"</spec>")
    return {metric.findtext("uniq_name"): metric for metric in root.iter("metric")}


def test_spec_nests_the_names_that_scorep_users_know():
    metrics = spec_metrics(STORED)
    assert set(metrics) == {*KINDS, "time", "visits", "omp_idle_threads", "omp_limited_parallelism"}
    for *_, kinds in REGIONS:
        *above, leaf = ["time", *kinds.split()]
        assert [m.findtext("uniq_name") for m in metrics[leaf].iterancestors("metric")] == above[::-1]
    assert not metrics["time"].attrib  # so it is copied from the profile


def test_spec_names_only_stored_metrics():
    assert list(spec_metrics(STORED[2:], [LATENCY])) == ["memory_latency"]
    with pytest.raises(ValueError, match="'requests', which is not stored"):
        remapping_spec(STORED[:3], [LATENCY])
    with pytest.raises(ValueError, match="'mpi' is taken"):
        remapping_spec([*STORED, Metric("mpi")])


def test_a_ratio_is_evaluated_after_summing_and_never_frozen():
    metric = spec_metrics(STORED, [LATENCY])["memory_latency"]
    assert dict(metric.attrib) == {"type": "POSTDERIVED", "convertible": "false"}
    assert " 0.00001 * " in ratio_metric(Ratio("r", "R", "a", "b", scale=1e-5)).expression


@pytest.mark.parametrize("name", ["a b", "a() + 1", "cpu/event=0x60/", "a.b", "a\n", ""])
def test_a_name_cannot_become_cubepl(name):
    with pytest.raises(ValueError, match="CubePL cannot refer"):
        ratio_metric(Ratio("r", "R", name, "b"))


@MODES
def test_cube_remap2_gives_each_region_its_kinds(tmp_path, options):
    document = make_document([-1] + [0] * (len(REGIONS) - 1), ranks=2)
    document.regions = [Region(name, paradigm=paradigm, role=role) for name, paradigm, role, _ in REGIONS]
    seconds = np.arange(1.0, 2 * len(REGIONS) + 1).reshape(2, -1)
    result = remap(tmp_path, document, {"time": inclusive_values(document, seconds)}, options)
    found = cube_dump(result, ["time", *KINDS])
    assert np.array_equal(found["time"], seconds)
    for kind in KINDS:
        assert np.array_equal(found[kind], seconds * [kind in kinds.split() for *_, kinds in REGIONS]), kind


@MODES
def test_latency_is_a_ratio_of_sums_at_every_level(tmp_path, options):
    document = make_document([-1, 0, 0], ranks=2)
    document.metrics = STORED
    cycles, requests = np.array([[7, 200, 3000], [0, 800, 50]]), np.array([[0, 2, 10], [0, 4, 1]])
    values = {"time": np.ones((2, 3)), "L3:CYCLES": inclusive_values(document, cycles), "requests": requests}
    in_ns = Ratio("memory_latency_ns", "Latency", "L3:CYCLES", "requests", "ns", scale=0.4)
    result = remap(tmp_path, document, values, options, [LATENCY, in_ns])
    assert cube_dump(result, ["memory_latency"])["memory_latency"].tolist() == [[0, 100, 300], [0, 200, 50]]
    command = [
        need_tool("cube_dump"),
        "-m",
        "memory_latency_ns",
        "-z",
        "incl",
        "-t",
        "aggr",
        "-s",
        "csv2",
        result,
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n")[1:]
    totals = [float(line.split(",")[1]) for line in lines if line]
    assert totals == pytest.approx([0.4 * 4057 / 17, 0.4 * 1000 / 6, 0.4 * 3050 / 11], rel=1e-5)


@MODES
def test_values_stay_with_their_rank_when_ranks_are_dealt_round_the_nodes(tmp_path, options):
    document = make_document([-1], ranks=4)
    document.system_nodes.append(SystemNode("other", "node", 0))
    document.groups[1].node = document.groups[3].node = 2
    with CubeReader(remap(tmp_path, document, {"time": [[10], [11], [12], [13]]}, options)) as summary:
        ranks = [summary.document.groups[location.group].rank for location in summary.document.locations]
        assert dict(zip(ranks, summary.exclusive("time")[:, 0], strict=True)) == {0: 10, 1: 11, 2: 12, 3: 13}


def test_idle_threads_are_added_to_time_but_not_to_execution(tmp_path):
    document = make_document([-1, 0, 0], ranks=2)
    document.regions[1] = Region("!$omp parallel @a.c:1", paradigm="openmp", role="parallel")
    document.regions[2] = Region("MPI_Send", paradigm="mpi", role="point2point")
    kinds = [("Master thread", 0, "thread"), ("OMP thread 1", 1, "thread")]
    document.locations = [Location(name, n, rank, kind) for rank in range(2) for name, n, kind in kinds]
    time = np.array([[7, 4, 2], [4, 4, 0]] * 2)
    with CubeReader(remap(tmp_path, document, {"time": time}, "-d -s")) as summary:
        totals = [summary.exclusive(name).sum() for name in ("time", "omp_idle_threads", "execution", "mpi")]
    assert totals == [28, 6, 22, 4]


@pytest.mark.parametrize(
    "name", ["heat-quiet-36", "lulesh-8x2", "tiny-io-4", "tiny-rma-4", "tiny-flush-4", "tiny-memory-4"]
)
def test_real_runs_split_into_sums_by_region_name(tmp_path, trace, name):
    with CubeReader(trace(name) / "profile.cubex") as profile:
        document, seconds = profile.document, profile.exclusive("time").sum(axis=0)
        result = remap(tmp_path, document, {m: profile.stored(m) for m in profile.metrics}, "-d -s")
    names = [document.regions[node.region].name for node in document.call_nodes]
    patterns = {
        "execution": "(?!TRACE BUFFER FLUSH).*",
        "overhead": "TRACE BUFFER FLUSH",
        "mpi": "MPI_.*",
        "mpi_sync_collective": "MPI_Barrier",
        "mpi_collective": "MPI_(Allreduce|Reduce|Bcast|Gather)",
        "mpi_rma_communication": "MPI_(R?[pP]ut|R?[gG]et|Accumulate|Fetch_and_op|Compare_.*|Get_acc.*)",
        "mpi_io": "MPI_File_i?(read|write).*",
        "omp_time": r"!\$omp (implicit )?barrier.*",
    }
    with CubeReader(result) as summary:
        assert ("omp_time" in summary.metrics and summary.has_values("omp_time")) == (name == "lulesh-8x2")
        for kind, pattern in patterns.items():
            found = summary.exclusive(kind).sum() if kind in summary.metrics else 0
            expected = seconds[[bool(re.fullmatch(pattern, region)) for region in names]].sum()
            assert found == pytest.approx(expected, rel=1e-9, abs=1e-12), kind
