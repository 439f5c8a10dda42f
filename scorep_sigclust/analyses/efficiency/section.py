"""Shows the hot spots and the efficiencies in the report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from scorep_sigclust.analyses.efficiency.devices import device_lines, device_name
from scorep_sigclust.analyses.efficiency.hot_spots import HotSpots
from scorep_sigclust.analyses.efficiency.pop import Efficiency, factors, startup_line
from scorep_sigclust.analyses.efficiency.thresholds import ACCEPTABLE, MIN_HOT_SPOT_IN_REPORT
from scorep_sigclust.model.blocks import Block, Cell, Evidence, KeyFigure, Listing, Name, Paragraph
from scorep_sigclust.model.findings import functions_of
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.result import Result
from scorep_sigclust.plugin import Context
from scorep_sigclust.text import byte_size, figure, percent, seconds, source_line

MOST_DEVICES = 16
MOST_HOT_SPOTS = 12
TIMES = "\N{MULTIPLICATION SIGN}"
COLUMNS = {
    "load_balance": "Load balance",
    "communication": f"{TIMES} Communication",
    "offload": f"{TIMES} Offload",
    "io": f"{TIMES} I/O",
    "parallel": "= Parallel",
}
RATED_KINDS = (
    "imbalance",
    "scattered-imbalance",
    "communication",
    "serialisation",
    "idle-threads",
    "thread-overhead",
    "device-imbalance",
    "idle-devices",
)
LABELS = {
    "communication": "communication efficiency",
    "threads": "thread efficiency",
    "offload": "offload efficiency",
    "I/O": "I/O efficiency",
}


def hot_spot_section(result: Result, context: Context) -> Iterator[Block]:
    """Yield the table of the costliest functions."""
    hot_spots = result.products[HotSpots]
    entries = hot_spots.entries(MOST_HOT_SPOTS)
    if not entries:
        return
    least = min(MIN_HOT_SPOT_IN_REPORT * hot_spots.capacity, entries[0]["seconds"])
    entries = [entry for entry in entries if entry["seconds"] >= least]
    listed = {entry["full_name"] for entry in entries}
    named = [
        place
        for place, finding in enumerate(result.findings)
        if finding["kind"] in ("overhead", "measurement") or functions_of(finding) & listed
    ]
    yield Evidence(named, "Hot spots")
    rows = []
    for entry, on_devices in zip(entries, hot_spots.on_devices, strict=False):
        share = "on GPUs" if on_devices else percent(entry["seconds"] / (hot_spots.capacity or 1))
        rows.append(_hot_spot_row(entry, share))
    yield Listing(["Function", "Source", "Own time", "Share", "With its calls", "Visits"], rows)
    caption = "Each function over all its call paths, in the window of the mean rank"
    if result.run.system.location_count > result.run.rank_count:
        caption += ", with its threads summed"
    if result.run.window.overhead:
        caption += ", less the estimated overhead"
    yield Paragraph(f"{caption}. The time of an MPI call includes its waiting.", soft=True)


def _hot_spot_row(entry: Mapping[str, Any], share: str) -> list[Cell]:
    source: Cell = ""
    if entry["file"]:
        source = Name(source_line(entry["file"], entry["line"]), entry["file"])
    visits = f"{entry['visits']:,.0f}" if entry["visits"] % 1 == 0 else figure(entry["visits"])
    name = Name(entry["function"], entry["full_name"])
    return [name, source, seconds(entry["seconds"]), share, seconds(entry["inclusive"]), visits]


def efficiency_section(result: Result, context: Context) -> Iterator[Block]:
    """Yield the efficiencies, and the notes that say how to read them."""
    efficiency = result.products[Efficiency]
    block = efficiency.block
    mark = " (estimate)" if efficiency.estimated else ""
    if not efficiency.known:
        yield Paragraph(f"Not known: {block['reason']}.")
        return
    window = block["without_startup"]
    yield Evidence.for_kinds(result.findings, RATED_KINDS, "Efficiencies")
    yield KeyFigure(percent(window["parallel"]), f"parallel efficiency{mark}")
    for name, share in factors(window).items():
        prefix = "MPI " if "mpi" in window and name in ("load balance", "communication") else ""
        yield KeyFigure(percent(share), f"{prefix}{LABELS.get(name, name)}{mark}")
    parts = {
        f"In the window{mark}": window,
        "… its MPI factor": window.get("mpi"),
        "… its thread factor": window.get("threads"),
    }
    names = [name for name in COLUMNS if name in window]
    rows = []
    for label, part in parts.items():
        if part:
            rows.append([label, *(_cell(part.get(name)) for name in names)])
    yield Listing(["", *(COLUMNS[name] for name in names)], rows)
    of_mpi = window.get("mpi", window)
    if of_mpi.get("transfer"):
        yield Paragraph(_communication_text(of_mpi, window["runtime"], "mpi" in window))
    if "gpu" in block:
        yield _devices(block["gpu"]["devices"], window["runtime"], result.run.rank_count)
    has_mpi = bool(result.run.tree.mpi.any())
    for note in (*_model_notes(block, result.run.rank_count, has_mpi, result.run.focus), *block["notes"]):
        yield Paragraph(note, soft=True)


def _communication_text(of_mpi: Mapping[str, Any], runtime: float, is_hybrid: bool) -> str:
    recorded = seconds(runtime)
    ideal = seconds(of_mpi["transfer"] * runtime)
    length = "hardly changes" if ideal == recorded else f"lasts {ideal} instead of {recorded}"
    return (
        f"{'MPI communication' if is_hybrid else 'Communication'} efficiency is serialisation "
        f"{percent(of_mpi['serialisation'])} {TIMES} transfer {percent(of_mpi['transfer'])}. "
        f"Replayed on a network that takes no time, the window {length}. "
        "Serialisation is what is lost even then, as ranks wait for each other's work in turn."
    )


def _cell(share: float | None) -> str:
    if share is None:
        return ""
    return f"▼ {percent(share)}" if share < ACCEPTABLE else percent(share)


def _devices(devices: list[dict[str, Any]], window: float, rank_count: int) -> Listing:
    rows = [
        [
            device_name(device, rank_count),
            seconds(device["seconds"]),
            percent(device["seconds"] / window),
            byte_size(device["bytes_in"]),
            byte_size(device["bytes_out"]),
        ]
        for device in sorted(devices, key=lambda device: -device["seconds"])[:MOST_DEVICES]
    ]
    return Listing(["Busiest GPUs", "Kernels", "Busy", "Copied in", "Copied out"], rows)


def _model_notes(
    efficiency: Mapping[str, Any], rank_count: int, has_mpi: bool, focus: Focus | None
) -> Iterator[str]:
    if focus:
        yield f"The window is narrowed to {focus}."
    elif has_mpi:
        yield "The window runs from leaving MPI_Init to entering MPI_Finalize."
    startup = startup_line(efficiency)
    if startup:
        yield f"{startup}."
    yield (
        "Load balance is the mean useful time over the highest, and communication efficiency is the highest "
        f"over the runtime. Useful time is outside MPI, the thread runtime and the measurement. "
        f"▼ marks a figure below {percent(ACCEPTABLE)}."
    )
    if efficiency.get("model") == "multiplicative":
        yield (
            "This is a hybrid run, rated by POP's multiplicative model: every OpenMP thread is a worker, "
            "idle or not. The MPI factor takes the master threads' time outside MPI as useful, and the "
            "thread factor is what remains."
        )
    if "io" in efficiency:
        yield (
            "File I/O is neither useful time nor communication. I/O efficiency is the highest useful time "
            "over the highest sum of useful and I/O time. Communication efficiency is then that sum over the "
            "runtime."
        )
    if "offload" in efficiency:
        yield (
            "The time in which a host drives a GPU or waits for it counts as load. Offload efficiency is the "
            "share of that load in which the host computes, so it is low where the GPUs do the work."
        )
    if "gpu" in efficiency:
        for label, line in device_lines(efficiency["gpu"], rank_count).items():
            yield f"{label}: {line}."
