"""profile.cubex against the profile that Score-P wrote in the same run, on every call path and location.

Each difference that remains is asserted here, and listed in docs/cube.md.
"""

import os
import shutil
import subprocess

import numpy as np
import pytest
from support import EXAMPLE, PROGRAMS, SHARED, need_tool
from support.cube_files import cube_dump
from support.cube_outputs import read_cells, write_both

NOT_MEASURED = ("sigclust_", "mpi", "omp_", "pthread_", "comp", "device_calls", "delay", "critical_path")
TIMES = ("time", "min_time", "max_time")
TOLERANCE = 0.005
ROUNDING = 1e-12
NEVER_VISITED = 1e9  # seconds; Score-P leaves 2^64 ticks as the minimum of some paths

NANOSECOND_TIMER = ["heat-noisy-36", "heat-quiet-36", "npb-mg-W-16-ns", "tiny-stencil-8"]
# On one rank each, the clock offsets alone stretch time by 0.5%.
DRIFTING = ["tiny-intercomm-4", "tiny-master-worker-6"]
EQUAL = [
    *("heat-filtered-16", "heat-muted-16", "lulesh-27", "lulesh-8x2", "npb-bt-W-16", "npb-cg-S-16"),
    *("npb-ft-W-16", "npb-is-W-16", "npb-lu-256", "npb-lu-W-16", "npb-mg-W-16-ns", "npb-mg-W-64"),
    *("sweep3d-16", "sweep3d-256", "tiny-comms-8", "tiny-flush-4", "tiny-omp-tasks-4x3", "tiny-onoff-4"),
    *("tiny-polling-8", "tiny-pthreads-4", "tiny-rma-4", "tiny-stencil-8"),
    *("relay-8", "strong-4", "strong-8", "strong-8-again", "strong-8-slower", "strong-16"),
    *("strong-32", "wave-8", "wave-quiet-8"),
]
SHORT_AT_THE_ROOT = {
    "heat-noisy-36": {"PAPI_TOT_CYC"},
    "heat-quiet-36": {"PAPI_TOT_CYC"},
    "tiny-perf-8": {"page-faults", "task-clock"},
}
SAMPLED = ["npb-bt-W-16-unwind", "tiny-sampling-4"]
WITH_OWN_TEST = ["mesh-48", "tiny-io-4", "tiny-memory-4", "tiny-recursion-4", "tiny-rewind-4", "tiny-user-4"]


@pytest.fixture
def both(tmp_path):
    def read(directory):
        write_both(directory, tmp_path / "result")
        theirs = read_cells(directory / "profile.cubex", one_root=False)
        return read_cells(tmp_path / "result/profile.cubex"), theirs

    return read


def expected_row(theirs, metric, path):
    row = theirs.row(metric, path)
    if metric == "min_time":
        assert not theirs.row("time", path)[row > NEVER_VISITED].any()
        return np.where(row > NEVER_VISITED, 0, row)
    return row


def differences(ours, theirs, tolerance=TOLERANCE):
    """(metric, path) wherever a location differs, and (who, path) for a path that only one file has."""
    assert ours.locations == theirs.locations
    found = {("only ours", path) for path in ours.regions.keys() - theirs.regions.keys()}
    found |= {("only theirs", path) for path in theirs.regions.keys() - ours.regions.keys()}
    metrics = [name for name in ours.kinds | theirs.kinds if not name.startswith(NOT_MEASURED)]
    for metric in metrics:
        if metric in ours.kinds and metric in theirs.kinds:
            assert ours.kinds[metric] == theirs.kinds[metric], metric
        for path in ours.regions.keys() & theirs.regions.keys():
            own, expected = ours.row(metric, path), expected_row(theirs, metric, path)
            if metric in TIMES:
                same = np.allclose(own, expected, rtol=tolerance, atol=0)
            else:
                same = np.array_equal(own, expected)
            if not same:
                found.add((metric, path))
    return found


def without_clock_offsets(directory, copy):
    """A copy in which every ClockOffset record says 0."""
    shutil.copytree(directory, copy)
    for path in copy.glob("traces/*.def"):
        data, place = bytearray(path.read_bytes()), 18
        while data[place] > 4:  # lower types end the chunk
            kind, size, place = data[place], data[place + 1], place + 2
            if size == 0xFF:
                size, place = int.from_bytes(data[place : place + 8], "little"), place + 8
            if kind == 6:
                data[place + 8 : place + size] = bytes(size - 8)
            place += size
        path.write_bytes(data)
    return copy


def root_of(cells):
    return next(iter(cells.regions))


