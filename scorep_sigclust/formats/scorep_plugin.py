"""Compile a plugin library against an installed Score-P, and print the settings that load it."""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from scorep_sigclust.errors import SigclustError, UsageError
from scorep_sigclust.paths import typed_path

CORE = Path(__file__).parents[1] / "native"
# Hidden, so that names such as `fail` never meet those of the application.
FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-shared", "-fvisibility=hidden")
# Otherwise glibc allocates a thread's variables at their first use, and ends the application if it cannot.
THREAD_STORAGE = "-ftls-model=initial-exec"


def add_build_options(parser: argparse.ArgumentParser, default_directory: str) -> None:
    """Add the options that every command which builds a plugin has."""
    parser.add_argument(
        "-o",
        "--output",
        type=typed_path,
        default=Path(default_directory),
        metavar="DIR",
        help="where the library goes; every node must see it (%(default)s)",
    )
    parser.add_argument(
        "--scorep-config",
        type=os.path.expanduser,
        default="scorep-config",
        metavar="PATH",
        help="of the application's Score-P",
    )
    parser.add_argument(
        "--cc", type=os.path.expanduser, metavar="COMMAND", help="the C compiler (the one that built Score-P)"
    )


def hook_sources(package: Path, hook: str) -> Path:
    """Return the folder with the C sources of a hook.

    setup.py copies hooks/HOOK into the package that builds it. An editable install uses the checkout's.
    """
    shipped = package / "source"
    return shipped if shipped.is_dir() else CORE.parent.parent / "hooks" / hook


def compile_plugin(
    directory: Path, library: str, inputs: Sequence[Path | str], scorep_config: str, compiler: str | None
) -> Path:
    """Compile `inputs`, which are sources and flags, into `directory`. Return the library's absolute path."""
    directory = directory.expanduser().resolve()
    if set(":;$") & set(str(directory)):
        raise UsageError(f"{directory}: LD_LIBRARY_PATH cannot name a path with : ; or $; choose another -o")
    advice = "load your Score-P module, or give --scorep-config"
    includes = _words(_run([scorep_config, "--cppflags"], advice))
    command = _words(compiler or "")
    if not command:
        command = _words(_run([scorep_config, "--cc"], advice))
    directory.mkdir(parents=True, exist_ok=True)
    # Running jobs may have the old library mapped, so it is replaced, not overwritten.
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        draft = Path(scratch, library)
        command += [*FLAGS, THREAD_STORAGE, f"-I{CORE}", *includes, *map(str, inputs), "-o", str(draft)]
        _run(command, "give GCC or Clang with --cc, and Score-P 6 or later")
        return draft.replace(directory / library)


def load_settings(variable: str, plugin: str, library: Path) -> list[str]:
    """Return shell lines that add the plugin to whatever the job loads already."""
    return [_prepend(variable, plugin, ","), _prepend("LD_LIBRARY_PATH", str(library.parent), ":")]


def _prepend(variable: str, value: str, separator: str) -> str:
    """Return a shell line that puts `value` in front of a list. The separator is used only if that is set."""
    rest = "${" + f"{variable}:+{separator}${variable}" + "}"
    return f'export {variable}={shlex.quote(value)}"{rest}"'


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{text!r} is not a command line: {error}") from None


def _run(command: list[str], advice: str) -> str:
    """Run a command and return its output. If it fails, raise with its first error and `advice`."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise SigclustError(f"{command[0]}: {error.strerror}; {advice}") from None
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        errors = [line for line in lines if "error" in line.lower()]
        cause = errors[0] if errors else lines[0]
        raise SigclustError(f"{command[0]} failed: {cause.strip()}; {advice}")
    return done.stdout
