"""Finds the counter pairs among the names that a run recorded.

A name matches an event if both have the same `Spelling`. A raw code matches only if the CPU is known,
because it means another event elsewhere. The steps are:

1. Match every pair that applies to the CPU, and put the user's pair first.
2. Drop the matches whose scale is uncertain.
3. Explain each counter that almost gave a latency.
"""

from collections.abc import Iterable, Sequence
from dataclasses import field, replace
from itertools import chain

from scorep_sigclust.analyses.latency.counters.cpus import resolve_cpu
from scorep_sigclust.analyses.latency.counters.spelling import Spelling, parse_spelling, raw_event
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.counters import LEVELS, CounterEvent, CounterPair, weighted_sum_text
from scorep_sigclust.records import dataclass

Weights = dict[int, float]
"""A linear combination of recorded counters: the weight of each, by its index among the names."""

# Reference cycles are left out: they do not tick with the clock that the occupancy is counted in.
CYCLES = CounterEvent(
    "cycles",
    aliases=(
        "PAPI_TOT_CYC",
        "cpu-cycles",
        "cpu_cycles",
        "PERF_COUNT_HW_CPU_CYCLES",
        "UNHALTED_CORE_CYCLES",
        "CPU_CLK_UNHALTED",
        "CPU_CLK_UNHALTED:THREAD",
        "CPU_CLK_UNHALTED:THREAD_P",
        "CPU_CLK_THREAD_UNHALTED",
        "CPU_CLK_THREAD_UNHALTED:THREAD_P",
        "CYCLES_NOT_IN_HALT",
        "ls_not_halted_cyc",
    ),
)
INSTRUCTIONS = CounterEvent(
    "instructions",
    aliases=(
        "PAPI_TOT_INS",
        "PERF_COUNT_HW_INSTRUCTIONS",
        "INSTRUCTION_RETIRED",
        "INSTRUCTIONS_RETIRED",
        "INST_RETIRED",
        "INST_RETIRED:ANY",
        "INST_RETIRED:ANY_P",
        "RETIRED_INSTRUCTIONS",
        "ex_ret_instr",
    ),
)
TASK_CLOCK = CounterEvent("task-clock", aliases=("PERF_COUNT_SW_TASK_CLOCK",))


@dataclass(frozen=True)
class PairMatch:
    """A pair whose events were all recorded. Latency = sum of `occupancy` / sum of `requests`."""

    pair: CounterPair
    occupancy: Weights
    """The scale of the pair is already in these weights."""
    requests: Weights
    occupancy_name: str
    """The recorded name, or a sum of them."""
    requests_name: str
    ticks: Weights = field(default_factory=dict)
    """The clock that the occupancy is counted in: core cycles, or the mean of the uncore units' ticks."""
    pending: Weights = field(default_factory=dict)
    """Ticks with a request in flight."""
    variants: dict[str, "PairMatch"] = field(default_factory=dict)
    """The shares that were recorded too, such as "local" and "remote"."""

    @property
    def counters(self) -> set[int]:
        return self.occupancy.keys() | self.requests.keys()


@dataclass(frozen=True)
class Recognition:
    """The pairs that a run recorded, and the indices of the counters that help to read them."""

    matches: tuple[PairMatch, ...]
    """Best first: the chosen pair, then per-thread before shared, then nearest to memory."""
    messages: tuple[str, ...]
    """One line for each thing that almost gave an estimate, with what to do."""
    cycles: int | None
    instructions: int | None
    task_clock: int | None
    """Running time in ns, which unlike wall time leaves out sleep."""

    @property
    def best(self) -> PairMatch | None:
        return self.matches[0] if self.matches else None


