"""Implements `scorep-sigclust latency counters|probe|watch|check`."""

import argparse
import math
import re
import sys
from collections.abc import Callable
from contextlib import ExitStack
from os.path import expanduser
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from scorep_sigclust.analyses.latency.counters.advice import pairs_for
from scorep_sigclust.analyses.latency.counters.cpus import detect_cpu, resolve_cpu
from scorep_sigclust.analyses.latency.counters.formula import SYNTAX, parse_pair
from scorep_sigclust.analyses.latency.counters.pairs import PROBE
from scorep_sigclust.analyses.latency.counters.recognition import applies
from scorep_sigclust.analyses.latency.live.listing import describe_pair, settings_script
from scorep_sigclust.analyses.latency.live.logs import JsonLog, TextLog, cell, remarks_on
from scorep_sigclust.analyses.latency.live.perf_session import NoCounters, trial_reading
from scorep_sigclust.analyses.latency.live.rise import RiseDetector
from scorep_sigclust.analyses.latency.live.watch import RISE_STATUS, Watch
from scorep_sigclust.analyses.latency.probe.build import build, settings
from scorep_sigclust.analyses.latency.probe.session import buffer_mebibytes
from scorep_sigclust.analyses.latency.thresholds import (
    BASELINE_INTERVALS,
    MAX_REQUESTS_PER_LOAD,
    MIN_REQUESTS_PER_LOAD,
    SUSTAINED_INTERVALS,
)
from scorep_sigclust.errors import InputError, SigclustError, UsageError
from scorep_sigclust.formats.scorep_plugin import add_build_options
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.paths import writing
from scorep_sigclust.plugin import Registry
from scorep_sigclust.text import warn

if TYPE_CHECKING:
    from scorep_sigclust.analyses.latency.live.chase import ChaseResult

_SIZE_UNITS = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}
_SMALLEST_SIZE = 4 << 10


def main(arguments: list[str], registry: Registry) -> int:
    """Run a `latency` command, and return its exit status."""
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = _parser().parse_args(arguments[:split])
    options.command = arguments[split + 1 :]
    if options.command and options.run is not _watch:
        raise UsageError("only `latency watch` takes a command after --")
    warn(registry.warnings)
    options.pairs = list(registry.counter_pairs)
    options.cpu = None if options.cpu is None else resolve_cpu(options.cpu, options.pairs)
    status: int = options.run(options)
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust latency",
        description="Measure memory latency, with hardware counters or a probe.",
    )
    commands = parser.add_subparsers(required=True, metavar="counters|probe|watch|check")

    def command(name: str, run: Callable[[argparse.Namespace], int], summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        sub.set_defaults(run=run, cpu=None)
        if run is not _probe:
            sub.add_argument("--cpu", metavar="NAME", help="CPU family, such as icelake or zen4")
        if run in (_watch, _check):
            sub.add_argument("--pair", help=f"probe, a pair from `latency counters`, or {SYNTAX}")
        return sub

    counters = command("counters", _counters, "print the Score-P settings for this or another CPU")
    counters.add_argument("--all", action="store_true", help="list the pairs of all CPUs")
    probe = command("probe", _probe, "build the Score-P plugin that times memory, and print its settings")
    add_build_options(probe, "sigclust-probe")
    _add_watch_options(
        command("watch", _watch, "print the latency each interval, from counters or the probe")
    )
    check = command("check", _check, "time a pointer chase and show the probe and the counters beside it")
    check.add_argument("--sizes", type=_sizes, help="working sets, such as 32K,4M,1G")
    check.add_argument("--seconds", type=_number(0.01, 60), default=0.3, help="for each set (default 0.3)")
    return parser


def _add_watch_options(watch: argparse.ArgumentParser) -> None:
    watch.usage = "%(prog)s [OPTIONS] (FILE | --pid PID | -- COMMAND...)"
    watch.epilog = (
        f"The exit status is that of COMMAND if it fails, and otherwise {RISE_STATUS} after a rise."
    )
    add = watch.add_argument
    add(
        "file",
        nargs="?",
        type=expanduser,
        metavar="FILE",
        help="saved output of perf stat; - for standard input",
    )
    add("--pid", type=_count, help="follow a running process")
    add("--interval", type=_number(0.01, 86400), metavar="SECONDS", help="between estimates (default 1)")
    add(
        "-o",
        "--output",
        type=expanduser,
        metavar="FILE",
        help="append the estimates to FILE, apart from the job's output",
    )
    add("--json", action="store_true", help="print one JSON object a line")
    add("--rise", type=_percent, metavar="PERCENT", help="signal a latency this far above the baseline")
    add(
        "--sustain",
        type=_count,
        metavar="N",
        help=f"intervals in a row that make a rise (default {SUSTAINED_INTERVALS})",
    )
    add(
        "--baseline",
        type=_number(0.001, 1e15),
        metavar="LATENCY",
        help=f"in the unit of the pair (default: that of the first {BASELINE_INTERVALS} busy intervals)",
    )
    add("--on-rise", metavar="SHELL_COMMAND", help="run this at each rise")
    add("--stop", action="store_true", help="end at the first rise; COMMAND gets SIGTERM")


def _number(lowest: float, highest: float) -> Callable[[str], float]:
    """Return an argument type that takes a number in this range."""

    def number(text: str) -> float:
        if not lowest <= float(text) <= highest:
            raise argparse.ArgumentTypeError(f"{text} is not between {lowest:g} and {highest:g}")
        return float(text)

    return number


def _percent(text: str) -> float:
    return _number(0.001, 1e6)(text.strip().removesuffix("%"))


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def _sizes(text: str) -> list[int]:
    """Parse a list such as "32K,4M,1G" into bytes."""
    sizes = []
    for item in text.strip(", ").split(","):
        match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?)\s*([kmg]?)(?:i?b)?", item.strip().lower())
        size = math.floor(float(match[1]) * _SIZE_UNITS[match[2]]) if match else 0
        if size < _SMALLEST_SIZE:
            raise argparse.ArgumentTypeError(
                f"{item.strip()!r} is no size of 4K or more, such as 64M or 1.5G"
            )
        sizes.append(size)
    return sizes


