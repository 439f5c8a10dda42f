import json
import re

import numpy as np
import pytest
from lxml import html
from pycubexr import CubexParser
from support import EXAMPLE, cli, need_tool
from support.archives import CUDA, PTHREAD, STREAM, UNDEFINED, WRAPPER, Trace, otf2_print
from support.report import INIT, ROOT, SEND, WORK, make_run

from scorep_sigclust import analyze
from scorep_sigclust.analyses.efficiency.pop import FIGURES, headline, pop_efficiency
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.profile import FORK_JOIN

OFF = Region("MEASUREMENT OFF", role="artificial")


def figures(block):
    return [block[name] for name in FIGURES]


def test_figures_of_a_run_worked_out_on_paper():
    block = pop_efficiency(make_run([ROOT, WORK, SEND, INIT], [[0, 2, 6, 2], [0, 6, 2, 2], [1, 3, 4, 2]]))
    assert figures(block) == pytest.approx([4 / 6, 6 / 10, 4 / 10])
    assert headline(block) == "parallel 50% = load balance 67% x communication 75%"
    assert figures(block["without_startup"]) == pytest.approx([4 / 6, 6 / 8, 4 / 8])
    assert (block["model"], block["busiest_rank"]) == ("mpi", 1)


def test_threads_are_workers_and_streams_are_not():
    barrier = Region("!$omp barrier", paradigm="openmp", role="barrier")
    time = [[0, 8, 2, 0], [0, 3, 0, 1], [0, 9, 0, 0], [0, 4, 4, 2], [0, 1, 0, 0], [0, 5, 0, 0]]
    block = pop_efficiency(make_run([ROOT, WORK, SEND, barrier], time, kinds=("thread", "thread", "gpu")))
    assert figures(block) == pytest.approx([4 / 8, 8 / 10, 4 / 10])
    assert figures(block["mpi"]) == pytest.approx([7 / 8, 8 / 10, 7 / 10])
    assert figures(block["threads"]) == pytest.approx([4 / 7, 1, 4 / 7])
    assert (block["gpu"]["streams"], block["gpu"]["busy"]) == (2, pytest.approx(0.7))
    assert headline(block) == "parallel 40% = load balance 88% x communication 80% x threads 57%"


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
    assert "describe the rest" in block["notes"][0]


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
    assert (
        f"parallel {block['without_startup']['parallel']:.0%} = load balance {expected[0]:.0%}" in done.stdout
    )


@pytest.mark.parametrize("name", ["heat-noisy-36", "heat-filtered-16"])
def test_profile_and_trace_give_the_same_figures(trace, name):
    of_trace, of_profile = (
        analyze(trace(name) / file, jobs=1).annotations["efficiency"]
        for file in ("traces.otf2", "profile.cubex")
    )
    assert figures(of_profile) == pytest.approx(figures(of_trace), rel=2e-3)  # its window is inferred
    assert of_profile["model"] == of_trace["model"]


@pytest.mark.parametrize("name", ["lulesh-8x2", "tiny-omp-tasks-4x3"])
def test_a_profile_differs_from_its_trace_only_by_forks_and_joins(trace, name):
    of_trace, of_profile = (analyze(trace(name) / file, jobs=1) for file in ("traces.otf2", "profile.cubex"))
    exact, inferred = time_budget(of_trace.run), time_budget(of_profile.run)
    assert inferred.useful.sum() == pytest.approx((exact.useful + exact.fork_join).sum(), rel=2e-3)
    assert any("forks" in note for note in of_profile.annotations["efficiency"]["notes"])


@pytest.mark.parametrize("file", ["traces.otf2", "profile.cubex"])
def test_real_muted_ranks_give_no_figures(trace, file):
    block = analyze(trace("heat-muted-16") / file, jobs=1).annotations["efficiency"]
    assert figures(block) == [None] * 3 and "2-4,6-15" in block["reason"]


def test_filtered_ranks_do_not_look_idle(trace):
    block = analyze(trace("heat-filtered-16"), jobs=1).annotations["efficiency"]
    assert block["load_balance"] > 0.98


def findings_of(result):
    return {finding["kind"]: finding for finding in result.findings}


@pytest.mark.parametrize("created", [False, True])
@pytest.mark.parametrize(("works", "sleeps"), [(1, 0), (1, 9000)])
def test_a_helper_thread_is_no_worker(tmp_path, created, works, sleeps):
    archive = Trace(4)
    for rank, master in enumerate(archive.masters):
        archive.call(master, "compute", lasts=10_000)
        helper = archive.location(archive.processes[rank])
        if created:
            archive.add(helper, "ThreadBegin", archive.world, rank)
        archive.call(helper, "write_log", lasts=works)
        archive.call(helper, archive.region("pthread_cond_wait", PTHREAD, WRAPPER), lasts=sleeps)
    result = analyze(archive.write(tmp_path))
    assert result.annotations["efficiency"]["load_balance"] > 0.99 and not result.findings


def test_threads_that_take_turns_hold_one_core(tmp_path):
    archive = Trace(1)
    archive.call(archive.masters[0], "compute", lasts=100)
    for turn in range(10):
        thread = archive.location(archive.processes[0])
        archive.add(thread, "ThreadBegin", archive.world, turn, after=10 * turn)
        archive.call(thread, "compute", lasts=10)
    assert analyze(archive.write(tmp_path)).annotations["efficiency"]["parallel"] == pytest.approx(1)


