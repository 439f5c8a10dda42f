"""The main job as one Python call."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from scorep_sigclust.engine import Engine, choose_engine
from scorep_sigclust.errors import SigclustError, UsageError
from scorep_sigclust.formats.summary import result_manifest
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.run import Run
from scorep_sigclust.paths import NO_ROOM, result_directory, scratch_directory, typed_path
from scorep_sigclust.pipeline import Pipeline
from scorep_sigclust.plugin import Context, Registry, Settings, Source, find_input
from scorep_sigclust.plugin.settings import resolve_settings
from scorep_sigclust.staging import Stage, staged


def analyze(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    signature: str | None = None,
    split: Literal["auto", "none"] | None = None,
    tolerance: float | None = None,
    max_clusters: int | None = None,
    keep: str | Iterable[int] | None = None,
    keep_numbering: bool | None = None,
    what_if: str | Iterable[str] | None = None,
    write: str | Iterable[str] | None = None,
    jobs: int | None = None,
    engine: Literal["serial", "processes"] | Engine | None = None,
    reader: Literal["native", "otf2"] | None = None,
    force: bool = False,
    disable: Iterable[str] = (),
    plugins: Iterable[object] = (),
    progress: bool = False,
    **options: Any,
) -> Result:
    """Analyse a trace or profile, and write the result to `output` if one is given.

    Keywords are the flags of the command, and None stands for a flag's default. `tolerance` is in per cent.
    `plugins` are objects or modules with hook implementations, used beside the installed ones.
    """
    given = dict(
        options,
        signature=signature,
        split=split,
        tolerance=tolerance,
        max_clusters=max_clusters,
        keep=keep,
        keep_numbering=keep_numbering,
        write=write,
        jobs=jobs,
        reader=reader,
        force=force,
    )

    if what_if is not None:  # the option belongs to a plugin, which may be disabled
        given["what_if"] = what_if
    if isinstance(engine, str):
        given["engine"] = engine
        engine = None
    target = None if output is None else typed_path(output)
    return run_job(typed_path(path), target, Registry(disable, plugins), given, progress, engine, detach=True)


def load(directory: str | os.PathLike[str]) -> Result:
    """Return what `analyze` gave, from the directory that it wrote. The input is not needed."""
    from scorep_sigclust.outputs.tables import basic
    from scorep_sigclust.readers.result.reading import read_result

    result = read_result(result_directory(directory))
    if not result.tables:
        result.tables = {"clusters": basic.cluster_table(result), "findings": basic.finding_table(result)}
        if result.run.profile.metrics:
            result.tables.update(ranks=basic.rank_table(result), time=basic.time_table(result))
    return result


def run_job(
    path: Path,
    output: Path | None,
    registry: Registry,
    given: Mapping[str, Any],
    progress: bool,
    engine: Engine | None = None,
    detach: bool = False,
) -> Result:
    """Run the main job, for `analyze` and for the command line.

    `given` has the options as the user gave them. `detach` loads the run's values into memory; without it
    they go away with the scratch files.
    """
    settings = registry.respelled(resolve_settings(registry.options, given))
    spans_hosts = engine is not None  # those that are chosen by name stay on this machine
    if engine is None:
        if settings["engine"] == "mpi":
            raise UsageError(
                "from Python, pass the engine that scorep_sigclust.engine.mpi.mpi_engine() gives"
            )
        engine = choose_engine(settings["engine"], settings["jobs"], progress)
    pipeline = Pipeline(registry, settings, writing=output is not None)
    source, found = find_input(path, registry, settings)
    inputs = [found]
    for name, value in settings.items():
        if isinstance(value, Path) and name != "scratch":
            inputs.append(value)
    source = replace(source, read=partial(_read_explaining_full_disk, source, output))
    with _stage(output, inputs, settings, spans_hosts) as stage:
        result = pipeline.run(source, found, engine, stage, progress)
        if detach:
            pipeline.detach(result)
    # Findings are frozen only to protect plugins from each other. The caller may do as it likes with them.
    result.findings = [dict(finding) for finding in result.findings]
    result.output = output
    return result


def _read_explaining_full_disk(source: Source, output: Path | None, path: Path, context: Context) -> Run:
    """Read the input. If the disk fills up, give the remedies for scratch files."""
    try:
        return source.read(path, context)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        place = context.settings["scratch"] or output or context.scratch.parent
        if context.per_host:
            place = f"{place} or {output or context.scratch.parent}"
        remedies = [NO_ROOM[error.errno], "move them to another disk with --scratch DIR"]
        if any(collector.name == "waits" for collector in context.collectors):
            remedies.append("need fewer with --disable waits")
        raise SigclustError(
            f"{place}: cannot write: {error.strerror}; for the scratch files, {', or '.join(remedies)}"
        ) from None


@contextmanager
def _stage(output: Path | None, inputs: list[Path], settings: Settings, spans_hosts: bool) -> Iterator[Stage]:
    """Provide the directories that the job works in. Without an output, all of them are temporary."""
    parent = settings["scratch"]
    if output:
        force = settings["force"]
        resume = settings["resume"]
        with staged(output, inputs, force, resume, result_manifest, parent, spans_hosts) as stage:
            yield stage
    elif parent and spans_hosts:
        with scratch_directory() as shared, scratch_directory(parent.absolute()) as per_host:
            yield Stage(shared, shared, per_host)
    else:
        with scratch_directory(parent) as directory:
            yield Stage(directory, directory)
