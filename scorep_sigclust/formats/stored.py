"""Define the JSON files that we store and read again. Import this only to read one, as it is slow to load.

A file is checked against its definition and then used as it stands, so the keys that plugins add survive.
"""

import json
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import msgspec
from msgspec import Meta

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.paths import SUMMARY_NAME

Count = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class Versioned(TypedDict):
    """The key that every file has. Nothing else of plan.json is checked here."""

    format: int


class Input(TypedDict):
    name: str
    kind: str
    bytes: Count
    seconds: float


class Classes(TypedDict):
    levels: dict[str, Count]
    parameters: dict[str, Count]
    varying: list[str]


class Damage(TypedDict):
    rank: Count
    cause: str


class _ClusterAnnotations(TypedDict, total=False):
    error: dict[str, float]


class Members(_ClusterAnnotations):
    ranks: list[Count]
    representative: Count


class Cluster(Members):
    id: Count
    exact: bool
    reason: str


class _FindingDetails(TypedDict, total=False):
    seconds: float


class Finding(_FindingDetails):
    kind: Any
    ranks: list[Count]
    text: Any


class Focus(TypedDict, total=False):
    region: Annotated[str, Meta(min_length=1)]
    start: Annotated[float, Meta(ge=0)]
    end: Annotated[float, Meta(ge=0)] | None


class Waits(TypedDict, total=False):
    mean_seconds: Annotated[float, Meta(ge=0)] | None


class _Annotations(TypedDict, total=False):
    """The keys that options add, or plugins that may have been disabled."""

    error: dict[str, float]
    classes: Classes
    focus: Focus
    time_error: Annotated[float, Meta(ge=0)]
    waits: Waits | None


class _Counts(Versioned, _Annotations):
    ranks: Count
    signature: str
    kept: list[Count]


class _Muted(TypedDict, total=False):
    muted: list[Count]


class Clustering(_Counts, _Muted):
    """The part of clusters.json that a plan needs."""

    clusters: Annotated[list[Members], Meta(min_length=1)]


class Summary(_Counts):
    """clusters.json."""

    input: Input
    events: Count
    clusters: Annotated[list[Cluster], Meta(min_length=1)]
    findings: list[Finding]
    damaged: list[Damage]
    muted: list[Count]
    warnings: list[str]
    plugins: list[dict[str, Any]]
    files: list[str]


class ReducedTrace(TypedDict):
    id: int
    locations: list[tuple[int, int]]


class _LaterManifest(TypedDict, total=False):
    misnamed_leaves: list[Count]
    last_time: int
    time_step: Annotated[int, Meta(ge=1, le=(1 << 63) - 1)]


class Manifest(Versioned, _LaterManifest):
    """manifest.json in messages.zip."""

    kept: list[Count]
    frames: list[Count]
    first_time: int
    reduced_trace: ReducedTrace | None


class TablesIndex(Versioned):
    """index.json in tables.npz."""

    tables: dict[str, Count | None]
    trees: list[tuple[list[int], list[str]]]
    headlines: dict[str, str]
    settings: dict[str, Any]
    metrics: list[Metric]
    hidden: dict[str, list[Count]]


class SubstrateClass(msgspec.Struct, forbid_unknown_fields=True):
    """One class in sigclust-classes.json. It has either a signature or a fault."""

    calls: Count = -1
    sequence: Hash = ""
    pattern: Hash = ""
    fault: Literal["memory", "limit"] | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        if self.fault:
            valid = self.calls < 0 and not self.sequence and not self.pattern
        else:
            valid = self.calls >= 0 and bool(self.sequence)
        if not valid:
            raise ValueError("a class needs either calls and a sequence, or a fault")


class SubstrateClasses(Versioned):
    """sigclust-classes.json."""

    ranks: Count
    classes: list[SubstrateClass]
    labels: Annotated[list[Count], Meta(min_length=1)]


def decode(data: bytes, definition: type, path: Path) -> dict[str, Any]:
    """Parse a JSON file. Raise ValueError if it does not fit the definition."""
    try:
        # Not msgspec's parser, which refuses a byte order mark, and file names that are not UTF-8.
        document: dict[str, Any] = json.loads(data)
        json.dumps(document, allow_nan=False)  # refuses NaN and infinity
        version = msgspec.convert(document, Versioned)["format"]
        if version != 1:
            raise InputError(f"{path}: has format {version}; upgrade scorep-sigclust to read it")
        msgspec.convert(document, definition)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(error) from None
    return document


def load_summary(directory: Path, definition: type = Summary) -> dict[str, Any]:
    """Read and check the clusters.json of an earlier result, given the result's directory."""
    path = directory / SUMMARY_NAME
    try:
        summary = decode(path.read_bytes(), definition, path)
        _check_clusters(summary)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; give the directory that the main job wrote") from None
    except ValueError as error:
        raise InputError(f"{path}: is damaged ({error}); run the main job again") from None
    return summary


def _check_clusters(summary: dict[str, Any]) -> None:
    """Raise ValueError unless the clusters divide the ranks, and each has a kept representative."""
    kept = set(summary["kept"])
    ranks = []
    for cluster in summary["clusters"]:
        ranks += cluster["ranks"]
    ranks.sort()
    if len(ranks) != summary["ranks"] or ranks != list(range(len(ranks))) or not kept <= set(ranks):
        raise ValueError("its clusters do not hold every rank once")
    for cluster in summary["clusters"]:
        representative = cluster["representative"]
        if representative not in kept or representative not in cluster["ranks"]:
            raise ValueError("a representative is not a kept rank of its cluster")
