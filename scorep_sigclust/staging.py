"""An output directory that appears complete or not at all."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scorep_sigclust.errors import Interrupted, SigclustError

SUMMARY_NAME = "clusters.json"

Manifest = Callable[[Path], Collection[str] | None]


@dataclass(frozen=True)
class Stage:
    output: Path  # becomes the target
    scratch: Path


def result_manifest(directory: Path) -> Collection[str] | None:
    """The entries that an earlier main job wrote there, or None if the directory is something else."""
    try:
        summary = json.loads((directory / SUMMARY_NAME).read_bytes())
        return {SUMMARY_NAME, *summary["files"]} if "format" in summary and "clusters" in summary else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


@contextmanager
def staged(
    target: Path,
    inputs: Collection[Path],
    force: bool = False,
    resume: bool = False,
    manifest: Manifest = result_manifest,
) -> Iterator[Stage]:
    """Work beside the target, and rename on success.

    `force` replaces a directory that `manifest` recognises; what the user added moves to the new one.
    Scratch files survive an interruption, and `resume` keeps them.
    """
    place = target.resolve()
    _check_target(target, inputs, force, manifest)
    place.parent.mkdir(parents=True, exist_ok=True)
    home = place.with_name(f".{place.name[:200]}.partial")
    stage = Stage(home / "output", home / "scratch")
    with _locked(home, target):
        if (home / "earlier").exists() and not place.exists():
            (home / "earlier").rename(place)  # an earlier job was killed between its two renames
            _check_target(target, inputs, force, manifest)
        for stale in (stage.output, home / "earlier", *([] if resume else [stage.scratch])):
            shutil.rmtree(stale, ignore_errors=True)
        resumable = resume
        try:
            stage.output.mkdir()
            stage.scratch.mkdir(exist_ok=True)
            yield stage
            _check_target(target, inputs, force, manifest)
            _publish(stage.output, place, home / "earlier", manifest)
            resumable = False
        except (Interrupted, KeyboardInterrupt) as error:
            resumable = any(stage.scratch.glob("*.done"))
            if resumable and isinstance(error, Interrupted):
                error.args = (f"{error}; the same command with --resume goes on from the finished ranks",)
            raise
        except OSError as error:
            raise _describe(error, home, target) from None
        finally:
            resumable = resumable and any(stage.scratch.glob("*"))
            shutil.rmtree(stage.output if resumable else home, ignore_errors=True)


def _describe(error: OSError, home: Path, target: Path) -> SigclustError:
    if error.filename and not Path(os.fsdecode(error.filename)).is_relative_to(home):
        return SigclustError(f"{os.fsdecode(error.filename)}: {error.strerror}")
    return SigclustError(
        f"{target}: cannot write: {error.strerror or error}; free space or choose another -o"
    )


def _check_target(target: Path, inputs: Collection[Path], force: bool, manifest: Manifest) -> None:
    place = target.resolve()
    for path in inputs:
        if path.resolve().is_relative_to(place):
            raise SigclustError(
                f"{target}: holds the input {path}, which is never changed; choose another -o"
            )
    if not place.exists() or (place.is_dir() and not any(place.iterdir())):
        return
    if not place.is_dir() or manifest(place) is None:
        raise SigclustError(f"{target}: is in the way and is not an earlier result; choose another -o")
    if not force:
        raise SigclustError(
            f"{target}: holds an earlier result; replace it with --force or choose another -o"
        )


@contextmanager
def _locked(home: Path, target: Path) -> Iterator[None]:
    try:
        home.mkdir(mode=0o700, exist_ok=True)
        if home.is_symlink() or home.stat().st_uid != os.getuid():
            raise SigclustError(f"{home}: is not this user's own work directory; choose another -o")
        lock = (home / "lock").open("w")
    except OSError as error:
        raise SigclustError(f"{target}: cannot write there: {error.strerror}; choose another -o") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SigclustError(f"{target}: another job is writing it; wait, or choose another -o") from None
        except OSError:
            pass  # Lustre mounted without `flock` has no locks to offer
        yield


def _publish(output: Path, place: Path, earlier: Path, manifest: Manifest) -> None:
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        ours = manifest(place)
        if ours is None:
            output.rename(place)
            return
        foreign = [entry.name for entry in place.iterdir() if entry.name not in ours]
        for name in foreign:
            if os.path.lexists(output / name):
                raise SigclustError(f"{place / name}: is not part of the earlier result; move it away first")
        place.rename(earlier)
        output.rename(place)
        for name in foreign:
            (earlier / name).rename(place / name)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
