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

LAUNCH = "launch"
FILTER = "others.filter"
SELECTIVE = "others.selective"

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
    """Write the launch script, the filters that it chooses from, and a copy of the first result."""
    kept_filter = earlier.new_filter or earlier.used_filter
    with staged(target, [earlier.path], force, manifest=_manifest) as stage:
        launch = stage.output / LAUNCH
        launch.touch(mode=0o777)  # less the umask
        launch.write_text(_launch_script(earlier, mute), "ascii")
        (stage.output / FILTER).write_text(_EXCLUDE_ALL, "ascii")
        if kept_filter:
            write_text(stage.output / FILTER_NAME, kept_filter)
        if mute:
            (stage.output / SELECTIVE).write_text(_NEVER_ENTERED, "ascii")
        (stage.output / PLAN_NAME).write_text(json.dumps({"format": PLAN_FORMAT}) + "\n", "ascii")
        (stage.output / COPY_IN_PLAN).mkdir()
        write_summary(earlier.summary, stage.output / COPY_IN_PLAN)


def _launch_script(earlier: Earlier, mute: bool) -> str:
    kept_filter = "none"
    if earlier.new_filter:
        kept_filter = "new"
    elif earlier.used_filter:
        kept_filter = "used"
    values = {
        "@RANKS@": str(earlier.rank_count),
        "@MODE@": "mute" if mute else "filter",
        "@KEPT@": " ".join(map(str, earlier.kept)),
        "@FILTER@": kept_filter,
        "@MEMORY@": planned_memory(earlier),
    }
    script = files(__package__).joinpath("launch.sh").read_text("ascii")
    for placeholder, value in values.items():
        script = script.replace(placeholder, value)
    return script


def planned_memory(earlier: Earlier) -> str:
    """Return the value of SCOREP_TOTAL_MEMORY, or nothing if the result does not say."""
    return memory_setting(earlier.forecast.memory) if earlier.forecast and earlier.forecast.memory else ""


def _manifest(directory: Path) -> Collection[str] | None:
    """Return the files of the plan in this directory, which --force may replace, or None if it is no plan."""
    try:
        with (directory / LAUNCH).open("rb") as launch:
            head = launch.read(1000)
    except OSError:
        return None
    if _MARK not in head:
        return None
    ours = [LAUNCH, FILTER, PLAN_NAME, COPY_IN_PLAN, f"{COPY_IN_PLAN}/{SUMMARY_NAME}"]
    if b"sigclust_filter='new'" in head or b"sigclust_filter='used'" in head:
        ours.append(FILTER_NAME)
    if b"sigclust_mode='filter'" not in head:
        ours.append(SELECTIVE)
    return ours
