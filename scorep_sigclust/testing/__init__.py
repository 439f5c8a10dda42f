"""For plugin authors: archives with known answers, and a contract check."""

from scorep_sigclust.testing.archives import WORLD, ArchiveBuilder, event_rows, with_counters

__all__ = ["WORLD", "ArchiveBuilder", "event_rows", "with_counters"]
