"""The command `scorep-sigclust compare BASE OTHER...`, or `compare BASE... --vs OTHER...`."""

from __future__ import annotations

import argparse
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scorep_sigclust.errors import UsageError
from scorep_sigclust.paths import typed_path
from scorep_sigclust.plugin import Registry
from scorep_sigclust.plugin.settings import per_cent, resolve_settings
from scorep_sigclust.text import printable, screen_width, table, warn, wrapped_table

if TYPE_CHECKING:
    from scorep_sigclust.comparison.result import Comparison

SLOWER = 3  # the exit status of a failed gate
MOST_FINDINGS = 8


def main(arguments: list[str], registry: Registry) -> int:
    """Run the command, and return its exit status."""
    given = _parser(registry).parse_intermixed_args(arguments)
    limit = _limit(given.fail_above)
    from scorep_sigclust.comparison.job import run_comparison
    from scorep_sigclust.comparison.result import check_gate
    from scorep_sigclust.model.focus import Focus

    focus = Focus.of(resolve_settings(registry.options, {"focus": given.focus})["focus"])
    if limit is not None:
        check_gate(focus)  # before any work is done
    paths = [given.base, *given.others]
    options = {"focus": given.focus, "jobs": given.jobs}
    comparison = run_comparison(
        paths, given.vs, given.output, registry, options, given.scaling, given.force, progress=True
    )
    warn(comparison.warnings)
    print("\n".join(_screen(comparison, given.output)), flush=True)
    return 0 if limit is None else _apply_gate(comparison, limit)


def _parser(registry: Registry) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust compare", description=registry.commands["compare"].summary, allow_abbrev=False
    )
    parser.add_argument("base", type=typed_path, metavar="BASE", help="a trace, a profile or a result")
    parser.add_argument(
        "others",
        type=typed_path,
        metavar="OTHER",
        nargs="*",
        default=[],
        help="the runs to hold against it, or with --vs its repeats",
    )
    parser.add_argument(
        "--vs",
        type=typed_path,
        metavar="OTHER",
        nargs="+",
        action="extend",
        help="repeats to hold against all the runs before it",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=typed_path,
        metavar="DIR",
        default=Path("comparison"),
        help="the result (comparison)",
    )
    parser.add_argument(
        "--fail-above",
        metavar="PERCENT",
        help=f"exit with {SLOWER} if a run takes more than this much longer than BASE",
    )
    parser.add_argument(
        "--scaling",
        type=str.lower,
        choices=("strong", "weak"),
        help="whether the problem has one size or grows (guessed)",
    )
    parser.add_argument("--focus", metavar="REGION|START:END", help=registry.options["focus"].summary)
    parser.add_argument("--jobs", metavar="N", help=registry.options["jobs"].summary)
    parser.add_argument("--force", action="store_true", help="replace an earlier comparison")
    return parser


def _limit(typed: str | None) -> float | None:
    """Parse --fail-above, which is in per cent."""
    if typed is None:
        return None
    try:
        return per_cent(typed)
    except ValueError as error:
        raise UsageError(f"--fail-above: {error}") from None


def _apply_gate(comparison: Comparison, limit: float) -> int:
    """Name the groups that fail --fail-above, and return the exit status."""
    slower = comparison.slower_groups(limit)
    for group in slower:
        print(printable(f"scorep-sigclust: {_verdict(group, comparison, limit)}"), file=sys.stderr)
    warn(_doubts(comparison, slower, limit))
    return SLOWER if slower else 0


def _verdict(group: dict[str, Any], comparison: Comparison, limit: float) -> str:
    """Say why a group fails the gate."""
    base = comparison.groups[0]
    if group["change"] is None:
        runs = {run["name"]: run for run in comparison.runs}
        cut_off = next(name for name in (*group["runs"], *base["runs"]) if runs[name]["cut_off"])
        return f"{group['name']} cannot pass --fail-above {limit:g}%, since {cut_off} was cut off"
    return (
        f"{group['name']} takes {group['change']:.2%} longer than {base['name']}, "
        f"which is above --fail-above {limit:g}%"
    )


def _doubts(comparison: Comparison, slower: list[dict[str, Any]], limit: float) -> Iterator[str]:
    """Say where passing the gate proves little."""
    for group in comparison.groups:
        if group not in slower and group["interval"] and group["interval"][1] > limit / 100 > 0:
            yield (
                f"{group['name']} passes --fail-above {limit:g}%, but may be up to "
                f"{group['interval'][1]:.1%} slower; more repeats would tell"
            )


def _screen(comparison: Comparison, output: Path) -> Iterator[str]:
    """Yield the lines for the terminal."""
    from scorep_sigclust.comparison.result import CUBE_NAME, REPORT_NAME
    from scorep_sigclust.comparison.run_table import run_rows

    yield from table(run_rows(comparison))
    yield ""
    rows = [*comparison.headlines.items(), *_finding_rows(comparison)]
    label_width = max(len(label) for label, _ in rows)
    yield from wrapped_table(rows, screen_width())
    # Commands are not wrapped, so that they can be copied.
    yield printable(f"{'Open':{label_width}}  xdg-open {shlex.quote(str(output / REPORT_NAME))}")
    yield printable(f"{'':{label_width}}  cube {shlex.quote(str(output / CUBE_NAME))}")


def _finding_rows(comparison: Comparison) -> Iterator[tuple[str, str]]:
    from scorep_sigclust.comparison.result import SUMMARY_NAME

    findings = comparison.findings
    for finding in findings[:MOST_FINDINGS]:
        yield "Finding", finding["text"]
    if len(findings) > MOST_FINDINGS:
        yield "", f"... and {len(findings) - MOST_FINDINGS} more, in {SUMMARY_NAME}"
    was_compared = any(group["change"] is not None for group in comparison.groups[1:])
    if was_compared and not findings:
        verdict = "clearly scales poorly" if comparison.sizes_differ else "clearly changed"
        yield "Findings", f"none: no call path {verdict}"
