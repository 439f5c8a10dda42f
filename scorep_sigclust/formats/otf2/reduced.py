"""Read a reduced trace's events in the terms of the original archive."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from scorep_sigclust.formats.otf2.anchor import KEEPS_NUMBERING, Anchor, ArchiveFiles
from scorep_sigclust.formats.otf2.archive import Archive
from scorep_sigclust.formats.otf2.events import EventFiles
from scorep_sigclust.formats.otf2.subset import reduced_location_ids

RUN_AGAIN = "copy the result again, or run the main job again"


def keeps_numbering(reduced: Anchor) -> bool:
    return reduced.properties.get(KEEPS_NUMBERING) == "true"


def kept_location_ids(original: Archive, reduced: Anchor, kept: Sequence[int]) -> dict[int, int]:
    """Return the id in the reduced trace of each location of the kept ranks."""
    ranks = original.ranks
    listed = range(len(ranks)) if keeps_numbering(reduced) else kept
    ids = reduced_location_ids(ranks, listed)
    kept_ids = {}
    for rank in kept:
        for location in ranks.locations[rank]:
            kept_ids[location.id] = ids[location.id]
    return kept_ids


@dataclass(frozen=True)
class _ReducedFiles(ArchiveFiles):
    """The event files beside the anchor, with the local definitions in the original's folder."""

    ids: dict[int, int]

    def events(self, location: int) -> str:
        return ArchiveFiles.beside(self.anchor).events(self.ids[location])


def reduced_events(anchor: Path, original: Archive, ids: dict[int, int]) -> EventFiles:
    """Open a reduced trace's events by their original location ids, with the original local definitions.

    Those still fit, because the event files of a reduced trace keep their local ids.
    """
    return EventFiles(_ReducedFiles(anchor, original.files.folder, ids), original.anchor, RUN_AGAIN)
