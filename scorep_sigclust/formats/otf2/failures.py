"""Turn a failure of the C core into a message that names the file and says what to do."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from scorep_sigclust.errors import InputError
from scorep_sigclust.native import _core

COPY_AGAIN = "copy the archive again, or record it again"
COPY_OR_SALVAGE = "copy the archive again, or analyse what is whole with --salvage"


class DamagedFile(InputError):
    """A file is damaged. Exceeded limits and errors of the system are plain InputErrors."""

    path = ""
    cause = ""


def damaged(path: str | PathLike[str], cause: str, advice: str = COPY_AGAIN) -> DamagedFile:
    """Return the error for a damaged file."""
    error = DamagedFile(f"{path}: {cause}; {advice}")
    error.path = str(path)
    error.cause = cause
    return error


def past_limit(path: str | PathLike[str], cause: str) -> InputError:
    """Return the error for a file that exceeds one of our limits."""
    return InputError(f"{path}: {cause}; record less, for example with a Score-P filter")


@contextmanager
def reading(path: str | PathLike[str], advice: str = COPY_AGAIN) -> Iterator[None]:
    """Turn failures while reading `path` into InputErrors."""
    try:
        yield
    except _core.DamageError as error:
        raise damaged(path, str(error), advice) from None
    except _core.LimitError as error:
        raise past_limit(path, str(error)) from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check that it can be read") from None