class RecordedCounters:
    """Recorded names, looked up by the event that they mean."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self.spellings = [parse_spelling(name) for name in names]

    def find(self, event: CounterEvent, raw_pmu: str | None = None) -> list[int]:
        """Return all counters of this event. Its raw code counts only if the caller names the PMU."""
        wanted = parse_spelling(event.name)
        events = {wanted.event, *(parse_spelling(alias).event for alias in event.aliases)}
        if raw_pmu is not None and event.code is not None:
            events.add(raw_event(event.code, raw_pmu, event.filter))
        return [
            index
            for index, spelling in enumerate(self.spellings)
            if spelling.event in events and wanted.privilege in ("", _privilege(spelling))
        ]

    def first(self, event: CounterEvent) -> int | None:
        """Return the counter of this event, in user mode if there is a choice."""
        found = [index for index in self.find(event) if _privilege(self.spellings[index]) != "k"]
        return min(found, key=lambda index: _privilege(self.spellings[index]) != "u", default=None)

    def by_unit(self, event: CounterEvent | None, raw_pmu: str | None, privilege: str) -> dict[str, int]:
        """Return one counter for each unit, so that an event recorded under two names counts once."""
        units: dict[str, int] = {}
        if event is None:
            return units
        for index in self.find(event, raw_pmu):
            if _privilege(self.spellings[index]) == privilege:
                units.setdefault(self.spellings[index].unit, index)
        return units

    def listed(self, indices: Iterable[int]) -> str:
        """Return the names of these counters for a message, shortened if there are many."""
        names = [self.names[index] for index in sorted(indices)]
        return ", ".join(names if len(names) <= 6 else [*names[:4], f"{len(names) - 4} more"])


def recognise(
    names: Sequence[str],
    pairs: Iterable[CounterPair],
    cpu: str | None = None,
    chosen: CounterPair | None = None,
) -> Recognition:
    """Match `names` against `pairs`. `cpu` is as the user typed it; a `chosen` pair has to be there."""
    ranked = sorted(pairs, key=preference)
    recorded = RecordedCounters(names)
    cpu = resolve_cpu(cpu, ranked) if cpu else _cpu_in_prefixes(recorded)
    candidates = [pair for pair in ranked if applies(pair, cpu)]

    found = []
    for pair in candidates:
        match = _match(pair, recorded, _raw_pmu(pair, cpu))
        if match:
            found.append(match)
    if chosen:
        first = _match_chosen(chosen, recorded, cpu)
        found = [first, *(match for match in found if match.counters != first.counters)]
    matches, messages = _without_duplicates(found, recorded)
    in_doubt = [match for match in matches if match.pair.doubt and match.pair is not chosen]
    for match in in_doubt:
        matches.remove(match)
        messages.append(
            f"{recorded.listed(match.counters)} give no latency: {match.pair.doubt}; "
            f"--pair {match.pair.name} gives it anyway"
        )

    explained: set[int] = set()
    for match in found:
        explained.update(match.counters, match.pending)
    messages += _other_cpu_messages(ranked, recorded, cpu, explained)
    messages += _partial_messages(candidates, recorded, cpu, explained)
    return Recognition(
        _nest_variants(matches, chosen),
        tuple(messages),
        recorded.first(CYCLES),
        recorded.first(INSTRUCTIONS),
        recorded.first(TASK_CLOCK),
    )


def preference(pair: CounterPair) -> tuple[bool, int, bool]:
    """Return the sort key of a pair: per-thread before shared, then nearest to memory."""
    level = LEVELS.index(pair.level) if pair.level in LEVELS else len(LEVELS)
    return not pair.per_thread, level, bool(pair.variant)


def applies(pair: CounterPair, cpu: str | None) -> bool:
    return cpu is None or not pair.cpus or cpu in pair.cpus


def _privilege(spelling: Spelling) -> str:
    # PAPI and Score-P count user mode unless told otherwise; an uncore unit knows no modes.
    return "u" if spelling.unit else spelling.privilege or "u"


def _raw_pmu(pair: CounterPair, cpu: str | None) -> str | None:
    return pair.pmu if cpu in pair.cpus else None


def _cpu_in_prefixes(recorded: RecordedCounters) -> str | None:
    # Uncore prefixes are shared between generations, so only those of the core settle the matter.
    named = {spelling.cpu for spelling in recorded.spellings if spelling.cpu and not spelling.unit}
    return named.pop() if len(named) == 1 else None


def _match(pair: CounterPair, recorded: RecordedCounters, raw_pmu: str | None) -> PairMatch | None:
    """Return the recorded counters of a pair, or None if some are missing.

    Both sides have to cover the same units in the same mode, or their ratio means nothing.
    """
    if not recorded.find(pair.occupancy[0], raw_pmu):
        return None
    for privilege in ("u", "ku", "k"):
        counters = {event: recorded.by_unit(event, raw_pmu, privilege) for event in pair.events}
        units = sorted(set.intersection(*map(set, counters.values())))
        if units:
            break
    else:
        return None

    def weights(events: tuple[CounterEvent, ...], scale: float = 1.0) -> Weights:
        total: Weights = {}
        for event in events:
            for unit in units:
                index = counters[event][unit]
                total[index] = total.get(index, 0.0) + event.weight * scale
        return total

    def name(events: tuple[CounterEvent, ...]) -> str:
        return weighted_sum_text([(recorded.names[i], weight) for i, weight in weights(events).items()])

    clock = CYCLES if pair.clock == "core" else pair.ticks
    ticks = recorded.by_unit(clock, raw_pmu, privilege).values()
    pending = recorded.by_unit(pair.pending, raw_pmu, privilege)
    return PairMatch(
        pair,
        weights(pair.occupancy, pair.scale),
        weights(pair.requests),
        name(pair.occupancy),
        name(pair.requests),
        ticks={index: 1 / len(ticks) for index in ticks},
        pending={pending[unit]: 1.0 for unit in units} if pending.keys() >= set(units) else {},
    )


def _match_chosen(pair: CounterPair, recorded: RecordedCounters, cpu: str | None) -> PairMatch:
    """Match the pair that the user named, or raise an error that says what it lacks."""
    if not applies(pair, cpu):
        raise UsageError(f"counter pair {pair.name} is for {', '.join(pair.cpus)}, not for {cpu}")
    # Naming a pair of the table says which CPU its raw codes are for.
    raw_pmu = pair.pmu if pair.cpus else None
    match = _match(pair, recorded, raw_pmu)
    if match:
        return match
    missing = [event.name for event in pair.events if not recorded.find(event, raw_pmu)]
    cause = f"{', '.join(missing)} not recorded" if missing else "its events cover different modes or units"
    raise UsageError(
        f"counter pair {pair.formula}: {cause}; the counters are {', '.join(recorded.names) or 'none'}"
    )


def _without_duplicates(
    found: list[PairMatch], recorded: RecordedCounters
) -> tuple[list[PairMatch], list[str]]:
    """Keep one match for each set of counters, and return messages about those that were dropped.

    Several CPUs use the same names. That is harmless unless they scale them differently.
    """
    alike: dict[frozenset[int], list[PairMatch]] = {}
    for match in found:
        alike.setdefault(frozenset(match.counters), []).append(match)
    matches = []
    messages = []
    for group in alike.values():
        first = group[0]
        if all(
            other.occupancy == first.occupancy and other.pair.clock == first.pair.clock for other in group
        ):
            matches.append(first)
        else:
            cpus = ", ".join(chain.from_iterable(match.pair.cpus for match in group))
            messages.append(
                f"the scale of {recorded.listed(first.counters)} depends on the CPU; give --cpu ({cpus})"
            )
    return matches, messages


def _other_cpu_messages(
    pairs: list[CounterPair], recorded: RecordedCounters, cpu: str | None, explained: set[int]
) -> list[str]:
    """Return messages on pairs that would be complete on another CPU, and add them to `explained`."""
    cpus_of: dict[tuple[frozenset[int], str], list[str]] = {}
    for pair in pairs:
        if not pair.cpus or cpu in pair.cpus:
            continue
        match = _match(pair, recorded, pair.pmu)
        if match and not match.counters <= explained:
            cpus_of.setdefault((frozenset(match.counters), pair.level), []).extend(pair.cpus)
    messages = []
    for (counters, level), cpus in cpus_of.items():
        explained |= counters
        advice = f"but not on {cpu}; check --cpu" if cpu else "but raw codes depend on the CPU; give --cpu"
        messages.append(
            f"{recorded.listed(counters)} give the {level} latency on {', '.join(cpus)}, {advice}"
        )
    return messages


def _partial_messages(
    pairs: list[CounterPair], recorded: RecordedCounters, cpu: str | None, explained: set[int]
) -> list[str]:
    """Return a message for each set of counters that is only a part of a pair."""
    needs: dict[frozenset[int], list[str]] = {}
    for pair in pairs:
        raw_pmu = pair.pmu if pair.cpus else None
        counters = {event: recorded.find(event, raw_pmu) for event in pair.events}
        present = frozenset(chain.from_iterable(counters.values())) - explained
        if present:
            missing = [event for event, found in counters.items() if not found]
            lack = _what_is_missing(pair, missing, recorded, cpu)
            needs.setdefault(present, []).append(f"the {pair.level} latency also needs {lack}")
    messages = []
    for present, causes in needs.items():
        if not any(present < other for other in needs):
            messages.append(f"{recorded.listed(present)} left unused: {'; or '.join(dict.fromkeys(causes))}")
    return messages


def _what_is_missing(
    pair: CounterPair, missing: list[CounterEvent], recorded: RecordedCounters, cpu: str | None
) -> str:
    """Name the missing events as the run names the others: by name, or by raw code."""
    if not missing:
        return "a partner that counts the same unit in the same mode (user or kernel)"
    if any(recorded.find(event) for event in pair.events):
        return " and ".join(event.name for event in missing)
    codes = " and ".join(e.name if e.code is None or pair.pmu else f"r{e.code:x}" for e in missing)
    return codes if cpu else f"{codes} and --cpu ({', '.join(pair.cpus)})"


def _nest_variants(matches: list[PairMatch], chosen: CounterPair | None) -> tuple[PairMatch, ...]:
    """Put local and remote under the pair that counts all requests, where that was recorded too."""

    def is_share(part: PairMatch, whole: PairMatch) -> bool:
        return part.pair is not chosen and part.pair.variant_of == whole.pair.name

    nested = []
    for match in matches:
        if not any(is_share(match, other) for other in matches):
            variants = {part.pair.variant: part for part in matches if is_share(part, match)}
            nested.append(replace(match, variants=variants))
    return tuple(nested)
