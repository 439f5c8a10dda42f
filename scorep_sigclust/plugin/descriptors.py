"""What plugins register. Each descriptor has a name that is unique among its kind."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scorep_sigclust.paths import LocalScratch
from scorep_sigclust.records import dataclass

if TYPE_CHECKING:
    from scorep_sigclust.engine import Engine
    from scorep_sigclust.model.arrays import Ints
    from scorep_sigclust.model.events import Reading
    from scorep_sigclust.model.metrics import RateCounts
    from scorep_sigclust.model.result import Cluster, Result
    from scorep_sigclust.model.run import Run
    from scorep_sigclust.plugin.registry import Registry

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Context:
    """What the steps of one job share."""

    settings: Settings  # every option by name
    registry: Registry
    engine: Engine
    scratch: Path  # seen by all workers; after an interruption, --resume finds it as it was left
    collectors: tuple[Collector, ...] = ()
    writers: tuple[str, ...] = ()  # the outputs that will be written
    progress: bool = False  # whether long work may show a bar
    per_host: Path | None = None  # the job's directory under --scratch, if the job spans hosts

    @property
    def local_scratch(self) -> LocalScratch:
        """The place for files that only their writer reads. The job removes it on its own host."""
        return LocalScratch(self.per_host or self.scratch / "local")


@dataclass(frozen=True)
class Option:
    """A setting: `max_clusters` is `--max-clusters`, and a keyword of `analyze()`."""

    name: str
    summary: str
    default: Any = None
    convert: Callable[[Any], Any] | None = None
    """Takes typed text or a Python value, and raises ValueError. Without it or choices, this is a switch."""
    choices: tuple[str, ...] = ()
    metavar: str | None = None


@dataclass(frozen=True)
class Source:
    """Reads an input. Sources are asked in ascending `order`, and the first that finds a file reads it."""

    name: str
    summary: str
    find: Callable[[Path, Settings], Path | None]
    read: Callable[[Path, Context], Run]
    order: int = 50


@dataclass(frozen=True)
class Collector:
    """Sees the events. `merge` must be associative, and functions and closed states must pickle."""

    name: str
    summary: str
    start: Callable[..., Any]
    add: Callable[[Any, Any], None]  # gets the state and an EventBatch
    merge: Callable[[Any, Any], Any]  # the state of lower ranks comes first
    options: tuple[str, ...] = ()  # the settings that `start` gets, as keywords
    kinds: tuple[int, ...] | None = None  # the kinds of event that `add` gets; None is all
    calls: bool = False  # `add` gets a CallBatch instead
    close: Callable[[Any], Any] | None = None  # turns a state into what is merged, after its last batch
    finish: Callable[[Any, Reading, Context], Any] | None = None  # turns the merged state into the result
    local: bool = False  # no other process reads its `batch.scratch`, which may then be on a local disk
    temporary: bool = False  # its outcome refers to scratch files, so it leaves `run.collected` with the job


@dataclass(frozen=True)
class Signature:
    """Gives one hashable value per rank; equal values form a class."""

    name: str
    summary: str
    sign: Callable[..., Iterable[Hashable]]
    collectors: tuple[str, ...] = ()
    options: tuple[str, ...] = ()  # the settings that `sign` gets after the run, as keywords


@dataclass(frozen=True)
class Clusterer:
    """Turns each rank's class into clusters that hold every rank once. It may add to `run.warnings`."""

    name: str
    summary: str
    cluster: Callable[[Run, Ints, Context], Sequence[Cluster]]
    collectors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Selector:
    """Names ranks of a cluster to keep. The representative is kept in any case."""

    name: str
    summary: str
    select: Callable[[Run, Cluster, Context], Iterable[int]]
    collectors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rate:
    """A ratio of two sums of counters. A trace follows it over time, and ranks are compared in it."""

    name: str
    summary: str
    weights: Callable[[Sequence[str], Context], Mapping[str, tuple[float, float]]]
    """Given the recorded counters: the weight of each in the numerator and the denominator."""
    counts: Callable[[Run, Context], RateCounts | None]


@dataclass(frozen=True, eq=False)
class Analysis:
    """Computes a value of the type `product`, which later steps find in `result.products`."""

    name: str
    summary: str
    compute: Callable[[Result, Context], Any]  # gives None if the run has nothing to analyse
    product: type
    needs: tuple[type, ...] = ()  # without these products it is skipped
    after: tuple[type, ...] = ()  # products that it uses if they are there
    collectors: tuple[str, ...] = ()
    detach: Callable[[Any], None] | None = None
    """Loads what the product has in scratch files, if the result is to be used after the job."""


@dataclass(frozen=True)
class Offer:
    """Findings, a summary, a table, CUBE metrics or a report section. Its hook says what `make` gives."""

    name: str
    summary: str  # the heading of a section
    make: Callable[[Result, Context], Any]  # gives None if it has nothing to show
    needs: tuple[type, ...] = ()  # without these products it is skipped
    order: int = 50  # its place in the output
    collectors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Command:
    """`scorep-sigclust NAME ...`. `main` gets the arguments after the name, and gives the exit status."""

    name: str
    summary: str
    main: Callable[[list[str], Registry], int]


@dataclass(frozen=True)
class Annotator:
    """The short form of an analysis with its offers: it adds to the result itself, after all of those."""

    name: str
    summary: str
    annotate: Callable[[Result, Context], None]
    order: int = 50
    collectors: tuple[str, ...] = ()


@dataclass(frozen=True)
class Writer:
    """Writes files into the directory that becomes the result, in ascending `order`."""

    name: str
    summary: str
    write: Callable[[Result, Path, Context], None]
    order: int = 50
    default: bool = True  # runs unless --write leaves it out
    needs_trace: bool = False
    collectors: tuple[str, ...] = ()
    needs: tuple[type, ...] = ()  # without these products it is skipped


def lazy_command(name: str, summary: str, module: str) -> Command:
    """Return a command whose module, with its `main`, is imported only when it is used."""
    return Command(name, summary, lambda arguments, registry: import_module(module).main(arguments, registry))