def test_every_recorded_profile_is_compared(trace):
    recorded = {path.name.removesuffix(".tar.xz") for path in SHARED.glob("traces/recorded/*.tar.xz")}
    listed = {*EQUAL, *DRIFTING, *SHORT_AT_THE_ROOT, *SAMPLED, *WITH_OWN_TEST}
    assert [name for name in recorded - listed if (trace(name) / "profile.cubex").exists()] == []


@pytest.mark.parametrize("name", EQUAL)
def test_equal_in_every_cell(name, trace, both):
    ours, theirs = both(trace(name))
    assert differences(ours, theirs) == set()
    for path, region in ours.regions.items():
        other = theirs.regions[path]
        described = [(r.mangled_name, r.paradigm, r.role, r.begin, r.end) for r in (region, other)]
        assert described[0] == described[1]


@pytest.mark.parametrize("name", NANOSECOND_TIMER)
def test_times_are_exact_without_clock_offsets(name, trace, both, tmp_path):
    ours, theirs = both(without_clock_offsets(trace(name), tmp_path / "copy"))
    assert {metric for metric, _ in differences(ours, theirs, ROUNDING)} == SHORT_AT_THE_ROOT.get(name, set())


@pytest.mark.parametrize("name", DRIFTING)
def test_clock_offsets_explain_the_largest_differences(name, trace, both, tmp_path):
    ours, theirs = both(trace(name))
    assert {metric for metric, _ in differences(ours, theirs)} == set(TIMES)
    assert differences(ours, theirs, 0.0051) == set()
    shutil.rmtree(tmp_path / "result")
    assert differences(*both(without_clock_offsets(trace(name), tmp_path / "copy")), 0.001) == set()


def test_clock_offsets_round_the_shortest_visits(trace, both, tmp_path):
    ours, theirs = both(trace("mesh-48"))
    shortest = ours.find("limit_slope")
    assert differences(ours, theirs) == {("min_time", shortest)}
    np.testing.assert_allclose(ours.row("min_time", shortest), theirs.row("min_time", shortest), atol=1.1e-9)
    shutil.rmtree(tmp_path / "result")
    assert differences(*both(without_clock_offsets(trace("mesh-48"), tmp_path / "copy"))) == set()


def test_the_bundled_example(both):
    assert differences(*both(EXAMPLE)) == {("PAPI_TOT_CYC", ("heat",))}


@pytest.mark.parametrize("name", SHORT_AT_THE_ROOT)
def test_counters_lack_only_what_happened_outside_main(name, trace, both):
    ours, theirs = both(trace(name))
    root = root_of(ours)
    assert differences(ours, theirs) == {(counter, root) for counter in SHORT_AT_THE_ROOT[name]}
    for counter in SHORT_AT_THE_ROOT[name]:
        assert (theirs.row(counter, (*root, "main")) <= ours.row(counter, root)).all()
        assert (ours.row(counter, root) <= theirs.row(counter, root)).all()


@pytest.mark.parametrize("name", SAMPLED)
def test_scorep_counts_the_start_of_the_program_as_a_sample(name, trace, both):
    ours, theirs = both(trace(name))
    root = root_of(ours)
    assert differences(ours, theirs) == {("hits", root)}
    assert (theirs.row("hits", root) == ours.row("hits", root) + 1).all()


def test_non_blocking_file_writes_count_where_they_complete(trace, both):
    ours, theirs = both(trace("tiny-io-4"))
    wait = ours.find("mpi_io", "MPI_Wait")
    assert differences(ours, theirs) == {("io_bytes_written", wait), ("io_bytes_written::MPI-IO", wait)}
    assert ours.row("io_bytes_written", wait).tolist() == [2 * 512] * 4
    assert not theirs.row("io_bytes_written", wait).any()
    assert {p: r.paradigm for p, r in ours.regions.items()} == {
        p: r.paradigm for p, r in theirs.regions.items()
    }


def test_metric_locations_count_at_the_root(trace, both):
    ours, theirs = both(trace("tiny-memory-4"))
    root, node, usage = root_of(ours), theirs.find("PER PROCESS METRICS"), "Process memory usage"
    assert differences(ours, theirs) == {
        ("only theirs", node),
        (usage, root),
        ("maximum_heap_memory_allocated", ours.find("malloc")),
    }
    assert ours.row(usage, root).tolist() == theirs.row(usage, node).tolist()
    assert "maximum_heap_memory_allocated" not in ours.kinds