def _counters(options: argparse.Namespace) -> int:
    if options.all:
        print("\n\n".join("\n".join(describe_pair(pair)) for pair in options.pairs))
        return 0
    cpu = options.cpu or detect_cpu()
    if cpu is None:
        raise SigclustError(
            "this CPU is not in the table; name a family with --cpu, list them with --all, "
            "or use `latency probe`, which needs no counters"
        )
    if options.cpu is None:
        print(f"# This machine is {cpu}. If the compute nodes differ, give --cpu.")
    print("\n".join(settings_script(cpu, options.pairs)))
    return 0


def _probe(options: argparse.Namespace) -> int:
    with writing(options.output):
        library = build(options.output, options.scorep_config, options.cc)
    print(f"# On a node like this one, the probe takes {buffer_mebibytes()} MiB in each NUMA domain in use.")
    print("\n".join(settings(library)))
    return 0


def _pair_of_this_machine(options: argparse.Namespace) -> CounterPair:
    """Return the named pair, or the best one for this CPU.

    Raw codes of another CPU would count something else without any error, so they are refused.
    """
    detected = detect_cpu()
    if (
        detected
        and options.cpu
        and pairs_for(detected, options.pairs) != pairs_for(options.cpu, options.pairs)
    ):
        raise UsageError(f"--cpu {options.cpu}, but this machine is {detected}")
    cpu = options.cpu or detected
    if options.pair is not None:
        pair = parse_pair(options.pair, options.pairs)
        if not applies(pair, cpu):
            raise UsageError(f"counter pair {pair.name} is for {', '.join(pair.cpus)}, not for {cpu}")
        return pair
    if cpu is None:
        raise NoCounters("this CPU is not in the table; give --cpu or --pair")
    reliable = [pair for pair in pairs_for(cpu, options.pairs) if not pair.doubt]
    if not reliable:
        raise NoCounters(f"no counter pair is known for {cpu}; --pair names one of your own")
    return reliable[0]


def _pair_to_watch(options: argparse.Namespace) -> CounterPair:
    """Return a pair that can be counted, or else the probe. A pair that the user named is never replaced."""
    if options.pair is not None:
        return _pair_of_this_machine(options)
    try:
        pair = _pair_of_this_machine(options)
        trial_reading(pair)
    except NoCounters as error:
        print(f"# Using the probe, for lack of counters: {error}", file=sys.stderr)
        return PROBE
    return pair


