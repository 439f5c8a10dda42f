"""Reads an archive into a Run. The steps are:

1. Divide the ranks into tasks (tasks.py), read each (worker.py), and merge the results (partial.py).
2. Read again those ranks whose window one pass could not find (windows.py).
3. Join the tasks' call trees (paths.py and pruning.py), and put a profile on top of their values (values.py).
4. Time the GPUs (devices.py), apply the focus, and let the collectors finish.
"""

from __future__ import annotations

import functools
import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from scorep_sigclust import __version__
from scorep_sigclust.errors import InputError, SigclustError
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.system import describe_system
from scorep_sigclust.formats.otf2.tables import TableRows, build_tables
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.definitions import System
from scorep_sigclust.model.devices import DEVICE_ROW
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.products import Products
from scorep_sigclust.model.run import LEVELS, MESSAGE_PARAMETERS, Run
from scorep_sigclust.plugin import Context
from scorep_sigclust.plugin.guards import blamed
from scorep_sigclust.plugin.settings import EXECUTION_OPTIONS
from scorep_sigclust.readers.otf2.feeding import describe_reading
from scorep_sigclust.readers.otf2.focusing import check_span, focus_ticks
from scorep_sigclust.readers.otf2.oddities import event_warnings, partner_warnings, settle_counters
from scorep_sigclust.readers.otf2.origin import OwnEvents, TraceOrigin
from scorep_sigclust.readers.otf2.partial import Partial, merge_partials
from scorep_sigclust.readers.otf2.paths import PathNames, TreeJoiner, program_region
from scorep_sigclust.readers.otf2.pruning import without_empty_paths, without_private_parameters
from scorep_sigclust.readers.otf2.tasks import divide, rank_bytes
from scorep_sigclust.readers.otf2.time_step import time_step
from scorep_sigclust.readers.otf2.values import BlockValues, column_types, namesakes
from scorep_sigclust.readers.otf2.windows import check_clocks, correct_windows
from scorep_sigclust.readers.otf2.worker import Worker


def read_trace(path: Path, context: Context) -> Run:
    """Read the archive whose anchor file is `path`."""
    archive = Archive(path)
    system = describe_system(archive.ranks)
    tasks = divide(archive.location_files)
    focus = Focus.of(context.settings["focus"])
    worker = _worker(archive, system, focus_ticks(focus, archive, tasks, context.engine), context)
    _claim_scratch(archive, context)
    merge = functools.partial(merge_partials, context.collectors)
    sizes = [task.size for task in tasks]
    partial = context.engine.reduce(worker, tasks, merge, sizes, "reading")
    check_clocks(partial, archive.files.anchor)
    corrections = correct_windows(partial, worker.focus)
    if corrections.spans:  # the tasks without such a rank only load what they have saved
        worker = replace(worker, windows=corrections.spans)
        partial = context.engine.reduce(worker, tasks, merge, sizes, "reading again")
    run, paths = assemble(archive, system, worker.table_rows, partial, worker.time_step)
    run.warnings += corrections.warnings
    run.device_times = np.empty(0, DEVICE_ROW)
    if "gpu" in system.location_kinds:
        from scorep_sigclust.readers.otf2.devices import device_times

        run.device_times = device_times(archive, system, partial, context.engine)
    if focus and not focus.region:
        check_span(focus, partial, archive.definitions.clock.resolution)
        run = replace(run, focus=focus)
    run = run.focused(focus)
    finishing = [collector for collector in context.collectors if collector.finish]
    if finishing:
        reading = describe_reading(run, archive, worker.table_rows, partial.blocks, paths, sizes)
        for collector in finishing:
            assert collector.finish
            run.collected[collector.name] = collector.finish(run.collected[collector.name], reading, context)
    return run


def _worker(archive: Archive, system: System, focus: tuple[int, int], context: Context) -> Worker:
    metrics = archive.columns.metrics
    texts = {}
    if context.collectors:
        texts = {number: string.text for number, string in archive.definitions.spaces["string"].items()}
    step = 0
    if "messages" in context.writers:
        step = time_step(archive, context.settings.get("time_error"))
    return Worker(
        EventFiles(archive.files, archive.anchor),
        build_tables(archive, _rate_weights(archive, context)),
        column_types(metrics),
        namesakes(metrics),
        archive.definitions.clock.resolution,
        context.scratch,
        time_step=step,
        focus=focus,
        salvage=context.settings["salvage"],
        use_library=context.settings["reader"] == "otf2",
        collectors=context.collectors,
        names=PathNames(archive.regions.list, texts),
        location_count=system.location_count,
        per_host=context.local_scratch if context.per_host else None,
    )


