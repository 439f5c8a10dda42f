"""`plan`: set up a second run that records only the kept ranks."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Iterator
from pathlib import Path

from scorep_sigclust.paths import result_directory, typed_path
from scorep_sigclust.plugin import Registry
from scorep_sigclust.recording.filter_file import FILTER_NAME
from scorep_sigclust.recording.second_run.earlier import Earlier, load_earlier
from scorep_sigclust.recording.second_run.plan import LAUNCH, planned_memory, write_plan
from scorep_sigclust.recording.second_run.survey import MAX_MEMORY, Forecast
from scorep_sigclust.recording.second_run.thresholds import FEW_RANKS, SMALL_SAVING, SMALL_TRACE
from scorep_sigclust.text import byte_size, format_ranks, table, warn

MUTE_WARNINGS = (
    "--mute needs a program built with `scorep --user`; in any other, the other ranks are only filtered",
    "--mute leaves the other ranks' profile empty, and their messages without a partner in the trace, "
    "which Scalasca's scout cannot replay",
)


def main(arguments: list[str], registry: Registry) -> int:
    """Write the plan, and print how to use it."""
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust plan",
        description="Set up a second run in which only the kept ranks record in full.",
        allow_abbrev=False,
    )
    parser.add_argument("result", type=result_directory, metavar="DIR", help="the result of the first run")
    parser.add_argument("-o", "--output", type=typed_path, metavar="OUT", required=True, help="the plan")
    parser.add_argument(
        "--mute", action="store_true", help="record nothing on the other ranks, not even their MPI calls"
    )
    parser.add_argument("--force", action="store_true", help="replace an earlier plan")
    given = parser.parse_args(arguments)
    earlier = load_earlier(given.result)
    write_plan(earlier, given.output, given.mute, given.force)
    warn(_warnings(earlier, given.mute))
    print("\n".join(table(list(_rows(earlier, given.output, given.mute)))))
    return 0


def _warnings(earlier: Earlier, mute: bool) -> Iterator[str]:
    forecast = earlier.forecast
    if "filter" in earlier.summary and not earlier.new_filter:
        yield f"the result lacks its {FILTER_NAME}, so the kept ranks pay the overhead of the first run again"
    if forecast and forecast.memory > MAX_MEMORY:
        yield (
            f"a rank needs {byte_size(forecast.memory)}, more than Score-P can hold, so it will flush its "
            "buffer; record a shorter run"
        )
    if len(earlier.kept) == earlier.rank_count:
        # Fewer clusters help only where the clusters are what keeps every rank.
        if len(earlier.clusters) == earlier.rank_count > FEW_RANKS:
            yield "every rank is its own cluster; to trace fewer, analyse again with a lower --max-clusters"
    elif mute:
        yield from MUTE_WARNINGS
    elif forecast and _muting_pays(forecast):
        yield f"a filter leaves all MPI and OpenMP events; --mute would give {byte_size(forecast.muted)}"


def _muting_pays(forecast: Forecast) -> bool:
    """Return whether filtering leaves a large trace, which muting would shrink much more."""
    filter_saves_little = forecast.filtered > (1 - SMALL_SAVING) * forecast.full
    muting_saves_much = forecast.muted < (1 - SMALL_SAVING) * forecast.filtered
    return filter_saves_little and muting_saves_much and forecast.filtered > SMALL_TRACE


def _rows(earlier: Earlier, plan: Path, mute: bool) -> Iterator[tuple[str, str]]:
    yield "Kept", f"{len(earlier.kept):,} of {earlier.rank_count:,} ranks: {format_ranks(earlier.kept, 60)}"
    if earlier.new_filter:
        yield "Filter", f"the kept ranks use the result's {FILTER_NAME}"
    elif earlier.used_filter:
        yield "Filter", "the kept ranks use that of the first run, unless you set SCOREP_FILTERING_FILE"
    if len(earlier.kept) < earlier.rank_count:
        yield "Others", "record nothing" if mute else "record none of the program's functions"
    yield "Predicted", _prediction(earlier, mute)
    memory = planned_memory(earlier)
    if memory:
        yield "Memory", f"{LAUNCH} raises SCOREP_TOTAL_MEMORY to {memory}"
    launch = shlex.quote(f"{'' if plan.is_absolute() else './'}{plan / LAUNCH}")
    yield "Run", "export SCOREP_ENABLE_TRACING=true"
    yield "", f"srun -n {earlier.rank_count} {launch} ./app"
    weighting = f" --earlier={shlex.quote(str(plan))}" if len(earlier.kept) < earlier.rank_count else ""
    yield "Then", f"scorep-sigclust EXPERIMENT{weighting}"


def _prediction(earlier: Earlier, mute: bool) -> str:
    forecast = earlier.forecast
    if forecast is None:
        share = 1 - len(earlier.kept) / earlier.rank_count
        return f"a saving of up to {share:.1%} if all ranks record alike; the result holds no sizes"
    size = forecast.muted if mute else forecast.filtered
    basis = "the first trace" if forecast.basis == "trace" else "visit counts"
    if size == forecast.full:
        return f"{byte_size(size)} of events (from {basis})"
    alone = " with the filter alone" if earlier.new_filter else ""
    return (
        f"{byte_size(size)} of events instead of {byte_size(forecast.full)}{alone}, "
        f"a saving of {1 - size / max(forecast.full, 1):.1%} (from {basis})"
    )