def _check_watch_options(options: argparse.Namespace) -> None:
    if [options.file is not None, options.pid is not None, bool(options.command)].count(True) != 1:
        raise UsageError("latency watch takes one of: a saved FILE, --pid PID, or -- COMMAND")
    if options.rise is None and (options.sustain or options.baseline or options.on_rise or options.stop):
        raise UsageError("--sustain, --baseline, --on-rise and --stop need --rise PERCENT")
    if options.file is not None and options.interval:
        raise UsageError("--interval does not apply to saved output, which has its own")
    if options.file and options.output and Path(options.file).resolve() == Path(options.output).resolve():
        raise UsageError(f"{options.output}: is the input, which is never changed; choose another -o")


def _watch(options: argparse.Namespace) -> int:
    _check_watch_options(options)
    detector = None
    if options.rise:
        sustain = options.sustain or SUSTAINED_INTERVALS
        detector = RiseDetector(options.rise, sustain, options.baseline)
    with ExitStack() as files:
        output = sys.stdout
        if options.output:
            files.enter_context(writing(options.output, Path(options.output)))
            output = files.enter_context(_open(options.output, "a"))
        log = JsonLog(output) if options.json else TextLog(output)
        watch = Watch(log, detector, options.on_rise, options.stop)
        if options.file is None:
            target = options.command or options.pid
            return watch.live(_pair_to_watch(options), target, options.interval or 1.0)
        chosen = None if options.pair is None else parse_pair(options.pair, options.pairs)
        name = "standard input" if options.file == "-" else options.file
        lines = files.enter_context(_open(options.file, "r"))
        return watch.saved(lines, name, options.pairs, options.cpu, chosen)


def _open(path: str, mode: str) -> TextIO:
    try:
        if mode == "a":
            return open(path, "a", encoding="utf-8")
        return open(0 if path == "-" else path, encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _check(options: argparse.Namespace) -> int:
    # Imported here because only this command needs numpy.
    from scorep_sigclust.analyses.latency.live.chase import default_sizes, largest_size, run_chase
    from scorep_sigclust.analyses.latency.probe.check import probe_report

    sizes = options.sizes or default_sizes()
    if max(sizes) > largest_size():
        raise UsageError(f"--sizes: {_size_text(max(sizes))} is more than half of this machine's memory")
    pair = _pair_to_check(options)
    heading = f"#{'working set':>11} {'timed ns':>10}"
    if pair:
        print(f"# Counted: {pair.level} latency per {pair.scope} = {pair.formula}. {pair.caveat}".rstrip())
        clock = "ticks" if pair.clock == "uncore" else "cycles"
        heading += f" {'counted ns':>10} {clock:>12} {'requests/load':>13} {'counted/timed':>13}"
    print(heading)
    for size in sizes:
        print(_chase_row(run_chase(size, options.seconds, pair)), flush=True)
    print("\n".join(f"# {line}" for line in probe_report(options.seconds, pair)))
    return 0


def _pair_to_check(options: argparse.Namespace) -> CounterPair | None:
    """Return a pair that can be counted, or say why there is none."""
    try:
        pair = _pair_of_this_machine(options)
        if pair.is_probe:
            return None
        trial_reading(pair)
    except NoCounters as error:
        print(f"# No counter estimate: {error}")
        return None
    return pair


def _chase_row(result: "ChaseResult") -> str:
    row = f"{_size_text(result.size):>12} {result.ns_per_load:10.1f}"
    if result.counted is None:
        return row
    counted = result.counted.estimate
    per_load = counted.requests / result.loads
    remarks = remarks_on(counted, result.counted.notes)
    is_comparable = MIN_REQUESTS_PER_LOAD <= per_load <= MAX_REQUESTS_PER_LOAD
    if not is_comparable and not remarks:
        remarks.append("not comparable: loads and requests differ in number")
    ratio = f"{counted.ns / result.ns_per_load:.2f}" if counted.ns and is_comparable else "-"
    row += f" {cell(counted.ns):>10} {cell(counted.cycles):>12} {per_load:13.2f} {ratio:>13}"
    return f"{row}  {'; '.join(remarks)}".rstrip()


def _size_text(size: int) -> str:
    if size >= 1 << 30:
        return f"{size / (1 << 30):.4g} GiB"
    if size >= 1 << 20:
        return f"{size / (1 << 20):.4g} MiB"
    return f"{size / (1 << 10):.4g} KiB"