def test_idle_openmp_workers_are_named_and_no_rank_is_blamed(trace):
    found = findings_of(analyze(trace("lulesh-8x2")))
    assert found.keys() >= {"idle-threads", "thread-overhead"} and "scattered-imbalance" not in found
    assert "root-cause" not in found or found["root-cause"]["path"][-1].startswith("!$omp")
    assert found["idle-threads"]["ranks"] == list(range(8))
    assert "Forking and joining take" in found["idle-threads"]["text"]


def test_the_time_of_forks_and_joins_is_scalascas(trace):
    run = analyze(trace("lulesh-8x2")).run
    forks = np.concatenate([slab.by_rank(FORK_JOIN).sum(axis=1) for slab in run.window.slabs()])
    assert forks[0] == pytest.approx(0.414, abs=0.001)  # its omp_management on rank 0


def test_copies_count_without_mpi_too(trace):
    (device,) = analyze(trace("casita-output-ocl")).annotations["efficiency"]["gpu"]["devices"]
    assert (device["bytes_in"], device["bytes_out"]) == (13, 13)


def test_a_long_flush_is_a_finding_about_the_measurement(tmp_path):
    archive = Trace(2)
    for master in archive.masters:
        archive.enter(master, "work")
        if master:
            archive.add(master, "BufferFlush", 80, after=10)
        archive.leave(master, "work", 90 if master else 30)
    found = findings_of(analyze(archive.write(tmp_path)))["measurement"]
    assert (found["ranks"], found["seconds"]) == ([1], 70)


def test_waiting_for_a_gpu_is_offload(trace):
    result = analyze(trace("fastotf2-mi300"))
    block = result.annotations["efficiency"]
    assert block["without_startup"]["communication"] == pytest.approx(1) and block["offload"] < 0.001
    assert [one["seconds"] for one in block["gpu"]["devices"]] == pytest.approx([4.74, 1.63], abs=0.005)
    assert findings_of(result).keys() == {"idle-devices", "device-imbalance"}
    assert "heavy_kernel" in result.headlines["Hot spots"]
    assert "communication" not in result.headlines["Efficiency"]


def test_streams_of_one_device_overlap_and_copies_count_apart(tmp_path):
    archive = Trace(1)
    archive.call(archive.masters[0], archive.region("cuCtxSynchronize", CUDA, WRAPPER), lasts=100)
    window = archive.define("RmaWin", archive.string(""), UNDEFINED, 0)
    for name, start in (("CUDA[0:7]", 10), ("CUDA[0:8]", 30), ("CUDA[1:7]", 10)):
        stream = archive.location(archive.processes[0], STREAM, name=name)
        archive.add(stream, "RmaGet", window, 0, 1000, 1)
        archive.add(stream, "RmaOpCompleteBlocking", window, 1, after=5)
        archive.call(stream, archive.region("kernel", CUDA), after=start - 5, lasts=40)
    gpu = analyze(archive.write(tmp_path)).annotations["efficiency"]["gpu"]
    described = [
        (one["name"], one["seconds"], one["copy_seconds"], one["bytes_in"]) for one in gpu["devices"]
    ]
    assert described == [("CUDA[0]", 60, 5, 2000), ("CUDA[1]", 40, 5, 1000)]
    factors = [gpu[name] for name in ("load_balance", "communication", "orchestration", "parallel")]
    assert factors == pytest.approx([50 / 60, 60 / 65, 65 / 100, 50 / 100])


def test_transfers_equal_the_records_that_otf2_print_shows(trace):
    anchor = next(trace("casita-cuda-simple").glob("*.otf2"))
    printed = otf2_print(need_tool("otf2-print"), anchor)
    devices = analyze(anchor).annotations["efficiency"]["gpu"]["devices"]
    for key, record in (("bytes_in", "GET"), ("bytes_out", "PUT")):
        sizes = re.findall(rf"^RMA_{record} .*Bytes: (\d+)", printed, re.MULTILINE)
        assert sum(device[key] for device in devices) == sum(map(int, sizes)) > 0


@pytest.mark.parametrize("paradigm", ["cuda", "hip"])
def test_a_named_range_on_the_host_is_work(paradigm):
    run = make_run([ROOT, Region("assemble", paradigm=paradigm, role="user"), SEND], [[0, 1, 2], [0, 3, 0]])
    block = pop_efficiency(run)
    assert block["load_balance"] == pytest.approx(2 / 3) and "offload" not in block


@pytest.mark.parametrize("name", ["sweep3d-256", "npb-ft-W-16", "heat-noisy-36"])
def test_one_list_of_findings_everywhere_led_by_the_largest(trace, tmp_path, name):
    screen = cli(trace(name), "-o", tmp_path / "out", "--write", "report").stdout
    found = json.loads((tmp_path / "out/clusters.json").read_text())["findings"]
    texts, stakes = [one["text"] for one in found], [one["seconds"] for one in found]
    assert texts and stakes[0] == max(stakes)
    places = [" ".join(screen.split()).index(f"Finding {text}") for text in texts]
    assert places == sorted(places)
    page = html.parse(tmp_path / "out/report.html").getroot()
    assert [one.text_content() for one in page.xpath("//*[@id='findings']//li/p")] == texts
