"""Recover the measured values from Scalasca's files.

scout.cubex is the analysis of a trace. Remapping makes trace.cubex from it, and summary.cubex from a profile.
"""

from __future__ import annotations

import numpy as np

from scorep_sigclust.formats.cube import document as cube
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.waiting import CRITICAL_PATH, DELAY, StoredWaits, WaitKind
from scorep_sigclust.readers.cube.provenance import is_ours

# The first of these sums that a file can give is the measured metric.
BYTE_SUMS = {
    "bytes_sent": (("bytes_sent", "bytes_cout"), ("bytes_sent_p2p", "bytes_sent_coll", "bytes_sent_other")),
    "bytes_received": (
        ("bytes_received",),
        ("bytes_rcvd", "bytes_cin"),
        ("bytes_received_p2p", "bytes_received_coll", "bytes_received_other"),
    ),
}

# Any of these metrics shows that Scalasca wrote the file.
_SCALASCA_METRICS = frozenset({"execution", "mpi_latesender", "mpi_barrier_wait", "omp_ibarrier_wait"})
_ANALYSIS_UNITS = frozenset({"sec", "occ", "bytes"})
_MEASURED = ("io_bytes_", "bytes_leaked", "maximum_heap_memory_allocated")
_ROUNDING = 1e-12  # smaller shares of a location's whole time are rounding errors of subtraction; chosen


def is_scalascas(reader: CubeReader) -> bool:
    """Tell whether Scalasca wrote or remapped the file."""
    names = {metric.name for metric in reader.document.all_metrics()}
    if is_ours(reader) and "execution" not in names:  # a profile of ours has some of its metrics too
        return False
    return not names.isdisjoint(_SCALASCA_METRICS)


def wait_sums(reader: CubeReader) -> dict[Metric, list[str]]:
    """Return the metrics of StoredWaits, each with the names in the file that add up to it, if any."""
    sums = {kind.metric: [kind.cube_metric] for kind in WaitKind if _has_values(reader, kind.cube_metric)}
    if not sums or is_ours(reader):  # ours lack the chains, and what share could be analysed
        return {}
    direct = [
        f"delay_{pattern}" for pattern in ("latesender", "latereceiver", "barrier", "n2n", "12n", "n21")
    ]
    sums[DELAY] = direct if any(name in reader.metrics for name in direct) else [DELAY]
    sums[StoredWaits.THREAD_DELAY] = ["delay_ompbarrier"]
    sums[StoredWaits.LONG_TERM_DELAY] = [f"{name}_longterm" for name in (*direct, "delay_ompbarrier")]
    sums[CRITICAL_PATH] = [CRITICAL_PATH]
    metrics = {}
    for name, parts in sums.items():
        stored = [part for part in parts if _has_values(reader, part)]
        if stored:
            metrics[Metric(name, "sec", dtype="float64")] = stored
    return metrics


def _has_values(reader: CubeReader, name: str) -> bool:
    return name in reader.metrics and reader.has_values(name)


def is_analysis(metric: cube.Metric) -> bool:
    """Tell whether a metric of Scalasca's only divides or counts again what was measured."""
    return metric.unit in _ANALYSIS_UNITS and not metric.name.startswith(_MEASURED)


def measured_time(reader: CubeReader, locations: range) -> Floats:
    """Return exclusive time as Score-P's profile has it, as [locations, call nodes]."""
    time = reader.exclusive("time", locations).astype(np.float64, copy=False)
    noise = _ROUNDING * np.abs(time).sum(axis=1, keepdims=True)
    if reader.has_values("omp_idle_threads"):
        time -= reader.exclusive("omp_idle_threads", locations)
    # scout stretches a parallel region from fork to join. Only the master ran then, and in the caller.
    # A summary has no barrier waits, and its metric of this name is measured time.
    if reader.has_values("omp_management") and "omp_ibarrier_wait" in reader.metrics:
        document = reader.document
        stretch = reader.exclusive("omp_management", locations)
        time -= stretch
        masters = np.array([document.locations[place].rank == 0 for place in locations], bool)
        for node in np.flatnonzero(stretch.any(axis=0)):
            caller = document.call_nodes[node].parent
            if caller != cube.NO_PARENT:
                time[masters, caller] += stretch[masters, node]
    time[np.abs(time) < noise] = 0
    return time


def measured_count(reader: CubeReader, metric: str, locations: range) -> Ints:
    """Return exclusive counts as Score-P's profile has them, as [locations, call nodes].

    Remapping makes counts inclusive, and adds those under TASKS to the root, which it does not do for time.
    """
    document = reader.document
    counts = reader.exclusive(metric, locations)
    for node, call in enumerate(document.call_nodes):
        region = document.regions[call.region]
        is_tasks = (region.name, region.role) == ("TASKS", "artificial") and call.parent != cube.NO_PARENT
        if is_tasks and reader.metrics[metric].kind == cube.INCLUSIVE:
            root = counts[:, call.parent]
            tasks = reader.stored(metric, locations)[:, node]
            np.subtract(root, tasks, out=root, where=root >= tasks)
    return counts
