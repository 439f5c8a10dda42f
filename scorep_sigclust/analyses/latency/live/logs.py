"""Prints the rows of `latency watch`, as a table or as JSON."""

import json
from collections.abc import Sequence
from typing import TextIO

from scorep_sigclust.analyses.latency.counters.recognition import PairMatch
from scorep_sigclust.analyses.latency.estimates.estimate import Estimate
from scorep_sigclust.analyses.latency.live.intervals import Interval
from scorep_sigclust.analyses.latency.live.rise import Change
from scorep_sigclust.analyses.latency.probe.session import buffer_mebibytes


class TextLog:
    """Prints a table with a row for each interval."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._unit = "cycles"

    def begin(self, match: PairMatch) -> None:
        """Print what is measured, and the heading of the table."""
        pair = match.pair
        self._unit = {"core": "cycles", "uncore": "ticks", "ns": "ns"}[pair.clock]
        if pair.is_probe:
            self._print(
                f"# probe latency: timed loads from a buffer of {buffer_mebibytes()} MiB per NUMA domain"
            )
        else:
            self._print(f"# {pair.level} latency = {match.occupancy_name} over {match.requests_name}")
        if not pair.per_path:
            self._print(f"# counted for a whole {pair.scope}, not for one process")
        if pair.caveat:
            self._print(f"# {pair.caveat}")
        clock = "ticks" if pair.clock == "uncore" else "cycles"
        self._print(f"#{'time/s':>9} {clock:>10} {'ns':>10} {'requests':>14} {'in flight':>9}")

    def interval(self, interval: Interval) -> None:
        """Print the row of an interval, or that of the total."""
        result = interval.estimate
        time = "total" if interval.end is None else f"{interval.end:.3f}"
        remarks = "; ".join(remarks_on(result, interval.notes))
        self._print(
            f"{time:>10} {cell(result.cycles):>10} {cell(result.ns):>10} {result.requests:14.0f} "
            f"{cell(result.parallelism):>9}  {remarks}"
        )

    def change(self, change: Change, end: float | None) -> None:
        """Print a rise or a recovery."""
        self._print(
            f"{change.kind.upper()} at {end or 0:.3f} s: {change.latency:.1f} {self._unit}, "
            f"{change.latency / change.baseline - 1:+.0%} from the baseline of {change.baseline:.1f}"
        )

    def _print(self, line: str) -> None:
        print(line.rstrip(), file=self._stream, flush=True)


class JsonLog(TextLog):
    """Prints one JSON object a line."""

    def begin(self, match: PairMatch) -> None:
        pair = match.pair
        self._pair_name = pair.name
        self._object(
            kind="pair",
            level=pair.level,
            occupancy=match.occupancy_name,
            requests=match.requests_name,
            clock=pair.clock,
            scope=pair.scope,
            caveat=pair.caveat,
        )

    def interval(self, interval: Interval) -> None:
        result = interval.estimate
        self._object(
            kind="total" if interval.end is None else "interval",
            time=interval.end,
            cycles=result.cycles,
            ns=result.ns,
            requests=result.requests,
            parallelism=result.parallelism,
            notes=remarks_on(result, interval.notes),
        )

    def change(self, change: Change, end: float | None) -> None:
        self._object(kind=change.kind, time=end, latency=change.latency, baseline=change.baseline)

    def _object(self, **fields: object) -> None:
        self._print(json.dumps(fields | {"pair": self._pair_name}))


def remarks_on(result: Estimate, notes: Sequence[str]) -> list[str]:
    """Return the notes, after a remark on why the estimate is missing or weak."""
    if result.problem:
        return [result.problem, *notes]
    if result.few_requests:
        return ["few requests", *notes]
    return list(notes)


def cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"
