"""Computes POP's efficiencies of GPUs, and what was copied to them and back."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from scorep_sigclust.model.arrays import Mask, Numbers, Rows
from scorep_sigclust.model.budget import Budget
from scorep_sigclust.model.devices import DEVICE_ROW, Device, find_devices
from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.text import byte_size, count, name_ranks, percent, seconds

MOST_NAMED = 4


@once_per_run
def used_devices(run: Run) -> dict[int, Device]:
    """Return the devices that ran or copied anything, by their number among all.

    Kokkos' adapter defines one that is only the peer in the host's records of copies.
    """
    if "gpu" not in run.system.location_kinds:
        return {}
    metrics = [name for name in ("time", "bytes_get", "bytes_put") if name in run.profile.metrics]
    used = np.zeros(run.system.location_count, bool)
    for slab in run.profile.slabs():
        for name in metrics:
            used[slab.locations.start : slab.locations.stop] |= slab.values(name).any(axis=1)
    devices = enumerate(find_devices(run.system))
    return {number: device for number, device in devices if used[device.streams].any()}


def device_efficiency(run: Run, budget: Budget, window: float) -> dict[str, Any]:
    """Return the `gpu` block. A profile has no times of copies, so it lacks two of the factors."""
    devices = list(used_devices(run).values())
    timed = run.device_times is not None
    if run.device_times is None:
        rows = _from_profile(run, budget, devices, window)
    else:
        rows = run.device_times[list(used_devices(run))]
    busy = rows["kernels"]
    active = rows["kernels"] + rows["nccl"] + rows["copies"]
    streams = list(chain.from_iterable(device.streams for device in devices))
    block: dict[str, Any] = {
        "streams": len(streams),
        "busy": float(budget.useful[streams].mean() / window),
        "parallel": min(float(busy.mean()) / window, 1.0),
        **dict.fromkeys(("load_balance", "communication", "orchestration")),
    }
    if busy.any():
        block["load_balance"] = float(busy.mean() / busy.max())
    if busy.any() and timed:
        block["communication"] = float(busy.max() / active.max())
        block["orchestration"] = min(float(active.max()) / window, 1.0)
    block["devices"] = [
        {
            "rank": device.ranks[0],
            "ranks": device.ranks,
            "name": device.name,
            "seconds": float(row["kernels"]),
            "nccl_seconds": float(row["nccl"]),
            "copy_seconds": float(row["copies"]) if timed else None,
            "bytes_in": int(row["bytes_in"]),
            "bytes_out": int(row["bytes_out"]),
        }
        for device, row in zip(devices, rows, strict=True)
    ]
    return block


def _from_profile(run: Run, budget: Budget, devices: list[Device], window: float) -> Rows:
    """Return DEVICE_ROW as the sums over each device's streams."""
    everywhere = np.ones(len(run.tree), bool)
    by_location = {
        "kernels": budget.useful,
        "nccl": _by_location(run, "time", run.tree.where(lambda region: region.is_communication_kernel)),
        # Score-P records a copy as one-sided communication of the stream.
        "bytes_in": _by_location(run, "bytes_get", everywhere),
        "bytes_out": _by_location(run, "bytes_put", everywhere),
    }
    rows = np.zeros(len(devices), DEVICE_ROW)
    for name, values in by_location.items():
        rows[name] = [values[device.streams].sum() for device in devices]
    for name in ("kernels", "nccl"):
        rows[name] = rows[name].clip(max=window)
    return rows


def _by_location(run: Run, metric: str, paths: Mask) -> Numbers:
    if metric not in run.profile.metrics:
        return np.zeros(run.system.location_count, np.uint64)
    return np.concatenate([slab.values(metric).sum(axis=1, where=paths) for slab in run.window.slabs()])


def device_name(device: Mapping[str, Any], rank_count: int) -> str:
    return f"{device['name']} of {name_ranks(device['ranks'])}" if rank_count > 1 else str(device["name"])


def device_lines(gpu: Mapping[str, Any], rank_count: int) -> dict[str, str]:
    """Return the lines for the terminal, by label."""
    devices = gpu["devices"]
    if len(devices) <= MOST_NAMED:
        work = ", ".join(f"{device_name(one, rank_count)} works {seconds(one['seconds'])}" for one in devices)
    else:
        times = [device["seconds"] for device in devices]
        work = f"{count(len(devices), 'device')} work {seconds(min(times))} to {seconds(max(times))}"
    lines = {"GPUs": f"{work}: busy {percent(gpu['parallel'])} of the time"}
    if gpu["load_balance"] and len(devices) > 1:
        lines["GPUs"] += f", load balance {percent(gpu['load_balance'])}"
    in_nccl = max(device["nccl_seconds"] for device in devices)
    if in_nccl:
        lines["GPUs"] += f"; a GPU communicates or waits in NCCL for up to {seconds(in_nccl)}"
    bytes_in = sum(device["bytes_in"] for device in devices)
    bytes_out = sum(device["bytes_out"] for device in devices)
    if bytes_in or bytes_out:
        lines["Transfers"] = f"{byte_size(bytes_in)} into the GPUs, {byte_size(bytes_out)} out of them"
        copying = max(device["copy_seconds"] or 0 for device in devices)
        if copying:
            lines["Transfers"] += f"; a GPU copies for up to {seconds(copying)} without running a kernel"
    return lines
