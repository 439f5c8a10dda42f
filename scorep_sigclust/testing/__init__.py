"""Help plugin authors test: build archives with known answers, and check a plugin's contract."""

from scorep_sigclust.testing.archives import WORLD, ArchiveBuilder, event_rows, with_counters
from scorep_sigclust.testing.contract import ContractError, check_plugin
from scorep_sigclust.testing.known import KnownArchive, ring, star, stencil

__all__ = [
    "WORLD",
    "ArchiveBuilder",
    "ContractError",
    "KnownArchive",
    "check_plugin",
    "event_rows",
    "ring",
    "star",
    "stencil",
    "with_counters",
]
