"""Phrases that the headline and the findings share."""

from __future__ import annotations


def time_lost_text(seconds: float, ranks: int) -> str:
    return f", and lost {seconds:.3g} s{' each' * (ranks > 1)}" if seconds > 0 else ""
