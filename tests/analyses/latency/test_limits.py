"""Counts that no hardware makes give no figure anywhere, only their likely cause."""

import tarfile

import numpy as np
import pytest
from support.latency import NAMES, Simulation, by_name, causes, visits


@pytest.mark.parametrize(
    ("gains", "cause"),
    [
        ((2e5, 1e6, 2e9), "that fast"),
        ((1e12, 1e6, 2e9), "that long"),
        ((1e12, 1e9, 2e9), "in flight"),
        ((1e13, 1e10), "in flight"),
        ((20, 100), "that fast"),
    ],
)
def test_impossible_latency(tmp_path, gains, cause):
    result = visits(tmp_path, NAMES[: len(gains)], [("main", 1, *gains)], write="json,clusters,report")
    block = result.annotations["latency"]
    assert (block["total"]["cycles"], block["total"]["ns"], block["paths"], block["nodes"]) == (
        None,
        None,
        [],
        [],
    )
    assert block["timeline"] is None and not result.series
    for text in (*result.warnings, result.headlines["Latency"], (tmp_path / "out/report.html").read_text()):
        assert cause in text
    assert len(result.warnings) == 1
    with tarfile.open(tmp_path / "out/clusters.cubex") as archive:
        assert b"memory_latency" not in archive.extractfile("anchor.xml").read()


@pytest.mark.parametrize("factor", [0.001, 1000])
@pytest.mark.parametrize("kernels", [[1], [0, 1]])
def test_wrong_counts_on_one_node_reach_nothing(tmp_path, factor, kernels):
    def readings(rank, values):
        if 4 <= rank < 8:
            gains = np.diff(values[:, 0], prepend=np.uint64(0)).astype(float)
            for kernel in kernels:
                gains[2 + 2 * kernel :: 6] *= factor
            values[:, 0] = np.cumsum(gains)
        return values

    run = Simulation()
    run.readings = readings
    result = run.analyse(tmp_path)
    block = result.annotations["latency"]
    assert {name: one["cycles"] for name, one in by_name(block["paths"]).items()} == {
        "stencil": 225,
        "gather": 400,
    }
    assert causes(result) == [] and len(result.clusters) == 1
    assert any("another CPU" in line for line in result.warnings)
    shown = [value for node in block["timeline"]["nodes"] for value in node["latency"] if value]
    assert 224 < min(shown) < max(shown) < 401


def test_an_impossible_clock_or_parallelism_is_left_out(tmp_path):
    names = (*NAMES[:3], f"{NAMES[0]}:c=1")
    total = visits(tmp_path, names, [("f", 1, 2e8, 1e6, 5e10, 9e8)]).annotations["latency"]["total"]
    assert (total["cycles"], total["ns"], "parallelism" in total) == (200, None, False)


@pytest.mark.parametrize(
    "counts",
    [
        {"PAPI_L3_TCM": 5e6, "PAPI_L3_TCA": 1e6, "PAPI_TOT_INS": 1e9},
        {"PAPI_RES_STL": 3e9, "PAPI_TOT_CYC": 2e9},
        {"cache_misses": 1e12, "instructions": 1e9},
        {"PAPI_L3_TCM": 0, "PAPI_TOT_INS": 1e9},
    ],
)
def test_impossible_proxies(tmp_path, counts):
    result = visits(tmp_path, counts, [("f", 1, *counts.values())])
    assert {proxy["value"] for proxy in result.annotations["latency_proxies"]} == {None}
    assert "probably" in result.warnings[0]
