"""Makes an output directory appear complete or not at all.

A job with the target DIR works in `.DIR.partial` beside it, which holds:

    lock       keeps a second job out
    output/    the new result, which is renamed to DIR when it is complete
    scratch/   intermediate files; after an interruption they stay, for --resume
    moved      a link to the job's directory under --scratch, if that was given
    earlier/   the result that is being replaced, until the user's own files have moved to the new one
    replaced/  the same after that, while it is being deleted

A job can be killed between any two steps, so each job begins by finishing what an earlier one left.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scorep_sigclust.errors import Interrupted, SigclustError
from scorep_sigclust.paths import LocalScratch, writing
from scorep_sigclust.records import dataclass

Manifest = Callable[[Path], Collection[str] | None]
"""The relative paths that an earlier job wrote in a directory, or None if the directory is something else.

`NAME/*` is a folder whose content was not recorded: there, whatever the new job writes too counts.
"""


_LONGEST_NAME = 200  # of the target's name in that of the work directory, which must fit in 255 bytes


@dataclass(frozen=True)
class Stage:
    """The directories in which a job works."""

    output: Path  # becomes the target
    scratch: Path  # seen by all processes
    per_host: Path | None = None  # the job's directory under --scratch, if the job spans hosts


@contextmanager
def staged(
    target: Path,
    inputs: Collection[Path],
    force: bool = False,
    resume: bool = False,
    manifest: Manifest = lambda directory: None,
    scratch_parent: Path | None = None,
    spans_hosts: bool = False,
) -> Iterator[Stage]:
    """Work beside the target, and rename on success.

    `force` replaces a directory that `manifest` recognises; what the user added moves to the new one.
    Scratch files survive an interruption, and `resume` keeps them. They lie in `scratch_parent`, if that is
    given; but for a job that `spans_hosts`, only those that a single process uses.
    """
    place = Path(os.path.realpath(target))
    _check_target(target, inputs, force, manifest)
    home = place.with_name(f".{place.name[:_LONGEST_NAME]}.partial")
    options_to_change = "-o"
    if scratch_parent:
        options_to_change = "-o or --scratch"
        scratch_parent = Path(os.path.realpath(scratch_parent))
        if scratch_parent.is_relative_to(place):
            raise SigclustError(f"{scratch_parent}: lies in the result {target}; choose another --scratch")
    with writing(target, home, options_to_change), _locked(home, target):
        shutil.rmtree(home / "replaced", ignore_errors=True)
        # An earlier job may have been killed between its renames.
        _finish_replacing(home / "earlier", place, manifest)
        _check_target(target, inputs, force, manifest)
        stage, moved = _prepare(home, resume, scratch_parent, spans_hosts)
        resumable = resume
        try:
            if moved:
                moved.create()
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
        finally:
            _finish_replacing(home / "earlier", place, manifest)
            resumable = resumable and any(stage.scratch.glob("*"))
            if moved and not resumable:
                moved.remove()
            shutil.rmtree(stage.output if resumable else home, ignore_errors=True)


def _prepare(
    home: Path, resume: bool, scratch_parent: Path | None, spans_hosts: bool
) -> tuple[Stage, LocalScratch | None]:
    """Return the stage, and the job's directory under `scratch_parent` if it has one.

    What an earlier job left is cleared, unless this one resumes it with the same `scratch_parent`.

    A link in `home` leads to the job's directory under `scratch_parent`, whose name nobody can guess.
    """
    link = home / "moved"
    prefix = "scorep-sigclust-host-" if spans_hosts else "scorep-sigclust-job-"
    moved = None
    same_place = not scratch_parent
    if link.is_symlink():
        moved = link.readlink()
        same_place = moved.parent == scratch_parent and moved.name.startswith(prefix)
    shutil.rmtree(home / "output", ignore_errors=True)
    if not (resume and same_place):
        shutil.rmtree(home / "scratch", ignore_errors=True)
        if moved:
            LocalScratch(moved).remove()
            link.unlink()
        moved = None
        if scratch_parent:
            moved = scratch_parent / f"{prefix}{os.urandom(8).hex()}"
            link.symlink_to(moved)
    if not moved:
        return Stage(home / "output", home / "scratch"), None
    if spans_hosts:
        return Stage(home / "output", home / "scratch", moved), LocalScratch(moved)
    return Stage(home / "output", moved), LocalScratch(moved)


def _finish_replacing(earlier: Path, place: Path, manifest: Manifest) -> None:
    """Move the user's files from the earlier result to the new one, and then delete the earlier one.

    If the new result never arrived, put the earlier one back.
    """
    if not earlier.exists():
        return
    if not place.exists():
        earlier.rename(place)
        return
    for name in _added_by_user(earlier, place, manifest):
        if not os.path.lexists(place / name):
            with suppress(OSError):
                (place / name).parent.mkdir(parents=True, exist_ok=True)
                (earlier / name).rename(place / name)
    left = _added_by_user(earlier, place, manifest)
    if left:
        raise SigclustError(f"{earlier / left[0]}: cannot be moved back into {place}; move it yourself")
    replaced = earlier.rename(earlier.with_name("replaced"))
    shutil.rmtree(replaced, ignore_errors=True)


def _added_by_user(old: Path, new: Path, manifest: Manifest) -> list[str]:
    """List what the user added to `old`, at any depth. Their folder is one item, unless `new` has it too."""
    ours = set(manifest(old) or ())

    def added(folder: Path, unrecorded: bool) -> Iterator[str]:
        for entry in folder.iterdir():
            name = str(entry.relative_to(old))
            if entry.is_dir() and not entry.is_symlink() and (name in ours or (new / name).is_dir()):
                yield from added(entry, unrecorded or f"{name}/*" in ours)
            elif name not in ours and not (unrecorded and os.path.lexists(new / name)):
                yield name

    return sorted(added(old, False))


def _check_target(target: Path, inputs: Collection[Path], force: bool, manifest: Manifest) -> None:
    """Raise SigclustError unless the target is new, empty, or an earlier result that may be replaced."""
    place = Path(os.path.realpath(target))
    for path in inputs:
        if path.resolve().is_relative_to(place):
            raise SigclustError(
                f"{target}: holds the input {path}, which is never changed; choose another -o"
            )
    if not os.path.lexists(place):
        return
    empty = place.is_dir() and not any(place.iterdir())
    if not empty and (not place.is_dir() or manifest(place) is None):
        raise SigclustError(f"{target}: is in the way and is not an earlier result; choose another -o")
    if place.is_mount():
        raise SigclustError(f"{target}: is a mount point, which cannot be replaced; name a directory in it")
    with suppress(FileNotFoundError):
        if Path.cwd().is_relative_to(place):
            raise SigclustError(
                f"{target}: holds the current directory, which the result would replace; "
                "start outside it, or choose another -o"
            )
    if not empty and not force:
        raise SigclustError(
            f"{target}: holds an earlier result; replace it with --force or choose another -o"
        )


@contextmanager
def _locked(home: Path, target: Path) -> Iterator[None]:
    """Create the work directory, and keep other jobs out of it."""
    try:
        home.parent.mkdir(parents=True, exist_ok=True)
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
    """Rename the new result into place, without letting a signal cut that short."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
    try:
        if place.exists():
            output.chmod(place.stat().st_mode | 0o700)  # a private directory stays private
        if manifest(place) is None:
            output.rename(place)
            return
        for name in _added_by_user(place, output, manifest):
            folder_is_taken = any((output / folder).is_file() for folder in Path(name).parents)
            if os.path.lexists(output / name) or folder_is_taken:
                raise SigclustError(f"{place / name}: is not part of the earlier result; move it away first")
        place.rename(earlier)
        output.rename(place)
        _finish_replacing(earlier, place, manifest)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
