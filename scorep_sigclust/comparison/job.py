"""Run a comparison, from the paths of its inputs to its files."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from scorep_sigclust.comparison.alignment import Alignment, align
from scorep_sigclust.comparison.cube_file import write_differences
from scorep_sigclust.comparison.figures import describe_group, describe_run
from scorep_sigclust.comparison.findings import Finding, find_changes
from scorep_sigclust.comparison.groups import Group, make_groups
from scorep_sigclust.comparison.headlines import (
    MODES,
    change_lines,
    focus_lines,
    scaling_lines,
    unshared_lines,
)
from scorep_sigclust.comparison.inputs import Input, check_inputs, read_inputs, without_duplicates
from scorep_sigclust.comparison.matching import Match, match_trees
from scorep_sigclust.comparison.programs import check_same_program, describe_unshared
from scorep_sigclust.comparison.report import render
from scorep_sigclust.comparison.resources import scaled_sizes
from scorep_sigclust.comparison.result import CUBE_NAME, REPORT_NAME, SUMMARY_NAME, Comparison
from scorep_sigclust.comparison.scaling import Mode, Scaling, poor_scaling
from scorep_sigclust.comparison.tables import make_tables
from scorep_sigclust.comparison.times import Pair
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
    """Compare the runs at `paths`, and write the files if there is an `output`.

    `later` are the runs after --vs, and `options` are for the analysis of each trace and profile.
    """
    if len(paths) < 2 and later is None:
        raise UsageError("a comparison needs two runs or more")
    if later is not None and not later:
        raise UsageError("--vs: needs at least one run")
    if mode not in (None, *MODES):
        raise UsageError(f"--scaling: {mode!r} is neither strong nor weak")
    base_count = None
    if later is not None:
        base = without_duplicates(paths)
        base_count = len(base)
        paths = [*base, *without_duplicates(later)]
    check_inputs(paths, registry, options)
    staging = staged(output, paths, force, manifest=_manifest) if output else nullcontext()
    with staging as stage:
        inputs = read_inputs(paths, registry, options, progress)
        comparison, alignment, base_group, scaling = compare_inputs(inputs, base_count, mode)
        if stage:
            write_summary(comparison.summary(), stage.output, SUMMARY_NAME)
            write_differences(stage.output / CUBE_NAME, alignment, base_group)
            (stage.output / REPORT_NAME).write_bytes(render(comparison, alignment, scaling).encode())
    comparison.output = output
    return comparison


def compare_inputs(
    inputs: list[Input], base_count: int | None, mode: Mode | None
) -> tuple[Comparison, Alignment, Group, Scaling | None]:
    """Return the comparison, and what its files are made from. `base_count` runs stand before --vs."""
    match = match_trees([source.run.tree for source in inputs])
    check_same_program(inputs, match)
    alignment = align(inputs, match)
    groups = make_groups(alignment.runs, base_count)
    sizes = scaled_sizes([group.resources for group in groups])
    scaling = Scaling(alignment.tree, groups, *sizes, mode) if sizes else None
    comparison = _comparison(match, alignment, groups, scaling)
    comparison.warnings = _warnings(inputs, scaling, mode)
    return comparison, alignment, groups[0], scaling


def _comparison(
    match: Match, alignment: Alignment, groups: list[Group], scaling: Scaling | None
) -> Comparison:
    endings = _early_endings(alignment)
    if endings and scaling:
        raise InputError(f"{endings[0]}, so its time says nothing about scaling; leave it out")
    findings = poor_scaling(scaling) if scaling else _changes(alignment, groups)
    group_entries = [describe_group(group, groups, findings, scaling) for group in groups]
    run_entries = []
    unshared = {}
    for number, run in enumerate(alignment.runs):
        matched, unshared[run.name] = describe_unshared(run.source, match, number)
        run_entries.append(describe_run(run, groups, matched, alignment, scaling))

    headlines = scaling_lines(scaling, group_entries) if scaling else change_lines(group_entries, groups)
    headlines |= focus_lines(groups, is_scaling=scaling is not None)
    if endings:
        headlines["Cut off"] = f"{'; '.join(endings)}; a part of a run cannot be held against another run"
    headlines |= unshared_lines(groups, unshared)
    return Comparison(
        runs=run_entries,
        scaling=scaling.mode if scaling else None,
        findings=findings,
        headlines=headlines,
        tables=make_tables(alignment, scaling, run_entries, findings),
        focus=alignment.runs[0].source.run.focus,
        groups=group_entries,
        sizes_differ=scaling is not None,
    )


def _early_endings(alignment: Alignment) -> list[str]:
    return [
        f"{run.name} was cut off: {name_ranks(run.cut_off)} did not reach MPI_Finalize"
        for run in alignment.runs
        if run.cut_off
    ]


def _changes(alignment: Alignment, groups: list[Group]) -> list[Finding]:
    """Compare every other group with the base."""
    base, *others = groups
    findings = []
    for other in others:
        if not (base.is_cut_off or other.is_cut_off):
            findings += find_changes(Pair(alignment, base, other))
    if len(others) > 1:
        for finding in findings:
            finding["text"] = f"{finding['run']}: {finding['text']}"
    return findings


def _warnings(inputs: list[Input], scaling: Scaling | None, mode: Mode | None) -> list[str]:
    warnings = []
    for source in inputs:
        warnings += [f"{source.name}: {text}" for text in source.result.warnings]
    warnings += [f"{source.name}: {source.run.estimate.text}" for source in inputs if source.run.estimate]
    if scaling and not scaling.mode:
        warnings.append(
            f"from {scaling.smallest.resources} to {scaling.largest.resources}, "
            "the times do not tell whether the problem has one size or grows, "
            "so there is no global efficiency; "
            "give --scaling strong or --scaling weak"
        )
    if mode and not scaling:
        warnings.append("--scaling has no effect, since the runs are not of different sizes")
    return warnings


def _manifest(directory: Path) -> set[str] | None:
    """Return the files that --force may replace, or None if the directory holds no comparison."""
    try:
        is_ours = {"format", "runs", "findings"} <= json.loads((directory / SUMMARY_NAME).read_bytes()).keys()
    except (OSError, ValueError, AttributeError, RecursionError):
        return None
    return {SUMMARY_NAME, REPORT_NAME, CUBE_NAME} if is_ours else None
