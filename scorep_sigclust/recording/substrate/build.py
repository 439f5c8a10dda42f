"""Compiles the substrate against an installed Score-P."""

from __future__ import annotations

import shlex
import subprocess
import tempfile
from pathlib import Path

from scorep_sigclust.errors import SigclustError, UsageError

PLUGIN = "sigclust"
LIBRARY = f"libscorep_substrate_{PLUGIN}.so"
CORE = Path(__file__).parents[2] / "native"
# Hidden, so that names such as `fail` never meet those of the application.
FLAGS = ("-std=gnu11", "-O2", "-fPIC", "-shared", "-fvisibility=hidden")
# Otherwise glibc allocates a thread's variables at their first use, and ends the application if it cannot.
THREAD_STORAGE = "-ftls-model=initial-exec"


def source_directory() -> Path:
    """setup.py copies hooks/scorep into the package; an editable install uses the checkout's."""
    shipped = Path(__file__).parent / "source"
    return shipped if shipped.is_dir() else CORE.parent.parent / "hooks" / "scorep"


def sources() -> list[Path]:
    shared = ("base/base.c", "base/map.c", "fold/signature.c")
    return [*sorted(source_directory().glob("*.c")), *(CORE / name for name in shared)]


def build(directory: Path, scorep_config: str = "scorep-config", compiler: str | None = None) -> Path:
    """Compile the plugin into `directory`, and return its absolute path."""
    directory = directory.expanduser().resolve()
    if set(":;$") & set(str(directory)):
        raise UsageError(f"{directory}: LD_LIBRARY_PATH cannot name a path with : ; or $; choose another -o")
    advice = "load your Score-P module, or give --scorep-config"
    includes = _words(_run([scorep_config, "--cppflags"], advice))
    command = _words(compiler or "") or _words(_run([scorep_config, "--cc"], advice))
    directory.mkdir(parents=True, exist_ok=True)
    # Running jobs may have the old library mapped, so it is replaced, not overwritten.
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        draft = Path(scratch, LIBRARY)
        command += [*FLAGS, THREAD_STORAGE, f"-I{CORE}", *includes, *map(str, sources()), "-o", str(draft)]
        _run(command, "give GCC or Clang with --cc, and Score-P 6 or later")
        return draft.replace(directory / LIBRARY)


def settings(library: Path) -> list[str]:
    """Shell lines that add the plugin to whatever the job loads already."""
    values = (("SCOREP_SUBSTRATE_PLUGINS", PLUGIN, ","), ("LD_LIBRARY_PATH", str(library.parent), ":"))
    return [f'export {name}={shlex.quote(own)}"${{{name}:+{joint}${name}}}"' for name, own, joint in values]


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{text!r} is not a command line: {error}") from None


def _run(command: list[str], advice: str) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    except OSError as error:
        raise SigclustError(f"{command[0]}: {error.strerror}; {advice}") from None
    if done.returncode:
        lines = done.stderr.splitlines() or [f"exit status {done.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[0])
        raise SigclustError(f"{command[0]} failed: {cause.strip()}; {advice}")
    return done.stdout
