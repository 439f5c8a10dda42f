"""The command line. It turns errors into one line and an exit status."""

from __future__ import annotations

import atexit
import gc
import io
import os
import signal
import sys
from types import FrameType

from scorep_sigclust.cli import job, plugins
from scorep_sigclust.errors import Interrupted, SigclustError
from scorep_sigclust.paths import NO_ROOM
from scorep_sigclust.plugin import Registry
from scorep_sigclust.plugin.guards import blamed
from scorep_sigclust.text import printable

_REUSED_BYTES = 16 << 20


def main(arguments: list[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    # No linear algebra is done, and a thread per core would slow every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Definitions are many long-lived objects, which the default threshold would scan again and again.
    gc.set_threshold(200_000, 50, 100)
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise most arrays would
    # get fresh pages from the kernel, each with a fault.
    bytes(_REUSED_BYTES)
    atexit.register(gc.freeze)  # the collections at exit would take a fifth of a short job
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    earlier_handler = signal.getsignal(signal.SIGTERM)
    try:
        status = _dispatch(arguments)
        print(end="", flush=True)  # stdout may be None
        return status
    except SigclustError as error:
        return _fail(str(error), error.exit_status)
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    except BrokenPipeError:
        _discard_output()
        return 128 + signal.SIGPIPE
    except OSError as error:
        if error.errno in NO_ROOM and not error.filename:  # commands name the files that they write
            _discard_output()
            return _fail(f"standard output: cannot write: {error.strerror}; {NO_ROOM[error.errno]}", 1)
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except MemoryError:
        return _fail("out of memory; allow more, or use fewer --jobs", 1)
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def _dispatch(arguments: list[str]) -> int:
    """Plugins are loaded first, because they bring commands and flags."""
    registry = Registry(plugins.plugin_parser().parse_known_args(arguments)[0].disable)
    # Only now, or the signal would pass for the failure of a plugin. Before, there is nothing to clean up.
    signal.signal(signal.SIGTERM, _terminate)
    first, *rest = arguments or [""]
    if first == plugins.NAME:
        return plugins.main(rest, registry)
    if first not in registry.commands:
        return job.main(arguments, registry)
    with blamed(registry.commands.origins[first], f"command {first}"):
        return registry.commands[first].main(rest, registry)


def _discard_output() -> None:
    """Or the flush at exit fails again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _terminate(number: int, frame: FrameType | None) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
    error = Interrupted("ended by SIGTERM")
    error.exit_status = 128 + number
    raise error


def _fail(message: str, status: int) -> int:
    print(f"scorep-sigclust: error: {printable(message)}", file=sys.stderr)
    return status
