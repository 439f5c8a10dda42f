"""Runs the writers of a job, so that none destroys the files of another.

Writers share one directory, since one may read what another wrote. While a plugin's writer is involved, the
files of the others are watched. Copies to fall back on would double a large trace. So if a plugin touches
another's file, everything is written again without that plugin.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from scorep_sigclust.errors import InputError
from scorep_sigclust.plugin.collecting import has_states
from scorep_sigclust.plugin.descriptors import Context, Settings, Writer
from scorep_sigclust.plugin.guards import PluginFailure, guarded, restorer

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result
    from scorep_sigclust.plugin.registry import Registry

_CLOCK_STEP_NS = 2 * 10**9  # of the coarsest file systems


def chosen_writers(registry: Registry, settings: Settings) -> list[Writer]:
    """Return the writers that `--write` names, or else the default ones, in their order."""
    if settings["write"] is None:
        writers = [writer for writer in registry.writers if writer.default]
    else:
        writers = [registry.writers[name] for name in dict.fromkeys([*settings["write"], "json"])]
    return sorted(writers, key=lambda writer: writer.order)


def write_outputs(writers: Sequence[Writer], result: Result, directory: Path, context: Context) -> None:
    """Run the writers whose needs the result meets."""
    able = [writer for writer in writers if _can_write(writer, result, context)]
    _write_all(able, result, directory, context)


def _is_selected(name: str, context: Context) -> bool:
    return name in (context.settings["write"] or ())


def _can_write(writer: Writer, result: Result, context: Context) -> bool:
    """Return whether the writer's needs are met. If the user has selected it, they must be."""
    run = result.run
    selected = _is_selected(writer.name, context)
    lacking = []
    if writer.needs_trace and run.kind != "trace":
        lacking.append("a trace")
    lacking += [getattr(kind, "what", kind.__name__) for kind in writer.needs if kind not in result.products]
    if lacking and selected:
        raise InputError(f"{run.path}: the output {writer.name!r} needs {lacking[0]}")
    return not lacking and has_states(writer, run, context.registry, selected)


def _write_all(writers: Sequence[Writer], result: Result, directory: Path, context: Context) -> None:
    origins = context.registry.writers.origins
    if all(origins[writer.name].builtin for writer in writers):
        for writer in writers:
            writer.write(result, directory, context)
            result.files = sorted(os.listdir(directory))
        return
    restore = restorer(result)
    clash = _write_until_clash(writers, result, directory, context)
    if clash is None:
        return
    culprit, path = clash
    failure = (
        f"plugin {origins[culprit]} failed in its writer {culprit}: "
        f"{path.relative_to(directory)} belongs to another output"
    )
    if _is_selected(culprit, context):
        raise PluginFailure(failure)
    restore()
    result.warnings.append(failure)
    _remove(list(directory.iterdir()))
    _write_all([writer for writer in writers if writer.name != culprit], result, directory, context)


def _write_until_clash(
    writers: Sequence[Writer], result: Result, directory: Path, context: Context
) -> tuple[str, Path] | None:
    """Run the writers. If two want the same path, stop, and return the plugin's writer and that path."""
    origins = context.registry.writers.origins
    owners: dict[Path, str] = {}
    for writer in writers:
        origin = origins[writer.name]
        theirs = [
            path
            for path, owner in owners.items()
            if origins[owner] != origin and not (origin.builtin and origins[owner].builtin)
        ]
        with _watched(theirs) as first_changed:
            try:
                selected = _is_selected(writer.name, context)
                with guarded(origin, f"writer {writer.name}", result, selected) as outcome:
                    writer.write(result, directory, context)
            except (FileExistsError, IsADirectoryError) as error:
                path = Path(error.filename2 or error.filename)
                if path not in theirs:
                    raise
                return owners[path], path
            changed = first_changed()
            if changed:
                culprit = owners[changed] if origin.builtin else writer.name
                return culprit, changed
        if outcome.failed:
            _remove([path for path in directory.rglob("*") if path not in owners])
        owners = {path: owners.get(path, writer.name) for path in directory.rglob("*")}
        result.files = sorted(os.listdir(directory))
        _list_nested(result, directory, owners)
    return None


def _list_nested(result: Result, directory: Path, owners: Mapping[Path, str]) -> None:
    """List the files in subdirectories, so that --force can tell a plugin's from the user's.

    Those of the trace are left out, since the trace itself says which they are.
    """
    of_trace = (directory / "traces", owners.get(directory / "traces.otf2"))
    nested = [
        path
        for path, owner in owners.items()
        if path.parent != directory and (path.parent, owner) != of_trace
    ]
    if nested:
        result.annotations["nested_files"] = sorted(str(path.relative_to(directory)) for path in nested)


@contextmanager
def _watched(paths: Collection[Path]) -> Iterator[Callable[[], Path | None]]:
    """Give a function that returns the first of the paths that has changed since.

    The files are dated back meanwhile, or a change within one step of the clock would not show.
    """
    times = {path: path.lstat().st_mtime_ns for path in paths}
    for path, time in times.items():
        os.utime(path, ns=(time, time - _CLOCK_STEP_NS), follow_symlinks=False)
    before = {path: _state(path) for path in paths}
    yield lambda: next((path for path in paths if _state(path) != before[path]), None)
    for path, time in times.items():
        if _state(path) == before[path]:
            os.utime(path, ns=(time, time), follow_symlinks=False)


def _state(path: Path) -> tuple[int, ...] | None:
    if not os.path.lexists(path):
        return None
    status = path.lstat()
    content = () if _is_folder(path) else (status.st_size, status.st_mtime_ns)
    return status.st_ino, status.st_mode, *content


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove(paths: Collection[Path]) -> None:
    for path in paths:
        if _is_folder(path):
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
