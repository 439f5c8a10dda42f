"""Says what to record, so that a run gives a latency."""

from collections.abc import Iterable

from scorep_sigclust.analyses.latency.counters.cpus import resolve_cpu
from scorep_sigclust.analyses.latency.counters.recognition import preference
from scorep_sigclust.model.counters import CounterEvent, CounterPair

# Score-P does not multiplex: a group of events that does not fit reads 0. The NMI watchdog holds a counter,
# so beside cycles and instructions, three are left of Skylake's four (and two fixed) and of Zen's six.
_FREE_COUNTERS = 3
# These have eight, of which four can count offcore events.
_MORE_FREE_COUNTERS = dict.fromkeys(("icelake", "sapphirerapids", "emeraldrapids", "graniterapids"), 4)

_USE_THE_PROBE = (
    "On any machine, `scorep-sigclust latency probe` builds a Score-P plugin that times memory instead"
)


def pairs_for(cpu: str, pairs: Iterable[CounterPair]) -> list[CounterPair]:
    """Return the pairs of one CPU family, best first and those in doubt last."""
    return sorted((pair for pair in pairs if cpu in pair.cpus), key=lambda p: (bool(p.doubt), preference(p)))


def pairs_to_record(cpu: str, pairs: Iterable[CounterPair]) -> list[CounterPair]:
    """Return the best per-thread pairs that fit the CPU's counters together."""
    free_counters = _MORE_FREE_COUNTERS.get(cpu, _FREE_COUNTERS)
    fitting: list[CounterPair] = []
    for pair in pairs_for(cpu, pairs):
        if not pair.per_thread or pair.variant or pair.doubt:
            continue
        if not fitting or len(_events([*fitting, pair])) <= free_counters:
            fitting.append(pair)
    return fitting


def perf_setting(pairs: list[CounterPair]) -> str | None:
    """Return Score-P's perf setting, or None if an event has no raw code. perf knows no vendor names."""
    if any(event.code is None for event in _events(pairs)):
        return None
    codes = ",".join(f"r{event.code:x}" for event in _events(pairs))
    return f"SCOREP_METRIC_PERF=cycles,{codes},instructions"


def papi_setting(pairs: list[CounterPair]) -> str:
    return f"SCOREP_METRIC_PAPI=PAPI_TOT_CYC,{','.join(e.name for e in _events(pairs))},PAPI_TOT_INS"


def what_to_record(pairs: Iterable[CounterPair], cpu: str | None = None) -> str:
    """Return the advice for a run without a latency. `cpu` is that of the run, as the user typed it."""
    return f"{_counters_to_record(list(pairs), cpu)}. {_USE_THE_PROBE}"


def _counters_to_record(pairs: list[CounterPair], cpu: str | None) -> str:
    if cpu is None:
        intel = pairs_to_record("skylake", pairs)[:1]
        example = f"on Intel from Skylake on, record with {papi_setting(intel)}; " if intel else ""
        return (
            f"no memory latency without a counter pair: {example}"
            "`scorep-sigclust latency counters` on a compute node prints the settings for its CPU"
        )
    cpu = resolve_cpu(cpu, pairs)
    recordable = pairs_to_record(cpu, pairs)
    if not recordable:
        return (
            f"no memory latency per rank: {cpu} has no reliable per-thread counter pair; "
            f"`scorep-sigclust latency counters --cpu {cpu}` shows what can be recorded instead"
        )
    setting = perf_setting(recordable) or papi_setting(recordable)
    return f"no memory latency without a counter pair: record with {setting} and analyse with --cpu {cpu}"


def _events(pairs: list[CounterPair]) -> list[CounterEvent]:
    """Return the events of these pairs, each once."""
    events: list[CounterEvent] = []
    for pair in pairs:
        events += pair.events
    return list(dict.fromkeys(events))
