"""Our profile.cubex against Scalasca 2.6's analysis of the same trace, both read by pycubexr."""

import tarfile

import numpy as np
import pytest
from support import need_shared
from support.cube_outputs import read_cells

from scorep_sigclust import analyze
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.model.waiting import WaitKind

BESIDE_THE_TRACE = ["corner-cases-4", "locks-2x4", "mesh-48", "relay-8", "wave-8"]
PACKED = [
    *("casita-mpi-ls-barr", "heat-noisy-36", "lulesh-27", "lulesh-8x2", "npb-bt-W-16", "npb-cg-S-16"),
    *("npb-ft-W-16", "npb-is-W-16", "npb-lu-W-16", "pipit-ping-pong", "sweep3d-16", "tiny-comms-8"),
    *("tiny-master-worker-6", "tiny-polling-8", "tiny-stencil-8"),
]
THEIR_WAITS = [kind.metric for kind in WaitKind if not kind.cube_metric.startswith("sigclust_")]


@pytest.fixture
def scout(trace, tmp_path):
    def find(name):
        if name in BESIDE_THE_TRACE:
            return trace(name) / "scout.cubex"
        with tarfile.open(need_shared("traces/scalasca.tar.xz")) as archive:
            archive.extract(f"scalasca/{name}.cubex", tmp_path, filter="data")
        return tmp_path / f"scalasca/{name}.cubex"

    return find


def their_rows(path, metric, ours):
    """By our call path. pycubexr fails on the empty indexes of Scalasca's files."""
    with CubeReader(path) as reader:
        if not reader.has_values(metric):
            return {}
        document, paths = reader.document, []
        for node in document.call_nodes:
            paths.append(
                (*(paths[node.parent] if node.parent >= 0 else ()), document.regions[node.region].name)
            )
        values = reader.exclusive(metric, range(len(document.locations)))
    root = next(iter(ours.regions))
    return {
        root * (path[0] != root[0]) + path: row
        for path, row in zip(paths, values.T, strict=True)
        if row.any()
    }


def differences(ours, path, metric):
    theirs = their_rows(path, metric, ours)
    paths = theirs.keys() | ours.values.get(metric, {}).keys()
    gaps = {path: ours.row(metric, path) - theirs.get(path, 0) for path in paths}
    return {path[-2:]: round(float(gap.sum()), 9) for path, gap in gaps.items() if np.abs(gap).max() > 1e-9}


@pytest.mark.parametrize("name", BESIDE_THE_TRACE + PACKED)
def test_waits_equal_scalascas_in_every_cell(name, trace, scout, tmp_path):
    result = analyze(trace(name), tmp_path / "out", write="profile", jobs=1, disable=["iterations"])
    ours, theirs = read_cells(result.output / "profile.cubex"), scout(name)
    found = {metric: gaps for metric in THEIR_WAITS if (gaps := differences(ours, theirs, metric))}
    # Scalasca matches these receives as they complete, and finds 5 ms where the truth is 25.
    assert found == (
        {"mpi_latesender": {("swapped_waits", "MPI_Wait"): 0.02}} if name == "corner-cases-4" else {}
    )
    block = result.annotations["waits"]
    assert block["seconds"] > 0 and block["unmatched"] == 0
    assert sum(row.sum() for row in ours.values["delay"].values()) == pytest.approx(block["seconds"])
    if block["kinds"].keys() <= set(THEIR_WAITS) and name != "lulesh-8x2":  # where it adds time to threads
        assert differences(ours, theirs, "critical_path") == {}


@pytest.mark.parametrize("name", ["relay-8", "heat-noisy-36", "mesh-48"])
def test_a_profile_of_scalascas_gives_what_its_trace_gives(name, trace, scout):
    ours, theirs = (analyze(path).annotations["waits"] for path in (trace(name), scout(name)))
    assert theirs["kinds"] == pytest.approx(
        {kind: ours["kinds"][kind] for kind in THEIR_WAITS if kind in ours["kinds"]}
    )
    assert theirs["unmatched"] is None
    for key in ("causes", "critical_path"):
        for own, other in zip(ours[key][:2], theirs[key][:2], strict=True):
            assert (own["path"], own.get("ranks")) == (other["path"], other.get("ranks"))
            assert own["seconds"] == pytest.approx(other["seconds"], rel=1e-3)
