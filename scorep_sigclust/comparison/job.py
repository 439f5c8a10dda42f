"""A comparison as one Python call."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.comparison.changes import Changes
from scorep_sigclust.comparison.endings import cut_off_ranks
from scorep_sigclust.comparison.files import render, write_differences
from scorep_sigclust.comparison.inputs import Input, check_inputs, read_inputs
from scorep_sigclust.comparison.kinship import refuse_strangers, unshared
from scorep_sigclust.comparison.matching import match_trees
from scorep_sigclust.comparison.result import CUBE_NAME, REPORT_NAME, SUMMARY_NAME, Comparison
from scorep_sigclust.comparison.scaling import Mode, Scaling
from scorep_sigclust.comparison.sides import Lineup, Side, line_up
from scorep_sigclust.comparison.tables import EFFICIENCIES, make_tables
from scorep_sigclust.errors import InputError, UsageError
from scorep_sigclust.formats.summary import write_summary
from scorep_sigclust.paths import typed_path
from scorep_sigclust.plugin import Registry
from scorep_sigclust.staging import staged
from scorep_sigclust.text import name_ranks

_MODES = {"strong": "the problem has one size", "weak": "the problem grows with the ranks"}


def compare(
    base: str | os.PathLike[str],
    *others: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    focus: str | None = None,
    scaling: Mode | None = None,
    jobs: int | None = None,
    force: bool = False,
    progress: bool = False,
) -> Comparison:
    """Compare traces, profiles or stored results with the first, and write to `output` if one is given."""
    paths, target = list(map(typed_path, (base, *others))), None if output is None else typed_path(output)
    return run_comparison(paths, target, Registry(), {"focus": focus, "jobs": jobs}, scaling, force, progress)


def run_comparison(
    paths: Sequence[Path],
    output: Path | None,
    registry: Registry,
    options: Mapping[str, Any],
    mode: Mode | None,
    force: bool,
    progress: bool,
) -> Comparison:
    """`options` are for the analysis of each trace and profile."""
    if len(paths) < 2:
        raise UsageError("a comparison needs two runs or more")
    if mode not in (None, *_MODES):
        raise UsageError(f"--scaling: {mode!r} is neither strong nor weak")
    check_inputs(paths, registry, options)
    with staged(output, paths, force, manifest=_manifest) if output else nullcontext() as stage:
        comparison, lineup, scaling = _compared(read_inputs(paths, registry, options, progress), mode)
        if stage:
            write_summary(comparison.summary(), stage.output, SUMMARY_NAME)
            write_differences(stage.output / CUBE_NAME, lineup)
            (stage.output / REPORT_NAME).write_bytes(render(comparison, lineup, scaling).encode())
    comparison.output = output
    return comparison


def _compared(inputs: list[Input], mode: Mode | None) -> tuple[Comparison, Lineup, Scaling | None]:
    match = match_trees([one.run.tree for one in inputs])
    refuse_strangers(inputs, match)
    lineup, headlines = line_up(inputs, match), {}
    if focus := inputs[0].run.focus:
        note = "; the runs may be at different steps then, so changed numbers of calls are left out"
        headlines["Focus"] = f"{focus}{note * (focus.end is not None)}"
    warnings = [f"{one.name}: {text}" for one in inputs for text in one.result.warnings]
    warnings += [f"{one.name}: {one.run.estimate.text}" for one in inputs if one.run.estimate]
    scaling = Scaling(lineup, mode) if len({side.ranks for side in lineup.sides}) > 1 else None
    cut_off = cut_off_ranks([one.run for one in inputs])
    endings = [
        f"{one.name} was cut off: {name_ranks(ranks)} did not reach MPI_Finalize"
        for one, ranks in zip(inputs, cut_off, strict=True)
        if ranks
    ]
    if endings and scaling:
        raise InputError(f"{endings[0]}, so its time says nothing about scaling; leave it out")
    if endings:
        headlines["Cut off"] = f"{'; '.join(endings)}; a part of a run cannot be held against another run"
    comparable = [
        side for side, ranks in zip(lineup.sides[1:], cut_off[1:], strict=True) if not (ranks or cut_off[0])
    ]
    if scaling:
        findings, threads = list(scaling.findings()), [_threads_per_rank(one) for one in inputs]
        if min(threads) < max(threads):
            warnings.append(
                f"the runs have {min(threads)} to {max(threads)} threads per rank, but ideal scaling counts "
                "only ranks"
            )
        source = "as given" if scaling.stated else "judging by the times; --scaling overrides that"
        headlines["Scaling"] = f"{scaling.mode} ({_MODES[scaling.mode]}), {source}"
    else:
        findings = [one for side in comparable for one in Changes(lineup, side).findings()]
        for one in findings if len(inputs) > 2 else ():
            one["text"] = f"{one['run']}: {one['text']}"
        warnings += ["--scaling has no effect, since the runs have equally many ranks"] * bool(mode)
    shares, gaps = zip(*(unshared(one, match, number) for number, one in enumerate(inputs)), strict=True)
    if any(gaps):
        headlines["Unshared"] = (
            f"{'; '.join(filter(None, gaps))}; these are filtered, inlined or absent in another run, "
            "so they count in their callers"
        )
    findings.sort(key=lambda finding: -finding["seconds"])
    runs = [_describe(side, share, lineup, scaling) for side, share in zip(lineup.sides, shares, strict=True)]
    for run, side, ranks in zip(runs, lineup.sides, cut_off, strict=True):
        run["cut_off"] = ranks
        if side is not lineup.sides[0] and side not in comparable:
            run["change"] = None
    tables = make_tables(lineup, scaling, runs, findings)
    return (
        Comparison(
            runs, scaling.mode if scaling else None, findings, headlines, tables, warnings, focus=focus
        ),
        lineup,
        scaling,
    )


def _threads_per_rank(one: Input) -> int:
    return round(one.run.system.location_kinds.count("thread") / one.run.rank_count)


def _describe(side: Side, matched: float, lineup: Lineup, scaling: Scaling | None) -> dict[str, Any]:
    figures = side.source.efficiency | (scaling.efficiencies(side) if scaling else {})
    return {
        "name": side.name,
        "ranks": side.ranks,
        "seconds": side.window,
        "change": side.window / lineup.sides[0].window - 1,
        "matched": matched,
        "efficiency": {key: figures[key] for key in EFFICIENCIES if key in figures},
        "roles": [
            {
                "role": lineup.groups[group],
                "size": int(side.sizes[group]),
                "clusters": side.clusters[group],
                "useful_seconds": float(side.seconds[group, lineup.tree.useful].sum() / side.sizes[group]),
                "mpi_seconds": float(side.seconds[group, lineup.tree.mpi].sum() / side.sizes[group]),
            }
            for group in np.flatnonzero(side.sizes)
        ],
    }


def _manifest(directory: Path) -> set[str] | None:
    try:
        is_ours = {"format", "runs", "findings"} <= json.loads((directory / SUMMARY_NAME).read_bytes()).keys()
    except (OSError, ValueError, AttributeError, RecursionError):
        return None
    return {SUMMARY_NAME, REPORT_NAME, CUBE_NAME} if is_ours else None
