"""Describes a loop of the program, and how to cut a rank's log into its iterations."""

from __future__ import annotations

from dataclasses import field

import numpy as np

from scorep_sigclust.model.arrays import Ints, Mask
from scorep_sigclust.records import dataclass


@dataclass(frozen=True)
class Marker:
    """A call path that is entered equally often in each iteration, so that a log can be cut at it."""

    path: int
    repeats: int = 1  # its entries in each iteration
    skipped: int = 0  # its entries before the loop
    # Where two iterations meet, these shares of its own time and of its caller's go to the later one.
    own_lead: float = 0.0
    caller_lead: float = 0.0
    closes: bool = False  # it comes once in each iteration, after the last entry of the first marker


@dataclass(frozen=True)
class InnerLoop:
    count: int  # in each iteration of the loop around it
    path: int  # the costliest thing that it calls


@dataclass(frozen=True)
class Rival:
    """A loop around the chosen one, which could as well be the program's time step."""

    count: int  # of the chosen loop's iterations in each of its own
    path: int  # a function that it calls once in each


@dataclass(frozen=True, eq=False)
class Loop:
    """A loop of the program. Its times are those of the one rank on which it was found."""

    count: int
    path: int  # the function around a step, or else the one that holds the loop
    markers: list[Marker]  # a rank's iterations begin with the earliest that fits it
    around: Mask  # the paths that hold the loop
    pauses: Mask  # the paths that may run between its iterations, but are no part of one
    start: int  # the tick at which it begins
    ticks: int  # in all its iterations
    inner: InnerLoop | None = None
    rival: Rival | None = None
    is_named: bool = False  # by --loop; each entry of each marker begins an iteration
    stride: int = 1  # iterations per bin
    others: list[Loop] = field(default_factory=list)  # the loops before and after it

    @property
    def bins(self) -> int:
        return (self.count + self.stride - 1) // self.stride

    @property
    def widths(self) -> Ints:
        """The iterations in each bin."""
        return np.minimum(self.count - np.arange(self.bins) * self.stride, self.stride)
