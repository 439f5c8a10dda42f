"""Chooses the source that reads an input."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.errors import InputError
from scorep_sigclust.plugin.descriptors import Context, Settings, Source
from scorep_sigclust.plugin.guards import PluginFailure, blamed

if TYPE_CHECKING:
    from scorep_sigclust.model.run import Run
    from scorep_sigclust.plugin.registry import Registry

_RESULT_FILES = ("clusters.json", "messages.zip", "report.html", "traces.def")
_UNPACKERS = {
    r"tar(\.\w+)?|t[gx]z|tbz2?|tzst": "tar -xf",
    "zip": "unzip",
    "gz": "gunzip",
    "bz2": "bunzip2",
    "xz": "unxz",
    "zst": "unzstd",
    "7z|rar": "7z x",
}


def find_input(path: Path, registry: Registry, settings: Settings) -> tuple[Source, Path]:
    """Return the source for `path`, and the file that it found. One that crashes gives way to the next."""
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    for source in sorted(registry.sources, key=lambda source: source.order):
        if source.name in registry.failed_sources:
            continue
        origin = registry.sources.origins[source.name]
        try:
            with blamed(origin, f"source {source.name}"):
                found = source.find(path, settings)
                if found is not None:
                    read = source.read if origin.builtin else partial(_read_or_give_way, source, path)
                    return replace(source, read=read), Path(found)
        except PluginFailure as failure:
            registry.failed_sources[source.name] = str(failure)
    _refuse_lookalikes(path)
    what = "holds no" if path.is_dir() else "is not an"
    causes = "".join(f"; {warning}" for warning in registry.warnings)
    raise InputError(f"{path}: {what} OTF2 archive (*.otf2) or CUBE profile (*.cubex){causes}")


def _refuse_lookalikes(path: Path) -> None:
    """Raise an error that says what the input is, if it is something that users take for a run."""
    no_run = "scorep-sigclust result, not a run; give the original run"
    if (path / "clusters.json").is_file():
        raise InputError(f"{path}: is a {no_run}")
    if path.name in _RESULT_FILES and (path.parent / "clusters.json").is_file():
        raise InputError(f"{path}: is part of a {no_run}")
    files = sorted(path.iterdir()) if path.is_dir() else [path]
    for file in files:
        for pattern, command in _UNPACKERS.items():
            if re.search(rf"\.({pattern})$", file.name, re.IGNORECASE) and file.is_file():
                raise InputError(
                    f"{file}: is packed; unpack it with `{command} {shlex.quote(str(file))}`, "
                    "and give what comes out"
                )


def _read_or_give_way(source: Source, given: Path, found: Path, context: Context) -> Run:
    """Read with a plugin's source. If it crashes, read with the next source that finds the input."""
    from scorep_sigclust.model.run import Run

    registry = context.registry
    try:
        with blamed(registry.sources.origins[source.name], f"source {source.name}"):
            run = source.read(found, context)
            if not isinstance(run, Run):
                raise TypeError(f"it gave a {type(run).__name__}, not a Run")
            run.warnings += _unfed_collectors(source, run, context)
            return run
    except PluginFailure as failure:
        registry.failed_sources[source.name] = str(failure)
    following, found = find_input(given, registry, context.settings)
    return following.read(found, context)


def _unfed_collectors(source: Source, run: Run, context: Context) -> list[str]:
    """Return a warning if a trace lacks collectors' states, since the steps that need them are skipped."""
    unfed = [f"{one.name} ({one.summary})" for one in context.collectors if one.name not in run.collected]
    if run.kind != "trace" or not unfed:
        return []
    return [
        f"the source {source.name} gives a trace but does not feed `context.collectors`, "
        f"so the result lacks all that comes from these: {', '.join(unfed)}"
    ]
