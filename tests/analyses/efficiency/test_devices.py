"""GPUs as Score-P 8 and later define them: a stream in a context, under a node for its device."""

import _otf2
import numpy as np
import pytest
from support.archives import CUDA, RANK_LOCATIONS, STREAM, WRAPPER, Trace

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.sections import timeline_section
from scorep_sigclust.model.blocks import BandChart

KERNEL, ACCELERATOR, STRING = 40, 2, 11
NCCL_NAMES = [
    "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*, unsigned long, ncclWork*)",
    "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t",
    "ncclAllReduceRingLLKernel_sum_f32",
    "void rcclGenericKernel<4, false>(ncclDevComm*)",
]


class GpuTrace(Trace):
    """Each host waits for 100 ticks."""

    def __init__(self, ranks):
        super().__init__(ranks)
        for master in self.masters:
            self.call(master, self.region("cudaDeviceSynchronize", CUDA, WRAPPER), lasts=100)

    def device(self, name, *uuids):
        node = self.define("SystemTreeNode", self.string(name), self.string("CUDA Device"), self.node)
        for uuid in uuids:
            value = _otf2.AttributeValue(stringRef=self.string(uuid))
            self.definitions.append(("SystemTreeNodeProperty", node, self.string("UUID"), STRING, value))
        return node

    def stream(self, rank, device, name="CUDA[0:7]"):
        context = self.process("context", ACCELERATOR, self.processes[rank], device)
        return self.location(context, STREAM, name=name)

    def kernel(self, stream, lasts, after=0, name="axpy"):
        self.call(stream, self.region(name, CUDA, KERNEL), lasts=lasts, after=after)

    def gpu(self, directory):
        return analyze(self.write(directory), jobs=1).annotations["efficiency"].get("gpu")


def described(gpu, *keys):
    return [tuple(device[key] for key in keys) for device in gpu["devices"]]


def test_ranks_that_take_turns_keep_one_gpu_busy(tmp_path, monkeypatch):
    monkeypatch.setattr("scorep_sigclust.readers.otf2.tasks.MOST_LOCATIONS", 1)  # a task per rank
    archive = GpuTrace(4)
    device = archive.device("0")
    for rank in range(4):
        archive.kernel(archive.stream(rank, device), 40, after=20 * rank)
    result = analyze(archive.write(tmp_path / "run"), tmp_path / "out", jobs=1)
    assert not result.findings
    for one in (result, analyze(tmp_path / "out/profile.cubex")):
        gpu = one.annotations["efficiency"]["gpu"]
        assert described(gpu, "ranks", "seconds") == [([0, 1, 2, 3], 100)] and gpu["parallel"] == 1


def test_the_names_of_streams_do_not_make_devices(tmp_path):
    archive = GpuTrace(1)
    first, second = archive.device("0"), archive.device("1")
    archive.kernel(archive.stream(0, first, "halo"), 30)
    archive.kernel(archive.stream(0, first, "interior"), 50)
    archive.kernel(archive.stream(0, second, "halo"), 10)
    expected = [("CUDA Device 0 on host", 50), ("CUDA Device 1 on host", 10)]
    assert described(archive.gpu(tmp_path), "name", "seconds") == expected


@pytest.mark.parametrize(
    ("uuids", "ranks"), [([["a"], ["a"]], [[0, 1]]), ([["a"], ["b"]], [[0], [1]]), ([["a", "b"]], [[0], [1]])]
)
def test_uuids_tell_whether_two_ranks_have_the_same_gpu(tmp_path, uuids, ranks):
    archive = GpuTrace(2)
    nodes = [archive.device(str(number), *own) for number, own in enumerate(uuids)]
    for rank, node in enumerate((nodes[0], nodes[-1])):
        archive.kernel(archive.stream(rank, node), 50)
    assert [device["ranks"] for device in archive.gpu(tmp_path)["devices"]] == ranks


@pytest.mark.parametrize("has_kernels", [True, False])
def test_the_empty_stream_of_kokkos_is_no_gpu(tmp_path, has_kernels):
    archive = GpuTrace(1)
    archive.stream(0, archive.device("Kokkos"), "Kokkos Stream")
    if has_kernels:
        archive.kernel(archive.stream(0, archive.device("0")), 100)
    gpu = archive.gpu(tmp_path)
    if has_kernels:
        assert described(gpu, "name", "seconds") == [("CUDA[0]", 100)]
        assert gpu["streams"] == gpu["busy"] == gpu["load_balance"] == 1
    else:
        assert gpu is None


