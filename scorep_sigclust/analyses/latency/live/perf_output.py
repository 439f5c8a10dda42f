"""Reads what `perf stat` prints: its table, `-x` with a separator, or `-j`, in any locale."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

_LONGEST_LINE = 1000

# Runs of digits and their marks. Locales group with ".", ",", an apostrophe or some kind of space.
_NUMBER = r"\d+(?:[.,'\u2019\u00a0\u202f]\d+| \d{3}\b)*"
_VALUE = rf"(?P<value><not counted>|<not supported>|{_NUMBER})"
_PERCENT = r"(?P<percent>\d+(?:[.,]\d+)?)"


def _separated(separator: str) -> re.Pattern[str]:
    """Return the pattern of a row that `perf stat -x SEPARATOR` prints."""
    gap = " " if separator == " " else f" *{re.escape(separator)} *"
    time = r"\d+\.\d+" if separator == "," else r"\d+[.,]\d+"
    # With commas as both separator and decimal mark, a count is still never followed by digits.
    value = r"(?P<value><not counted>|<not supported>|\d+(?:[.,]\d+)?)" if separator in ", " else _VALUE
    place = rf"(?P<place>CPU\d+|[SN]\d+(?:-\w+)*{gap}\d+|[^\d\s].{{0,15}}?-\d+)"
    return re.compile(
        rf"(?:(?P<time>{time}){gap})?(?:{place}{gap})?{value}{gap}(?P<unit>[A-Za-z]*){gap}"
        rf"(?P<event>[A-Za-z].*?)(?:{gap}\d+[.,]\d+%)?{gap}(?P<running>\d+){gap}{_PERCENT}"
    )


_TABLE = re.compile(
    r"(?:(?P<time>\d+\.\d{9})\s+)?(?:(?P<place>CPU\d+|[SN]\d+(?:-\w+)*\s+\d+|[^\d\s].{0,15}?-\d+)\s+)?"
    rf"{_VALUE}\s+(?:(?P<unit>msec|ns|Joules|MiB|Bytes)\s+)?(?!seconds\b)"
    r"(?P<event>[A-Za-z]\S*(?: \[[a-z]\w*\])?)(?P<old_unit> \(msec\))?"
    rf"(?:\s.*?[(\[]\s*{_PERCENT}%[)\]])?"
)
_ROW_FORMATS = (*map(_separated, ",;\t|: "), _TABLE)
# Not json.loads: in a locale with a decimal comma, perf's JSON is not valid.
_JSON_FIELD = re.compile(r'"([\w-]+)"\s*:\s*(?:"([^"]*)"|(\d+(?:[.,]\d+)?))')
_JSON_PLACES = ("cpu", "core", "cache", "cluster", "die", "socket", "node", "thread")


@dataclass(frozen=True)
class Row:
    """The count of one event, in one interval and one place (a CPU, socket or thread)."""

    event: str
    value: float | None
    """Already scaled up by perf if the event was multiplexed. Times are in ns."""
    supported: bool = True
    time: float | None = None
    place: str = ""
    running_ns: float | None = None
    percent: float = 100.0
    """How much of the time the event had a counter."""

    @property
    def per_cpu(self) -> bool:
        return bool(re.fullmatch(r"CPU\d+|[SN]\d+(-[A-Z]\w*)*(\W+\d+)?", self.place))


@dataclass
class Reading:
    """The rows of one interval, or of a whole run."""

    time: float | None
    rows: list[Row] = field(default_factory=list)

    def by_place(self) -> list[dict[str, Row]]:
        """Group the rows that were counted side by side. An event that repeats starts another group."""
        places: dict[str, list[dict[str, Row]]] = {}
        for row in self.rows:
            runs = places.setdefault(row.place, [])
            for run in runs:
                if row.event not in run:
                    run[row.event] = row
                    break
            else:
                runs.append({row.event: row})
        return list(chain.from_iterable(places.values()))


def read_readings(lines: Iterable[str], rows_each: int | None = None) -> Iterator[Reading]:
    """Group rows by interval. Knowing `rows_each` saves waiting for the next interval to begin."""
    reading = Reading(None)
    has_intervals = False
    for row in filter(None, map(parse_row, lines)):
        # Beside intervals, a row without a time is perf's summary or the program's own output.
        if row.time is None and has_intervals:
            continue
        if row.time != reading.time:
            if has_intervals and reading.rows:
                yield reading
            reading = Reading(row.time)
            has_intervals = True
        reading.rows.append(row)
        if len(reading.rows) == rows_each:
            yield reading
            reading = Reading(row.time)
    if reading.rows:
        yield reading


def parse_row(line: str) -> Row | None:
    """Parse a line. Return None if it holds no count, as perf shares its stream with the program."""
    line = line.strip()
    if len(line) > _LONGEST_LINE or line.startswith("#") or "\0" in line:
        return None
    if line.startswith("{"):
        return _json_row(line)
    unquoted = line.replace('"', "").strip()
    for pattern in _ROW_FORMATS:
        match = pattern.match(unquoted)
        if match:
            return _row({key: text for key, text in match.groupdict().items() if text})
    return None


def _json_row(line: str) -> Row | None:
    found = {key: quoted or bare for key, quoted, bare in _JSON_FIELD.findall(line)}
    names = {
        "counter-value": "value",
        "interval": "time",
        "event-runtime": "running",
        "pcnt-running": "percent",
    }
    fields = {names.get(key, key): text for key, text in found.items() if text}
    numbers = [fields[key] for key in ("time", "running", "percent") if key in fields]
    if "event" not in fields or not re.fullmatch(_VALUE, fields.get("value", "")):
        return None
    if not all(re.fullmatch(r"\d+([.,]\d+)?", number) for number in numbers):
        return None
    places = [f"CPU{found[key]}" if key == "cpu" else found[key] for key in _JSON_PLACES if key in found]
    fields["place"] = "".join(places)
    return _row(fields)


def _row(fields: dict[str, str]) -> Row:
    value = None if fields["value"].startswith("<") else _count(fields["value"])
    if value is not None and (fields.get("unit") == "msec" or "old_unit" in fields):
        value *= 1e6
    return Row(
        fields["event"].strip(),
        value,
        supported=fields["value"] != "<not supported>",
        time=_decimal(fields["time"]) if "time" in fields else None,
        # The number of CPUs after a socket's name differs between core and uncore events.
        place=re.sub(r"^([SN]\d+(?:-[A-Z]\w*)*)\W+\d+$", r"\1", fields.get("place", "")),
        running_ns=_decimal(fields["running"]) if "running" in fields else None,
        percent=_decimal(fields.get("percent", "100")),
    )


def _decimal(text: str) -> float:
    return float(text.replace(",", "."))


def _count(text: str) -> float:
    """Parse a count. perf never prints three decimals, so three digits after a mark are a group."""
    *groups, last = re.split(r"\D", text)
    whole = "".join(groups)
    if not groups or len(last) == 3:
        return float(whole + last)
    return float(f"{whole}.{last}")
