"""`scorep-sigclust explain DIR [RANK RANK]`."""

from __future__ import annotations

import argparse
import re

from scorep_sigclust.paths import result_directory
from scorep_sigclust.plugin import Registry
from scorep_sigclust.text import printable


def main(arguments: list[str], registry: Registry) -> int:
    """Explain a whole result, or the difference between two of its ranks."""
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust explain",
        usage="%(prog)s DIR [RANK RANK]",
        description=registry.commands["explain"].summary,
    )
    parser.add_argument(
        "result", type=result_directory, metavar="DIR", help="the directory that the main job wrote"
    )
    parser.add_argument("ranks", nargs="*", metavar="RANK", help="two ranks: show where they first diverge")
    given = parser.parse_args(arguments)
    ranks = re.findall(r"[^,\s]+", " ".join(given.ranks))
    are_numbers = all(re.fullmatch("[0-9]{1,9}", rank) for rank in ranks)
    if given.ranks and (len(ranks) != 2 or not are_numbers):
        parser.error(f"give two rank numbers or none, not {' '.join(given.ranks)!r}")
    from scorep_sigclust.formats.stored import load_summary
    from scorep_sigclust.message_commands.explain.explanation import explain_ranks, explain_result

    summary = load_summary(given.result)
    lines = explain_ranks(given.result, summary, *map(int, ranks)) if ranks else explain_result(summary)
    print("\n".join(map(printable, lines)))
    return 0