@pytest.mark.parametrize("name", NCCL_NAMES)
def test_nccl_kernels_are_communication(tmp_path, name):
    archive = GpuTrace(2)
    for rank, work in enumerate((80, 20)):
        stream = archive.stream(rank, archive.device(str(rank)))
        archive.kernel(stream, work, name="pack_for_ncclKernel")
        archive.kernel(stream, 90 - work, name=name)
    gpu = analyze(archive.write(tmp_path / "run"), tmp_path / "out", jobs=1).annotations["efficiency"]["gpu"]
    factors = [gpu[key] for key in ("load_balance", "communication", "orchestration")]
    assert factors == pytest.approx([50 / 80, 80 / 90, 90 / 100])
    from_profile = analyze(tmp_path / "out/profile.cubex").annotations["efficiency"]["gpu"]
    for block in (gpu, from_profile):
        assert described(block, "seconds", "nccl_seconds") == [(80, 10), (20, 70)]


def test_a_copy_within_a_device_brings_no_bytes_in(tmp_path):
    archive = GpuTrace(1)
    stream, other = (archive.stream(0, archive.device(name), f"CUDA[{name}:7]") for name in "01")
    archive.group(RANK_LOCATIONS, [other, stream, archive.masters[0]], CUDA)
    window = archive.define("RmaWin", archive.string(""), archive.comm([2, 1, 0], paradigm=CUDA), 0)
    host, itself, neighbour = range(3)
    copies = [("RmaGet", host, 1), ("RmaGet", itself, 20), ("RmaGet", neighbour, 300), ("RmaPut", host, 4000)]
    for kind, peer, size in copies:
        archive.add(stream, kind, window, peer, size, 42)
        archive.add(stream, "RmaOpCompleteBlocking", window, 42, after=5)
    assert described(archive.gpu(tmp_path), "bytes_in", "bytes_out", "copy_seconds") == [(301, 4000, 20)]


def test_openmp_target_waits_for_its_kernel(tmp_path):
    target, taskwait = 25, 22
    archive = Trace(1)
    archive.call(archive.masters[0], "prepare", lasts=50)
    archive.call(archive.masters[0], archive.region("!$omp target @a.c:5", target, taskwait), lasts=50)
    device = archive.define("SystemTreeNode", archive.string("0"), archive.string("OMP Target"), archive.node)
    stream = archive.location(archive.process("", ACCELERATOR, archive.processes[0], device), STREAM)
    kernel = archive.region("!$omp target (kernel execution) @a.c:5", target, KERNEL)
    archive.call(stream, kernel, after=50, lasts=50)
    efficiency = analyze(archive.write(tmp_path), jobs=1).annotations["efficiency"]
    assert efficiency["gpu"]["parallel"] == efficiency["offload"] == 0.5


def device_chart(result):
    _, devices = (block for block in timeline_section(result, None) if isinstance(block, BandChart))
    return devices


def test_the_timeline_has_a_band_per_device(tmp_path):
    archive = GpuTrace(2)
    first = archive.device("0")
    archive.kernel(archive.stream(0, first), 30, after=10)
    archive.kernel(archive.stream(0, first, "CUDA[0:8]"), 30, after=20)
    archive.kernel(archive.stream(1, archive.device("1"), "<b>[1:7]"), 20, after=70, name=NCCL_NAMES[0])
    chart = device_chart(analyze(archive.write(tmp_path / "run"), tmp_path / "out", jobs=1))
    expected = {"CUDA[0] of rank 0": (0, 10, 50), "<b>[1] of rank 1": (1, 70, 90)}
    assert list(chart.shares) == list(expected)
    for name, (activity, start, end) in expected.items():
        shares = np.array(chart.shares[name])
        step = chart.seconds / len(shares)
        busy = np.flatnonzero(shares[:, activity] > 0.5)
        assert [busy[0] * step, (busy[-1] + 1) * step] == pytest.approx(
            [start - chart.start, end - chart.start], abs=step
        )
        assert shares.sum() * step == pytest.approx(end - start)
    assert "&lt;b&gt;[1] of rank 1" in (tmp_path / "out/report.html").read_text()


def test_of_many_devices_the_timeline_shows_some_from_the_busiest_to_the_least_busy(tmp_path):
    archive = GpuTrace(40)
    for rank in range(40):
        archive.kernel(archive.stream(rank, archive.device(str(rank))), 10 + rank)
    names = list(device_chart(analyze(archive.write(tmp_path), jobs=1)).shares)
    assert (len(names), names[0], names[-1]) == (16, "CUDA[0] of rank 39", "CUDA[0] of rank 0")
