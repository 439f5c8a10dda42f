"""The GPUs of a run, and the streams and ranks that use each."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence

import numpy as np

from scorep_sigclust.model.definitions import System, SystemNode
from scorep_sigclust.records import dataclass

DEVICE_ATTRIBUTE = "sigclust::device"  # of a stream in profile.cubex

# One row per device, in the order of find_devices(), for the window. The times are seconds, and do not
# overlap: the device computed (`kernels`), or else ran a communication kernel (`nccl`), or else copied.
# `course` has the shares of those three, out of FULL_SHARE, in equal steps from `first` to `last`. These are
# the seconds from the run's first event at which the device begins and ends its work, in the window or not.
COURSE_STEPS = 480
FULL_SHARE = 255
DEVICE_ROW = np.dtype(
    [
        ("kernels", "f8"),
        ("nccl", "f8"),
        ("copies", "f8"),
        ("bytes_in", "u8"),
        ("bytes_out", "u8"),
        ("first", "f8"),
        ("last", "f8"),
        ("course", "u1", (COURSE_STEPS, 3)),
    ]
)

_DEFAULT_STREAM_NAME = re.compile(r"(.*\[[0-9]+):[0-9]+\]")  # as in CUDA[device:stream]


@dataclass(frozen=True)
class Device:
    """One GPU, with the ranks and streams that use it."""

    name: str
    ranks: list[int]
    streams: list[int]  # locations


def device_label(nodes: Sequence[SystemNode], place: int) -> str:
    """Name a device's node in the system tree, as in "ROCm Device 0 on node17"."""
    node = nodes[place]
    name = node.name if node.name.startswith(node.kind) else f"{node.kind} {node.name}"
    return name if node.parent is None else f"{name} on {nodes[node.parent].name}"


def find_devices(system: System) -> list[Device]:
    """Group the streams by their device in the system tree.

    Before Score-P 8 the tree has no devices. Then only a stream's name tells its device, and only within its
    rank, since each process numbers the GPUs that it can see.
    """
    streams_by_device: dict[Hashable, list[int]] = {}
    for location, kind in enumerate(system.location_kinds):
        if kind == "gpu":
            name = system.location_names[location]
            in_rank = system.location_ranks[location], _device_in_name(name) or name
            device = system.stream_devices.get(location, in_rank)
            streams_by_device.setdefault(device, []).append(location)
    return [
        Device(_name(system, streams), np.unique(system.location_ranks[streams]).tolist(), streams)
        for streams in streams_by_device.values()
    ]


def _device_in_name(stream_name: str) -> str | None:
    """Return "CUDA[0]" for the stream "CUDA[0:7]", and None for a stream that was renamed."""
    match = _DEFAULT_STREAM_NAME.match(stream_name)
    return f"{match[1]}]" if match else None


def _name(system: System, streams: list[int]) -> str:
    """Name a device after the first of its streams that the program has not renamed, if there is one."""
    for stream in streams:
        name = _device_in_name(system.location_names[stream])
        if name:
            return name
    return system.stream_devices.get(streams[0], system.location_names[streams[0]])
