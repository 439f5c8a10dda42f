"""Writes the directory with which a second run records only the kept ranks."""

from __future__ import annotations

import json
from collections.abc import Collection
from importlib.resources import files
from pathlib import Path

from scorep_sigclust.formats.summary import write_summary
from scorep_sigclust.paths import SUMMARY_NAME
from scorep_sigclust.recording.filter_file import FILTER_NAME, write_text
from scorep_sigclust.recording.second_run.earlier import COPY_IN_PLAN, PLAN_FORMAT, PLAN_NAME, Earlier
from scorep_sigclust.recording.second_run.survey import memory_setting
from scorep_sigclust.staging import staged

LAUNCH, FILTER, SELECTIVE = "launch", "others.filter", "others.selective"

_MARK = b"# Written by scorep-sigclust plan."
_EXCLUDE_ALL = """\
# For the ranks that are not kept. MPI calls and OpenMP constructs ignore filters.
SCOREP_REGION_NAMES_BEGIN
  EXCLUDE *
SCOREP_REGION_NAMES_END
"""
# With a selective file, a process starts with recording off and waits for the regions that the file names.
_NEVER_ENTERED = "scorep_sigclust_region_that_never_occurs\n"


def write_plan(earlier: Earlier, target: Path, mute: bool, force: bool = False) -> None:
    script = files(__package__).joinpath("launch.sh").read_text("ascii")
    script = script.replace("@RANKS@", str(earlier.rank_count)).replace(
        "@MODE@", "mute" if mute else "filter"
    )
    script = script.replace("@KEPT@", " ".join(map(str, earlier.kept)))
    kept_filter = earlier.new_filter or earlier.used_filter
    script = script.replace("@FILTER@", "new" if earlier.new_filter else "used" if kept_filter else "none")
    script = script.replace("@MEMORY@", planned_memory(earlier))
    with staged(target, [earlier.path], force, manifest=_manifest) as stage:
        launch = stage.output / LAUNCH
        launch.touch(mode=0o777)  # less the umask
        launch.write_text(script, "ascii")
        (stage.output / FILTER).write_text(_EXCLUDE_ALL, "ascii")
        if kept_filter:
            write_text(stage.output / FILTER_NAME, kept_filter)
        if mute:
            (stage.output / SELECTIVE).write_text(_NEVER_ENTERED, "ascii")
        (stage.output / PLAN_NAME).write_text(json.dumps({"format": PLAN_FORMAT}) + "\n", "ascii")
        (stage.output / COPY_IN_PLAN).mkdir()
        write_summary(earlier.summary, stage.output / COPY_IN_PLAN)


def planned_memory(earlier: Earlier) -> str:
    """Return the value of SCOREP_TOTAL_MEMORY, or nothing if the result does not say."""
    return memory_setting(earlier.forecast.memory) if earlier.forecast and earlier.forecast.memory else ""


def _manifest(directory: Path) -> Collection[str] | None:
    try:
        with (directory / LAUNCH).open("rb") as launch:
            head = launch.read(1000)
    except OSError:
        return None
    ours = [LAUNCH, FILTER, PLAN_NAME, COPY_IN_PLAN, f"{COPY_IN_PLAN}/{SUMMARY_NAME}"]
    if b"sigclust_filter='new'" in head or b"sigclust_filter='used'" in head:
        ours.append(FILTER_NAME)
    return ours + [SELECTIVE] * (b"sigclust_mode='filter'" not in head) if _MARK in head else None
