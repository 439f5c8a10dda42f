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
    """Run the command, and return its exit status."""
    if arguments is None:
        arguments = sys.argv[1:]
    _tune_process()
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
        if error.filename:
            return _fail(f"{error.filename}: {error.strerror}", 1)
        return _fail(str(error), 1)
    except MemoryError:
        return _fail("out of memory; allow more, or use fewer --jobs", 1)
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)


def _tune_process() -> None:
    """Set up the interpreter and the C library for a short job with many arrays."""
    # No linear algebra is done, and a thread per core would slow every start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Definitions are many long-lived objects, which the default threshold would scan again and again.
    gc.set_threshold(200_000, 50, 100)
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise most arrays would
    # get fresh pages from the kernel, each with a fault.
    bytes(_REUSED_BYTES)
    atexit.register(gc.freeze)  # the collections at exit would take a fifth of a short job


def _dispatch(arguments: list[str]) -> int:
    """Load the plugins, which bring commands and flags. Then run the named command, or else the main job."""
    known, _ = plugins.plugin_parser().parse_known_args(arguments)
    registry = Registry(known.disable)
    # The handler is set only now, or its error would pass for the failure of a plugin.
    signal.signal(signal.SIGTERM, _terminate)
    first, *rest = arguments or [""]
    if first == plugins.NAME:
        return plugins.main(rest, registry)
    if first not in registry.commands:
        return job.main(arguments, registry)
    with blamed(registry.commands.origins[first], f"command {first}"):
        return registry.commands[first].main(rest, registry)


def _discard_output() -> None:
    """Send standard output to /dev/null, so that the flush at exit does not fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _terminate(number: int, frame: FrameType | None) -> None:
    """Turn SIGTERM into an error, so that the job cleans up."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
    error = Interrupted("ended by SIGTERM")
    error.exit_status = 128 + number
    raise error


def _fail(message: str, status: int) -> int:
    """Print an error message, and return the status."""
    print(f"scorep-sigclust: error: {printable(message)}", file=sys.stderr)
    return status
