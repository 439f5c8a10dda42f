"""`scorep-sigclust verify INPUT DIR`."""

from __future__ import annotations

import argparse

from scorep_sigclust.errors import SigclustError
from scorep_sigclust.paths import result_directory, typed_path
from scorep_sigclust.plugin import Registry
from scorep_sigclust.text import table


def main(arguments: list[str], registry: Registry) -> int:
    """Print a table of the checks, and fail if any finds a mismatch."""
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust verify", description=registry.commands["verify"].summary, allow_abbrev=False
    )
    parser.add_argument(
        "input", type=typed_path, metavar="INPUT", help="experiment directory, OTF2 anchor or .cubex"
    )
    parser.add_argument(
        "result", type=result_directory, metavar="DIR", help="the directory that the main job wrote"
    )
    parser.add_argument("--jobs", metavar="N", help="worker processes (one per CPU)")
    given = parser.parse_args(arguments)
    from scorep_sigclust.message_commands.verify.verification import MISMATCH, verify

    checks = verify(given.input, given.result, given.jobs, progress=True)
    rows = []
    for check in checks:
        rows.append([check.name, check.outcome, check.lines[0]])
        rows += [["", "", f"  {line}"] for line in check.lines[1:]]
    print("\n".join(table(rows)), flush=True)
    failed = [check for check in checks if check.outcome == MISMATCH]
    if failed:
        causes = "; ".join(f"{check.name}: {check.lines[0]}" for check in failed)
        raise SigclustError(f"{given.result}: does not match {given.input} ({causes})")
    return 0
