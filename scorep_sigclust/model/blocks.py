"""The blocks that make up a section of the report. All text is escaped, except that of `Html`."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from scorep_sigclust.records import dataclass


@dataclass(frozen=True)
class Paragraph:
    """A paragraph of plain text."""

    text: str
    soft: bool = False  # in small print


@dataclass(frozen=True)
class Heading:
    """A heading inside a section."""

    text: str


@dataclass(frozen=True)
class KeyFigure:
    """A tile at the top of the page, which links to its section."""

    value: str
    label: str


@dataclass(frozen=True)
class Evidence:
    """Makes some findings link to what follows it. They are given by their places in `result.findings`."""

    findings: Sequence[int]
    label: str  # of the link
    span: tuple[float, float] | None = None  # the seconds of the run that the link zooms into

    @classmethod
    def for_kinds(cls, findings: Sequence[Mapping[str, Any]], kinds: Collection[str], label: str) -> Evidence:
        """Return the evidence for all findings of these kinds."""
        return cls([place for place, finding in enumerate(findings) if finding["kind"] in kinds], label)


@dataclass(frozen=True)
class Ranks:
    """A cell with ascending ranks. A long list can be opened."""

    ranks: Sequence[int]


@dataclass(frozen=True)
class Name:
    """A cell with a function's name."""

    text: str
    full: str = ""  # shown under the pointer


Cell = str | int | Ranks | Name


@dataclass(frozen=True)
class Listing:
    """A table. An integer in a cell stands for that cluster; its row is left out if the page pools it."""

    header: Sequence[str | int]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Bar:
    """One bar of a `BarChart`."""

    label: str | int  # an integer stands for that cluster
    value: float
    text: str
    remark: str = ""
    whisker: tuple[float, float] | None = None


@dataclass(frozen=True)
class BarChart:
    """Horizontal bars under a title. Charts that follow each other stand side by side."""

    title: str | Sequence[str]  # or the names along a call path
    bars: Sequence[Bar]
    note: str = ""
    top: float | None = None  # the value of a full bar; by default the highest


@dataclass(frozen=True)
class TimeRow:
    """One curve of a `TimeChart`."""

    name: str
    values: Sequence[float | None]  # in equal steps of time; None leaves a gap
    usual: Sequence[float | None] = ()  # a dashed line
    spans: Sequence[tuple[float, float]] = ()  # shaded, from and to in seconds
    remark: str = ""


@dataclass(frozen=True)
class TimeChart:
    """Curves over the seconds of the run, one below the other and on the same scale."""

    rows: Sequence[TimeRow]
    seconds: float
    top: float  # the value at the top of each row


@dataclass(frozen=True)
class Mark:
    """A label on a cluster's band in a `BandChart`."""

    cluster: int
    label: str
    text: str  # shown under the pointer
    span: tuple[float, float] | None = None  # from and to in seconds


@dataclass(frozen=True)
class StepTimes:
    """When the iterations ran. With these, a chart has an axis in seconds and one in iterations."""

    edges: Sequence[float]  # seconds; each stretch between two has `stride` iterations, the last maybe fewer
    stride: int
    count: int


@dataclass(frozen=True)
class BandChart:
    """A band per cluster or name. In each of equal steps of time it has up to four stacked shares."""

    shares: Mapping[int | str, Sequence[Sequence[float]]]
    labels: Sequence[str]  # of the shares
    seconds: float
    marks: Sequence[Mark] = ()
    start: float = 0.0  # the chart runs from here for so many `seconds`
    times: StepTimes | None = None


@dataclass(frozen=True)
class Plot:
    """One plot of a `PlotChart`."""

    title: str
    lines: Mapping[int | None, Sequence[float | None]]  # by cluster, or None for the whole run
    top: float
    top_text: str
    unit: str = ""  # of the values under the pointer; "s" and "%" stand for times and shares


@dataclass(frozen=True)
class PlotChart:
    """Plots over the same numbered steps."""

    plots: Sequence[Plot]
    steps: int
    spans: Sequence[tuple[float, float]] = ()  # shaded, from and to in steps
    times: StepTimes | None = None


Track = Mapping[str, Sequence[tuple[float, float]]]  # stretches of time by what happens in them, in seconds


@dataclass(frozen=True)
class Lane:
    """What one rank does in a `CallChart`."""

    rank: int
    cluster: int
    work: Track  # by function
    mpi: Track  # by MPI call
    waits: Track  # by a sentence about the wait


@dataclass(frozen=True)
class CallChart:
    """What some ranks run from one moment to another. Within a section, a function keeps its colour."""

    lanes: Sequence[Lane]
    start: float
    end: float


@dataclass(frozen=True)
class Html:
    """Markup of your own, such as SVG. Escape every name in it. Its scripts do not run."""

    markup: str


Chart = BarChart | TimeChart | BandChart | PlotChart | CallChart
Block = Paragraph | Heading | KeyFigure | Evidence | Listing | Chart | Html
