"""Writes the text of `latency counters`. For one CPU it is a shell script, which a job can source."""

import textwrap
from collections.abc import Sequence

from scorep_sigclust.analyses.latency.counters.advice import (
    pairs_for,
    pairs_to_record,
    papi_setting,
    perf_setting,
)
from scorep_sigclust.analyses.latency.live.perf_session import perf_events
from scorep_sigclust.model.counters import CounterPair

_NEEDS_NEW_PAPI = ("sapphirerapids", "emeraldrapids", "graniterapids")


def describe_pair(pair: CounterPair) -> list[str]:
    """Return lines with a pair's formula, the command that counts it, and its limits."""
    unit = {"core": "core cycles", "uncore": "ticks of its uncore unit", "ns": "ns"}[pair.clock]
    share = f" ({pair.variant})" if pair.variant else ""
    details = [f"CPUs: {', '.join(pair.cpus) or 'any'}.", pair.caveat]
    if pair.doubt:
        details.append(f"Used only with --pair {pair.name}: {pair.doubt}.")
    if pair.source:
        details.append(f"Source: {pair.source}.")
    if pair.is_probe:
        command = "scorep-sigclust latency probe"
    else:
        perf = "perf stat" if pair.per_thread else "perf stat -a"
        command = f"{perf} -x';' -I 1000 -e '{perf_events(pair)}'"
    return [
        f"{pair.name}: {pair.level} latency{share} per {pair.scope}, in {unit}",
        f"    {pair.formula}",
        f"    {command}",
        *textwrap.wrap(" ".join(details), 100, initial_indent="    ", subsequent_indent="    "),
    ]


def settings_script(cpu: str, pairs: Sequence[CounterPair]) -> list[str]:
    """Return the Score-P settings for a CPU, followed by its pairs as comments."""
    recordable = pairs_to_record(cpu, pairs)
    lines = _settings(cpu, recordable) if recordable else _probe_advice(cpu)
    for pair in pairs_for(cpu, pairs):
        lines += ["#", *(f"# {line}" for line in describe_pair(pair))]
    return lines


def _settings(cpu: str, recordable: list[CounterPair]) -> list[str]:
    levels = " and ".join(pair.level for pair in recordable)
    heading = f"# Score-P settings for the {levels} latency on {cpu}."
    papi = papi_setting(recordable)
    perf = perf_setting(recordable)
    if perf is None:
        return [heading, f"export {papi}"]
    version = " 7.2 or later" if cpu in _NEEDS_NEW_PAPI else ""
    return [
        heading,
        f"export {perf}",
        f"# These are raw codes, so analyse the run with --cpu {cpu}.",
        f"# Or, in place of that line, by name through PAPI{version}:",
        f"# export {papi}",
    ]


def _probe_advice(cpu: str) -> list[str]:
    return [
        f"# No reliable per-thread pair is known for {cpu}, so a trace gives no latency per rank.",
        "# `scorep-sigclust latency probe` builds a plugin that times the node's memory instead.",
        "# This gives misses per 1000 instructions, a proxy:",
        "export SCOREP_METRIC_PERF=cycles,instructions,cache-misses",
    ]
