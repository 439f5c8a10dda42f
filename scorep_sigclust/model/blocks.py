"""What a section of the report consists of. All text is shown as text, except that of `Html`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from scorep_sigclust.records import dataclass


@dataclass(frozen=True)
class Paragraph:
    text: str
    soft: bool = False  # in small print


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class KeyFigure:
    """A tile at the top of the page, which links to its section."""

    value: str
    label: str


@dataclass(frozen=True)
class Listing:
    """A table. An integer in a cell stands for that cluster; its row is left out if the page pools it."""

    header: Sequence[str | int]
    rows: Sequence[Sequence[str | int]]


@dataclass(frozen=True)
class Bar:
    label: str | int  # an integer stands for that cluster
    value: float
    text: str
    remark: str = ""
    whisker: tuple[float, float] | None = None


@dataclass(frozen=True)
class BarChart:
    """Charts that follow each other stand side by side."""

    title: str | Sequence[str]  # or the names along a call path
    bars: Sequence[Bar]
    note: str = ""
    top: float | None = None  # the value of a full bar; by default the highest


@dataclass(frozen=True)
class TimeRow:
    name: str
    values: Sequence[float | None]  # in equal steps of time; None leaves a gap
    usual: Sequence[float | None] = ()  # a dashed line
    spans: Sequence[tuple[float, float]] = ()  # shaded, from and to in seconds
    remark: str = ""


@dataclass(frozen=True)
class TimeChart:
    rows: Sequence[TimeRow]
    seconds: float
    top: float  # the value at the top of each row


@dataclass(frozen=True)
class Mark:
    cluster: int
    label: str
    text: str  # shown under the pointer
    span: tuple[float, float] | None = None  # from and to in seconds


@dataclass(frozen=True)
class BandChart:
    """A band per cluster or name. In each of equal steps of time it has up to four stacked shares."""

    shares: Mapping[int | str, Sequence[Sequence[float]]]
    labels: Sequence[str]  # of the shares
    seconds: float
    marks: Sequence[Mark] = ()


@dataclass(frozen=True)
class Plot:
    title: str
    lines: Mapping[int | None, Sequence[float | None]]  # by cluster, or None for the whole run
    top: float
    top_text: str


@dataclass(frozen=True)
class PlotChart:
    """Plots over the same numbered steps."""

    plots: Sequence[Plot]
    steps: int
    spans: Sequence[tuple[float, float]] = ()  # shaded, from and to in steps


@dataclass(frozen=True)
class Html:
    """Markup of your own, such as SVG. Escape every name in it. The page runs no script."""

    markup: str


Block = Paragraph | Heading | KeyFigure | Listing | BarChart | TimeChart | BandChart | PlotChart | Html
