import json

import numpy as np
import pytest
from pycubexr import CubexParser
from report_support import INIT, ROOT, SEND, WORK, make_result, make_run
from support import EXAMPLE, cli

from scorep_sigclust import analyze
from scorep_sigclust.builtin.efficiency import sigclust_annotators
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.report.efficiency import FIGURES, headline, pop_efficiency

OFF = Region("MEASUREMENT OFF", role="artificial")


def figures(block):
    return [block[name] for name in FIGURES]


def test_figures_of_a_run_worked_out_on_paper():
    block = pop_efficiency(make_run([ROOT, WORK, SEND, INIT], [[0, 2, 6, 2], [0, 6, 2, 2], [1, 3, 4, 2]]))
    assert figures(block) == pytest.approx([4 / 6, 6 / 10, 4 / 10])
    assert figures(block["without_startup"]) == pytest.approx([4 / 6, 6 / 8, 4 / 8])
    assert (block["model"], block["busiest_rank"]) == ("mpi", 1)


def test_threads_are_workers_and_streams_are_not():
    barrier = Region("!$omp barrier", paradigm="openmp", role="barrier")
    time = [[0, 8, 2, 0], [0, 3, 0, 1], [0, 9, 0, 0], [0, 4, 4, 2], [0, 1, 0, 0], [0, 5, 0, 0]]
    block = pop_efficiency(make_run([ROOT, WORK, SEND, barrier], time, kinds=("thread", "thread", "gpu")))
    assert figures(block) == pytest.approx([4 / 8, 8 / 10, 4 / 10])
    assert figures(block["mpi"]) == pytest.approx([7 / 8, 8 / 10, 7 / 10])
    assert figures(block["threads"]) == pytest.approx([4 / 7, 1, 4 / 7])
    assert block["gpu"] == {"streams": 2, "busy": pytest.approx(0.7)}
    assert "multiplicative" in headline(block) and "GPU" in headline(block)


@pytest.mark.parametrize(
    ("time", "fields", "reason"),
    [
        ([[0, 5, 5, 0], [0, 0, 0, 10]], {"muted": [1]}, "rank 1 recorded nothing"),
        ([[0, 5, 5, 0], [0, 1, 1, 0]], {"damaged": {1: "cut"}}, "rank 1 could be read only in part"),
        ([[0, 5, 5, 0], [0, 2, 2, 6]], {}, "off for longer on rank 1"),
        ([[0, 5, 5, 0], [0, 0, 0, 0]], {}, "rank 1 recorded no time"),
        ([[0, 0, 0, 0], [0, 0, 0, 0]], {}, "no useful time"),
    ],
)
def test_unknown_useful_time_gives_null_and_a_reason(time, fields, reason):
    block = pop_efficiency(make_run([ROOT, WORK, SEND, OFF], time, **fields))
    assert figures(block) == [None] * 3
    assert reason in block["reason"] and reason in headline(block)


def test_a_pause_of_all_ranks_is_left_out_of_the_runtime():
    block = pop_efficiency(make_run([ROOT, WORK, SEND, OFF], [[0, 8, 2, 90], [0, 4, 6, 90]]))
    assert figures(block) == pytest.approx([0.75, 0.8, 0.6])
    assert "only the recorded part" in block["notes"][0]


def test_an_earlier_estimate_stays():
    result = make_result(make_run([ROOT, WORK], [[0, 1]]), [0])
    result.annotations["efficiency"] = {"parallel": 0.25}
    next(sigclust_annotators()).annotate(result, None)
    assert result.annotations["efficiency"] == {"parallel": 0.25} and not result.headlines


def test_command_agrees_with_scoreps_profile_read_by_pycubexr(tmp_path):
    with CubexParser(EXAMPLE / "profile.cubex") as cube:
        time = cube.get_metric_values(cube.get_metric_by_name("time"))
        root = cube.get_root_cnodes()[0]
        # The root's own time is the start of the measurement.
        own = [n for n in root.get_all_children()[1:] if not n.region.name.startswith("MPI_")]
        useful = sum(np.array(time.cnode_values(node, convert_to_exclusive=True)) for node in own)
        runtime = max(time.cnode_values(root, convert_to_inclusive=True))
    done = cli(EXAMPLE, "-o", tmp_path / "out", "--write", "json")
    block = json.loads((tmp_path / "out/clusters.json").read_text())["efficiency"]
    expected = [useful.mean() / useful.max(), useful.max() / runtime, useful.mean() / runtime]
    assert figures(block) == pytest.approx(expected, rel=1e-4)
    assert f"parallel {expected[2]:.0%} = load balance {expected[0]:.0%}" in done.stdout


@pytest.mark.parametrize("name", ["heat-noisy-36", "lulesh-8x2", "tiny-omp-tasks-4x3", "heat-filtered-16"])
def test_profile_and_trace_give_the_same_figures(trace, name):
    of_trace, of_profile = (
        analyze(trace(name) / file, jobs=1).annotations["efficiency"]
        for file in ("traces.otf2", "profile.cubex")
    )
    assert figures(of_profile) == pytest.approx(figures(of_trace), rel=1e-3)
    assert of_profile["model"] == of_trace["model"]


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
def test_real_muted_ranks_give_no_figures(trace, file):
    block = analyze(trace("heat-muted-16") / file, jobs=1).annotations["efficiency"]
    assert figures(block) == [None] * 3 and "2-4,6-15" in block["reason"]


def test_filtered_ranks_do_not_look_idle(trace):
    block = analyze(trace("heat-filtered-16"), jobs=1).annotations["efficiency"]
    assert block["load_balance"] > 0.98
