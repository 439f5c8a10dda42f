"""The product of the analysis of file I/O. All its figures cover only the window."""

from __future__ import annotations

from scorep_sigclust.model.arrays import Floats, Ints
from scorep_sigclust.records import dataclass


@dataclass(frozen=True)
class Call:
    """A call path of a file call, summed over all ranks."""

    path: int
    seconds: float
    visits: int
    bytes_read: int
    bytes_written: int
    request_bytes: float | None  # the mean, if each visit is one request


@dataclass(frozen=True)
class File:
    """The use of one file, summed over the ranks that use it."""

    name: str
    seconds: float
    bytes: int  # read and written
    ranks: int


@dataclass(frozen=True, eq=False)
class FileIo:
    """The file I/O of a run."""

    window: float
    by_rank: Floats  # seconds of the rank's thread with the most, helper threads aside
    ranks: Ints  # the fewest that do nearly all of the I/O
    unsure: float  # the share of the time that is in collective calls whose waiting was not measured
    calls: list[Call]  # the costliest first
    files: list[File] | None  # likewise; None if they were not read
    bytes_read: int
    bytes_written: int

    @property
    def total_seconds(self) -> float:
        """Return the time in file calls, summed over all ranks."""
        return sum(call.seconds for call in self.calls)

    @property
    def bandwidth(self) -> float | None:
        """Return the bytes moved per second that one thread spends in file calls."""
        moved = self.bytes_read + self.bytes_written
        return moved / self.total_seconds if moved and self.total_seconds else None

    @property
    def transfer(self) -> Call | None:
        """Return the costliest call that reads or writes."""
        return next((call for call in self.calls if call.request_bytes), None)