def test_deep_recursion_is_not_collapsed(trace, both):
    ours, theirs = both(trace("tiny-recursion-4"))
    collapsed = theirs.find("COLLAPSE")
    deep = [path for path in ours.regions if len(path) >= len(collapsed)]
    assert differences(ours, theirs) == {("only theirs", collapsed), *(("only ours", path) for path in deep)}
    assert max(map(len, deep)) > 120
    for metric in ("visits", "time"):
        folded = sum(ours.row(metric, path) for path in deep if len(path) == len(collapsed))
        np.testing.assert_allclose(folded, theirs.row(metric, collapsed), rtol=TOLERANCE)


def test_rewound_visits_are_gone(trace, both):
    ours, theirs = both(trace("tiny-rewind-4"))
    rewound, gap = [ours.find("compute"), ours.find("MPI_Barrier")], ours.find("MEASUREMENT OFF")
    expected = {(metric, path) for metric in ("visits", *TIMES) for path in rewound}
    assert differences(ours, theirs) == {("only ours", gap), *expected}
    for path in rewound:
        assert (ours.row("visits", path).tolist(), theirs.row("visits", path).tolist()) == ([2] * 4, [4] * 4)


def test_phases_and_dynamic_regions_stay_ordinary_regions(trace, both):
    ours, theirs = both(trace("tiny-user-4"))
    assert {path[0] for path in theirs.regions} == {"user", "timestep"}
    assert any("instance=1" in path for path in theirs.regions)
    assert any(path[-1] == "solve_level[level=-1][cells=100][side=odd]" for path in ours.regions)

    def our_path(path):
        callers = ("user", "main") if path[0] == "timestep" else ()
        return (*callers, *(name for name in path if not name.startswith("instance=")))

    def repeats(metric, path):
        """The phase's root repeats its call, and an instance what its region has inclusively."""
        return path == ("timestep",) or (path[-1].startswith("instance=") and metric in TIMES)

    for metric, rows in theirs.values.items():
        combine, joined = {"min_time": np.minimum, "max_time": np.maximum}.get(metric, np.add), {}
        for path, row in rows.items():
            if not repeats(metric, path):
                place = our_path(path)
                joined[place] = combine(joined[place], row) if place in joined else row
        theirs.values[metric] = joined
    theirs.regions = dict.fromkeys(map(our_path, theirs.regions))
    assert {"cells_updated", "residual", "balance"} <= ours.values.keys()
    assert differences(ours, theirs) == set()


@pytest.mark.parametrize("name", ["npb-lu-W-16", "lulesh-8x2", "tiny-omp-tasks-4x3", "tiny-pthreads-4"])
def test_cubelib_reads_the_same_as_from_scorep(name, trace, both, tmp_path):
    """Inclusive visits and time are what CubeLib works out itself, with its own rule for TASKS."""
    metrics = ["visits", "time", "bytes_sent", "bytes_received"]
    files = (tmp_path / "result/profile.cubex", trace(name) / "profile.cubex")
    cells = both(trace(name))
    paths = sorted(cells[0].regions)
    for flavour in ("incl", "excl"):
        ours, theirs = (
            cube_dump(file, metrics, flavour, order=[own.ids[path] for path in paths])
            for file, own in zip(files, cells, strict=True)
        )
        for metric in metrics:
            tolerance = TOLERANCE if metric == "time" else 0
            np.testing.assert_allclose(ours[metric], theirs[metric], rtol=tolerance, atol=tolerance * 1e-6)


def test_nested_openmp_and_rusage_in_a_live_run(both, tmp_path):
    source = PROGRAMS / "nested_openmp.c"
    build = [need_tool("scorep"), "mpicc", "-O1", "-fopenmp", "-no-pie", source, "-o", "nested"]
    subprocess.run(build, cwd=tmp_path, check=True, timeout=300)
    counters = ["ru_utime", "ru_minflt", "ru_nvcsw", "ru_maxrss"]
    settings = {
        "SCOREP_ENABLE_TRACING": "1",
        "SCOREP_EXPERIMENT_DIRECTORY": "run",
        "SCOREP_METRIC_RUSAGE": ",".join(counters),
        "SCOREP_TIMER": "clock_gettime",
        "OMP_WAIT_POLICY": "passive",
    }
    launch = [need_tool("mpirun"), "--allow-run-as-root", "--oversubscribe", "-n", "2", "./nested"]
    subprocess.run(launch, cwd=tmp_path, env=os.environ | settings, check=True, timeout=300)

    ours, theirs = both(without_clock_offsets(tmp_path / "run", tmp_path / "copy"))
    assert max(sum(name.startswith("!$omp parallel") for name in path) for path in ours.regions) == 2
    assert ours.row("ru_maxrss", ("nested", "main")).any()
    assert differences(ours, theirs, ROUNDING) <= {(counter, ("nested",)) for counter in counters}
