"""`scorep-sigclust expand DIR -o OUT`."""

from __future__ import annotations

import argparse

from scorep_sigclust.paths import result_directory, typed_path
from scorep_sigclust.plugin import Registry
from scorep_sigclust.text import positive_integer, printable, seconds, warn


def main(arguments: list[str], registry: Registry) -> int:
    """Expand a result, and print what the new archive holds."""
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust expand", description=registry.commands["expand"].summary, allow_abbrev=False
    )
    parser.add_argument(
        "result", type=result_directory, metavar="DIR", help="the directory that the main job wrote"
    )
    parser.add_argument(
        "-o", "--output", type=typed_path, metavar="OUT", required=True, help="the new archive"
    )
    parser.add_argument("--force", action="store_true", help="replace an earlier expansion")
    parser.add_argument("--jobs", type=positive_integer, metavar="N", help="worker processes (one per CPU)")
    given = parser.parse_args(arguments)
    from scorep_sigclust.formats.otf2.output import ANCHOR_NAME
    from scorep_sigclust.message_commands.expand.expansion import expand

    done = expand(given.result, given.output, given.force, given.jobs, progress=True)
    if done.doubt:
        warn([done.doubt])
    if done.unknown:
        warn([f"left out {done.unknown:,} records of types that this version does not know"])
    print(printable(f"{given.output / ANCHOR_NAME}: {done.ranks:,} ranks, {done.events:,} events"))
    if done.kept < done.ranks:
        if done.time_error is None:
            times = "at borrowed times, as the result has none of theirs"
        elif done.time_error == 0:
            times = "at their true times"
        else:
            times = f"within {seconds(done.time_error)} of their true times"
        print(f"{done.ranks - done.kept:,} dropped ranks have their own MPI calls, {times}")
        print("their other regions and counters are their representative's")
    if done.inserted or done.skipped:
        print(
            f"where they differ from it, {done.inserted:,} calls were inserted and {done.skipped:,} left out"
        )
    return 0
