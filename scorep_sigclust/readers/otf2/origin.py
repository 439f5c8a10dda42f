"""The products of the trace reader, for the outputs that copy from the archive."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from scorep_sigclust.records import dataclass

if TYPE_CHECKING:
    from scorep_sigclust.formats.otf2.archive import Archive
    from scorep_sigclust.formats.otf2.tables import TableRows
    from scorep_sigclust.model.arrays import Ints
    from scorep_sigclust.readers.otf2.partial import Block


@dataclass(frozen=True, eq=False)
class TraceOrigin:
    """The archive that a run was read from, and what is needed to read its events again."""

    what: ClassVar[str] = "an OTF2 archive"

    archive: Archive
    tables: TableRows
    blocks: list[Block]
    location_events: Ints  # of a salvaged location, those before the damage
    first_time: int  # in ticks
    last_time: int
    time_step: int  # of the stamps in the blocks
    misnamed_leaves: list[int]  # the ranks that have them


class OwnEvents:
    """Every rank's values in the run come from its own events."""

    what: ClassVar[str] = "all ranks in full"
