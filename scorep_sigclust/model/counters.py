"""Counter pairs: which hardware events give a mean latency by Little's law."""

from typing import Any

from scorep_sigclust.records import dataclass

# Nearest to memory first: the order in which pairs are preferred. A plugin may name other levels.
LEVELS = ("l3-miss", "l2-miss", "l1-miss", "load", "memory", "memory-queue")
CLOCKS = ("core", "uncore", "ns")
SCOPES = ("thread", "core-complex", "core-group", "socket", "numa-domain")


def _require(owner: object, kind: Any, what: str, *fields: str) -> None:
    """Raise TypeError for a field of the wrong type, while its plugin can still be left out."""
    for field in fields:
        if not isinstance(getattr(owner, field), kind):
            raise TypeError(f"`{field}` of a {type(owner).__name__} must be {what}")


def _require_tuples(owner: object, kind: type, *fields: str) -> None:
    """Raise TypeError for a field that is not a tuple of this type."""
    for field in fields:
        items = getattr(owner, field)
        if not isinstance(items, tuple) or not all(isinstance(item, kind) for item in items):
            raise TypeError(f"`{field}` of a {type(owner).__name__} must be a tuple of {kind.__name__}")


@dataclass(frozen=True)
class CounterEvent:
    """One hardware event, and how often it counts towards its side of a pair (-1 subtracts it)."""

    name: str
    """As PAPI spells it. Case and the choice of "." or ":" do not matter."""
    code: int | None = None
    """perf's `config` on the CPUs of the pair: umask * 256 + event."""
    aliases: tuple[str, ...] = ()
    weight: float = 1.0
    filter: int = 0
    """perf's `config1`, where the unit has a filter register."""

    def __post_init__(self) -> None:
        _require(self, str, "text", "name")
        _require(self, int | None, "an integer", "code", "filter")
        _require(self, int | float, "a number", "weight")
        _require_tuples(self, str, "aliases")


@dataclass(frozen=True)
class CounterPair:
    """Mean latency = scale * occupancy / requests, where each side is a weighted sum of events."""

    name: str
    level: str
    occupancy: tuple[CounterEvent, ...]
    """Grows each clock tick by the number of requests in flight."""
    requests: tuple[CounterEvent, ...]
    scale: float = 1.0
    clock: str = "core"
    """What the ratio is counted in: core cycles, ticks of an uncore unit, or ns."""
    scope: str = "thread"
    """Whose requests are counted. Only a "thread" pair describes a rank."""
    cpus: tuple[str, ...] = ()
    """Where the pair and its raw codes hold; empty for any CPU, in which case only names match."""
    source: str = ""
    caveat: str = ""
    pmu: str = ""
    """Linux's name for the unit that counts, without its number; empty for the core."""
    ticks: CounterEvent | None = None
    """The clock of an uncore unit."""
    pending: CounterEvent | None = None
    """Ticks with at least one request in flight, for memory-level parallelism."""
    variant: str = ""
    """The share of requests counted, such as "local" or "remote"; empty for all."""
    variant_of: str = ""
    """The name of the pair that counts all of them."""
    doubt: str = ""
    """Why its scale is not certain. Such a pair gives a figure only if the user names it."""

    def __post_init__(self) -> None:
        _require(self, str, "text", "level", "source", "caveat", "pmu", "variant", "variant_of", "doubt")
        _require(self, CounterEvent | None, "a CounterEvent", "ticks", "pending")
        _require_tuples(self, CounterEvent, "occupancy", "requests")
        _require_tuples(self, str, "cpus")
        if not self.occupancy or not self.requests:
            raise ValueError(f"counter pair {self.name} needs an occupancy event and a request event")
        if not 1e-12 <= self.scale <= 1e12:
            raise ValueError(f"the scale of counter pair {self.name} must be between 1e-12 and 1e12")
        if self.clock not in CLOCKS:
            raise ValueError(f"the clock of counter pair {self.name} must be one of {', '.join(CLOCKS)}")
        if self.scope not in SCOPES:
            raise ValueError(f"the scope of counter pair {self.name} must be one of {', '.join(SCOPES)}")

    @property
    def per_thread(self) -> bool:
        return self.scope == "thread"

    @property
    def is_probe(self) -> bool:
        """Tell whether it sums the timed loads of a probe, which every thread of a NUMA domain records."""
        return self.scope == "numa-domain"

    @property
    def per_path(self) -> bool:
        """Tell whether call paths have a latency. That of the probe is the latency while the path runs."""
        return self.per_thread or self.is_probe

    @property
    def events(self) -> tuple[CounterEvent, ...]:
        """Return the events without which there is no estimate."""
        return self.occupancy + self.requests

    @property
    def formula(self) -> str:
        """Return the formula of the latency as text."""
        scale = "" if self.scale == 1 else f"{self.scale:g} * "
        return f"{scale}{_side(self.occupancy)} / {_side(self.requests)}"


def weighted_sum_text(terms: list[tuple[str, float]]) -> str:
    """Spell a sum of named terms, as in "A + B - C"."""
    parts = []
    for name, weight in terms:
        sign = "-" if weight < 0 else "+"
        factor = "" if abs(weight) == 1 else f"{abs(weight):g} * "
        parts.append(f"{sign} {factor}{name}")
    return " ".join(parts).removeprefix("+ ")


def _side(events: tuple[CounterEvent, ...]) -> str:
    """Spell the numerator or the denominator of a formula."""
    text = weighted_sum_text([(event.name, event.weight) for event in events])
    return text if len(events) == 1 else f"({text})"