def _rate_weights(archive: Archive, context: Context) -> dict[int, tuple[float, float]]:
    """Return each column's weights in the rate that is followed over time, such as the memory latency.

    The first plugin's rate that the counters allow is taken. The fold must know it before it reads events.
    """
    counters = {}
    for column, metric in enumerate(archive.columns.metrics):
        if metric.counter and metric.combine == "sum":
            counters[column] = metric.name
    if not counters:
        return {}
    for rate in context.registry.rates:
        with blamed(context.registry.rates.origins[rate.name], f"rate {rate.name}"):
            weights = rate.weights(list(dict.fromkeys(counters.values())), context)
            if weights:
                return {column: weights[name] for column, name in counters.items() if name in weights}
    return {}


def _claim_scratch(archive: Archive, context: Context) -> None:
    """Record which job the scratch files are for, or check that a resumed job is the very same."""
    settings = sorted(
        (name, repr(value)) for name, value in context.settings.items() if name not in EXECUTION_OPTIONS
    )
    definitions = archive.files.definitions.stat()
    parts = {
        "input has": (
            archive.anchor,
            definitions.st_size,
            definitions.st_mtime_ns,
            sorted(archive.listing.items()),
        ),
        "options have": (settings, str(context.scratch)),
        "software has": (__version__, context.registry.loaded),
    }
    record = context.scratch / "job"
    digests = [hashlib.blake2b(repr(part).encode()).hexdigest() for part in parts.values()]
    if not record.exists():
        record.write_text("\n".join(digests))
        return
    for what, before, now in zip(parts, record.read_text().split(), digests, strict=False):
        if before != now:
            raise SigclustError(
                f"--resume: the {what} changed since the interrupted job; run without --resume"
            )


def assemble(
    archive: Archive, system: System, tables: TableRows, partial: Partial, step: int = 0
) -> tuple[Run, dict[bytes, Ints]]:
    """Build the run from what was read. Also return the path of each node of each task's tree."""
    events = np.concatenate([block.events for block in partial.blocks]).astype(np.int64)
    if not events.any():
        cause = f" that can be salvaged ({next(iter(partial.damaged.values()))})" if partial.damaged else ""
        raise InputError(f"{archive.files.anchor}: has no events{cause}; copy or record it again")
    resolution = archive.definitions.clock.resolution
    tree, paths = TreeJoiner(archive.definitions, archive.regions.list).join(b.tree for b in partial.blocks)
    tree, paths = without_empty_paths(tree, paths, partial.blocks)
    tree, paths, parameter_warnings = without_private_parameters(tree, paths, partial.blocks, system)
    counter_warnings = settle_counters(archive, partial)
    values = BlockValues(partial, archive.columns.metrics, system, paths, len(tree), resolution)
    for rank in partial.damaged:
        system.rank_names[rank] += " (damaged)"
    apart = _set_apart(archive, partial)
    misnamed = partial.oddities.get("misnamed leave")
    origin = TraceOrigin(
        archive=archive,
        tables=tables,
        blocks=partial.blocks,
        location_events=events,
        first_time=partial.first_time,
        last_time=partial.last_time,
        time_step=step,
        misnamed_leaves=misnamed.ranks.tolist() if misnamed else [],
    )
    run = Run(
        archive.files.anchor,
        "trace",
        system,
        tree,
        values.profile(),
        classes={level: _refined(partial.classes[level].labels(), apart) for level in LEVELS},
        parameter_classes={name: partial.classes[f"{name} vary"].labels() for name in MESSAGE_PARAMETERS},
        loose_classes={"exchanges": _refined(partial.classes["exchanges"].labels(), apart), "program": apart},
        events=int(events.sum()),
        size=archive.size,
        rank_events=np.add.reduceat(events, system.first_location[:-1]),
        rank_sizes=np.array([rank_bytes(locations) for locations in archive.location_files]),
        duration=(partial.last_time - partial.first_time) / resolution,
        time_error=archive.anchor.time_error,
        damaged=partial.damaged,
        muted=partial.muted,
        warnings=[
            *archive.warnings,
            *event_warnings(partial),
            *counter_warnings,
            *parameter_warnings,
            *partner_warnings(archive, tree),
        ],
        partners=values.partners,
        latency_timeline=values.latency_timeline,
        collected=partial.collected,
        detach=values.load,
        products=Products({TraceOrigin: origin, OwnEvents: OwnEvents()}),
    )
    return run, paths


def _set_apart(archive: Archive, partial: Partial) -> Ints:
    """Label the ranks that are never alike, whatever their calls: by program, muted, and damaged."""
    strings, places = np.unique(
        np.concatenate([block.programs for block in partial.blocks]), return_inverse=True
    )
    names = [program_region(archive.definitions.text(string)).name for string in strings.tolist()]
    apart: Ints = ClassTable.of(names).labels()[places] + 2  # after the two labels below
    apart[partial.muted] = 0
    apart[list(partial.damaged)] = 1
    return apart


def _refined(labels: Ints, apart: Ints) -> Ints:
    """Split the classes in `labels` wherever their ranks differ in `apart`."""
    if apart.min() == apart.max():
        return labels
    return ClassTable.of((labels.astype(np.int64) * (int(apart.max()) + 1) + apart).tolist()).labels()
