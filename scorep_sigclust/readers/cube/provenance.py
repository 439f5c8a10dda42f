"""Recognise the CUBE files that scorep-sigclust itself wrote."""

from __future__ import annotations

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube.document import walk_metrics
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.model.definitions import System
from scorep_sigclust.model.waiting import CRITICAL_PATH, DELAY

OUR_PREFIX = "sigclust_"  # of the metrics that a job adds


def is_ours(reader: CubeReader) -> bool:
    return any(metric.name.startswith(OUR_PREFIX) for metric in reader.document.all_metrics())


def damaged_ranks(reader: CubeReader, system: System) -> dict[int, str]:
    """Return the ranks that the job which wrote this file had salvaged, each with the cause."""
    if not is_ours(reader):
        return {}
    ranks = [rank for rank, name in enumerate(system.rank_names) if name.endswith(" (damaged)")]
    return dict.fromkeys(ranks, "its trace could be read only in part")


def added_metrics(reader: CubeReader) -> set[str]:
    """Return the metrics that a job of ours added to the measured ones. Other files have none."""
    added = {name for name in reader.metrics if name.startswith(OUR_PREFIX)}
    if not added:
        return set()
    below_time = {part.name for _, part in walk_metrics(reader.metrics["time"].children)}
    return added | below_time | {DELAY, CRITICAL_PATH}


def check_provenance(reader: CubeReader) -> list[str]:
    """Refuse a file whose ranks are not measured. Return a warning for one that repeats a measurement.

    Remapping drops a file's attributes, so its metrics and its system tree have to tell.
    """
    if f"{OUR_PREFIX}rank_share" in reader.metrics:
        raise InputError(
            f"{reader.path}: is part of a scorep-sigclust result and holds clusters, not ranks; "
            "give the original run, or the profile.cubex beside it"
        )
    if not is_ours(reader):
        return []
    if reader.document.system_nodes[0].name.startswith("ESTIMATE: "):
        raise InputError(f"{reader.path}: holds estimates, not measurements; give the run's own profile")
    return [
        f"{reader.path} comes from a scorep-sigclust result; this is a second analysis of that result's run"
    ]
