"""A comparison as one Python call."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from scorep_sigclust.comparison.changes import Contrast
from scorep_sigclust.comparison.figures import describe_pools, describe_run
from scorep_sigclust.comparison.files import render, write_differences
from scorep_sigclust.comparison.findings import Finding, find_changes
from scorep_sigclust.comparison.headlines import MODES, UNKNOWN_MODE, change_lines, scaling_lines
from scorep_sigclust.comparison.inputs import Input, check_inputs, read_inputs, without_duplicates
from scorep_sigclust.comparison.kinship import refuse_strangers, unshared
from scorep_sigclust.comparison.matching import Match, match_trees
from scorep_sigclust.comparison.pools import Pool, make_pools
from scorep_sigclust.comparison.resources import scaled_sizes
from scorep_sigclust.comparison.result import CUBE_NAME, REPORT_NAME, SUMMARY_NAME, Comparison
from scorep_sigclust.comparison.scaling import Mode, Scaling
from scorep_sigclust.comparison.sides import Lineup, line_up
from scorep_sigclust.comparison.tables import make_tables
from scorep_sigclust.comparison.times import is_partial_span
from scorep_sigclust.errors import InputError, UsageError
from scorep_sigclust.formats.summary import write_summary
from scorep_sigclust.paths import typed_path
from scorep_sigclust.plugin import Registry
from scorep_sigclust.staging import staged
from scorep_sigclust.text import name_ranks


def compare(
    base: str | os.PathLike[str],
    *others: str | os.PathLike[str],
    vs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
    output: str | os.PathLike[str] | None = None,
    focus: str | None = None,
    scaling: Mode | None = None,
    jobs: int | None = None,
    force: bool = False,
    progress: bool = False,
) -> Comparison:
    """Compare traces, profiles or stored results with the first, and write to `output` if one is given.

    With `vs`, all the runs before it are repeats of the base, and those in `vs` are repeats of the other.
    """
    paths = [typed_path(path) for path in (base, *others)]
    if isinstance(vs, str | os.PathLike):
        vs = [vs]
    later = None if vs is None else [typed_path(path) for path in vs]
    target = None if output is None else typed_path(output)
    options = {"focus": focus, "jobs": jobs}
    return run_comparison(paths, later, target, Registry(), options, scaling, force, progress)


def run_comparison(
    paths: Sequence[Path],
    later: Sequence[Path] | None,
    output: Path | None,
    registry: Registry,
    options: Mapping[str, Any],
    mode: Mode | None,
    force: bool,
    progress: bool,
) -> Comparison:
    """`later` are the runs after --vs, and `options` are for the analysis of each trace and profile."""
    if len(paths) < 2 and later is None:
        raise UsageError("a comparison needs two runs or more")
    if later is not None and not later:
        raise UsageError("--vs: needs at least one run")
    if mode not in (None, *MODES):
        raise UsageError(f"--scaling: {mode!r} is neither strong nor weak")
    base_count = None
    if later is not None:
        base = without_duplicates(paths)
        paths, base_count = [*base, *without_duplicates(later)], len(base)
    check_inputs(paths, registry, options)
    with staged(output, paths, force, manifest=_manifest) if output else nullcontext() as stage:
        inputs = read_inputs(paths, registry, options, progress)
        comparison, lineup, base_pool, scaling = compare_inputs(inputs, base_count, mode)
        if stage:
            write_summary(comparison.summary(), stage.output, SUMMARY_NAME)
            write_differences(stage.output / CUBE_NAME, lineup, base_pool)
            (stage.output / REPORT_NAME).write_bytes(render(comparison, lineup, scaling).encode())
    comparison.output = output
    return comparison


def compare_inputs(
    inputs: list[Input], base_count: int | None, mode: Mode | None
) -> tuple[Comparison, Lineup, Pool, Scaling | None]:
    """Return the comparison, and what its files are made from. `base_count` runs stand before --vs."""
    match = match_trees([one.run.tree for one in inputs])
    refuse_strangers(inputs, match)
    lineup = line_up(inputs, match)
    pools = make_pools(lineup.sides, base_count)
    sizes = scaled_sizes([pool.resources for pool in pools])
    scaling = Scaling(lineup.tree, pools, *sizes, mode) if sizes else None
    comparison = _compared(match, lineup, pools, scaling)
    if mode and not scaling:
        comparison.warnings.append("--scaling has no effect, since the runs are not of different sizes")
    return comparison, lineup, pools[0], scaling


def _compared(match: Match, lineup: Lineup, pools: list[Pool], scaling: Scaling | None) -> Comparison:
    inputs = [side.source for side in lineup.sides]
    endings = [
        f"{side.name} was cut off: {name_ranks(side.cut_off)} did not reach MPI_Finalize"
        for side in lineup.sides
        if side.cut_off
    ]
    if endings and scaling:
        raise InputError(f"{endings[0]}, so its time says nothing about scaling; leave it out")
    findings = scaling.findings() if scaling else _changes(lineup, pools)
    groups = describe_pools(pools, findings, scaling)
    shares, gaps = zip(*(unshared(one, match, number) for number, one in enumerate(inputs)), strict=True)
    pool_of = {side: pool for pool in pools for side in pool.sides}
    runs = [
        describe_run(side, pool_of[side], pools[0], share, lineup, scaling)
        for side, share in zip(lineup.sides, shares, strict=True)
    ]

    headlines = scaling_lines(scaling, groups) if scaling else change_lines(groups, pools)
    if focus := inputs[0].run.focus:
        note = "; the runs may be at different steps then, so only the time of each call is compared"
        headlines["Focus"] = f"{focus}{note if is_partial_span(focus) and not scaling else ''}"
    if endings:
        headlines["Cut off"] = f"{'; '.join(endings)}; a part of a run cannot be held against another run"
    # Repeats would all say the same.
    gap_of = dict(zip(lineup.sides, gaps, strict=True))
    pool_gaps = [next((gap_of[side] for side in pool.sides if gap_of[side]), "") for pool in pools]
    if any(pool_gaps):
        headlines["Unshared"] = (
            f"{'; '.join(filter(None, pool_gaps))}; these are filtered, inlined or absent in another run, "
            "so they count in their callers"
        )
    return Comparison(
        runs=runs,
        scaling=scaling.mode if scaling else None,
        findings=findings,
        headlines=headlines,
        tables=make_tables(lineup, scaling, runs, findings),
        warnings=_warnings(inputs, scaling),
        focus=focus,
        groups=groups,
        sizes_differ=scaling is not None,
    )


def _changes(lineup: Lineup, pools: list[Pool]) -> list[Finding]:
    base, findings = pools[0], []
    for pool in pools[1:]:
        if not (base.is_cut_off or pool.is_cut_off):
            findings += find_changes(Contrast(lineup, base, pool))
    if len(pools) > 2:
        for finding in findings:
            finding["text"] = f"{finding['run']}: {finding['text']}"
    return findings


def _warnings(inputs: list[Input], scaling: Scaling | None) -> list[str]:
    warnings = [f"{one.name}: {text}" for one in inputs for text in one.result.warnings]
    warnings += [f"{one.name}: {one.run.estimate.text}" for one in inputs if one.run.estimate]
    if scaling and not scaling.mode:
        first, last = scaling.first.resources, scaling.last.resources
        warnings.append(f"from {first} to {last}, {UNKNOWN_MODE}")
    return warnings


def _manifest(directory: Path) -> set[str] | None:
    try:
        is_ours = {"format", "runs", "findings"} <= json.loads((directory / SUMMARY_NAME).read_bytes()).keys()
    except (OSError, ValueError, AttributeError, RecursionError):
        return None
    return {SUMMARY_NAME, REPORT_NAME, CUBE_NAME} if is_ours else None
