"""A trace as otf2-print shows it, so that expansions are judged by a reader that we did not write."""

import contextlib
import functools
import gc
import json
import re
import subprocess
import tempfile
import zipfile
from collections import Counter, defaultdict
from difflib import SequenceMatcher
from pathlib import Path

_EVENT = re.compile(r"^([A-Z]\w+) +(\d+) +(\d+) *(.*)(?:\n +(ADDITIONAL ATTRIBUTES.*))?", re.M)
_NAMED = re.compile(r'(?:Region|Calling Context): "(.*?)" <(\d+)>')
_CONTEXT = re.compile(r'^CALLING_CONTEXT +(\d+) +Region: "(.*?)" <.*Parent: (?:UNDEFINED|.*<(\d+)>)', re.M)
_MPI_REGION = re.compile(r'^REGION +\d+ +Name: "(.*?)" <.*Paradigm: "?MPI\b', re.M)
_GROUP = re.compile(r"^GROUP +(\d+) .*(Type: .*)", re.M)
_MESSAGE = re.compile(r"\w+: \d+ \(.*?<(\d+)>\), Communicator: .*?<(\d+)>, Tag: (\d+)")
_COLLECTIVE = re.compile(r"Operation: (\w+), Communicator: .*?<(\d+)>, Root: (?:\d+ \(.*?<(\d+)>\))?")
_MPI_RECORDS = ("MPI_", "NON_BLOCKING_COLLECTIVE", "COMM_")
_RECORDS_IN_CALLS = ("RMA_", "IO_", "PARAMETER_")
ENTERS, LEAVES = ("ENTER", "CALLING_CONTEXT_ENTER"), ("LEAVE", "CALLING_CONTEXT_LEAVE")


@contextlib.contextmanager
def _without_collector():
    """It would scan millions of tuples again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@functools.lru_cache(1 << 16)
def _named(text):
    return _NAMED.match(text).groups()


def anchor_of(directory):
    (anchor,) = Path(directory).glob("*.otf2")
    return anchor


class Printed:
    """`events[location]` are (name, time, text). A strict reading fails on any warning."""

    @_without_collector()
    def __init__(self, directory, strict=False, tool="otf2-print"):
        command = [tool, "-A", *["-Werror"] * strict, anchor_of(directory)]
        # A pipe would be read in many small pieces.
        with tempfile.TemporaryFile("w+", errors="replace", newline="") as output:
            done = subprocess.run(command, stdout=output, stderr=subprocess.PIPE)
            output.seek(0)
            definitions, _, events = output.read().partition("=== Events ===")
        assert done.returncode == 0 and not (strict and done.stderr), done.stderr
        self._mpi = set(_MPI_REGION.findall(definitions))
        self._contexts = {number: (name, parent) for number, name, parent in _CONTEXT.findall(definitions)}
        self._groups = dict(_GROUP.findall(definitions))
        self.declared = {
            int(location): int(count)
            for location, count in re.findall(r"^LOCATION +(\d+) .*# Events: (\d+)", definitions, re.M)
        }
        self.events = defaultdict(list)
        for name, location, time, text, attributes in _EVENT.findall(events):
            text = f"{text}\n{attributes.strip()}" if attributes else text
            self.events[int(location)].append((name, int(time), text))

    def is_mpi(self, region):
        """EZTrace does not mark its MPI regions."""
        return region in self._mpi if self._mpi else region.lower().startswith("mpi_")

    def _context_path(self, number):
        name, parent = self._contexts[number]
        return (*(self._context_path(parent) if parent else ()), name)

    def mpi_events(self, location):
        """Each MPI call with the regions around it, and each record in one, without times."""
        stack, found = [], []
        for name, _, text in self.events[location]:
            if name in ENTERS:
                region, number = _named(text)
                stack.append(region)
                if self.is_mpi(region):
                    found.append(("call", tuple(stack) if name == "ENTER" else self._context_path(number)))
            elif name in LEAVES:
                region = _named(text)[0]
                while region in stack and stack.pop() != region:
                    pass
            elif name.startswith(_MPI_RECORDS + _RECORDS_IN_CALLS):
                calls = tuple(filter(self.is_mpi, stack))
                if calls or name.startswith(_MPI_RECORDS):
                    # Groups are renumbered, so they count by their members.
                    text = text.partition("\n")[0]
                    if "Group: " in text:
                        text = re.sub(r'Group: ".*?" <(\d+)>', lambda m: self._groups[m[1]], text)
                    found.append((name, calls, text))
        return found

    def timed_mpi_events(self, location):
        """The events of `mpi_events` and the calls' Leave events, as they were printed."""
        stack, found = [], []
        for event in self.events[location]:
            name, _, text = event
            if name in ENTERS + LEAVES:
                region = _named(text)[0]
                if self.is_mpi(region) and (name in ENTERS or region in stack):
                    found.append(event)
                if name in ENTERS:
                    stack.append(region)
                while name in LEAVES and region in stack and stack.pop() != region:
                    pass
            elif name.startswith(_MPI_RECORDS) or (
                name.startswith(_RECORDS_IN_CALLS) and any(map(self.is_mpi, stack))
            ):
                found.append(event)
        return found

    def other_regions(self, location):
        """The Enter and Leave events outside MPI."""
        steps = [(n, _NAMED.match(text)[1]) for n, _, text in self.events[location] if n in ENTERS + LEAVES]
        return [step for step in steps if not self.is_mpi(step[1])]


def without_ids(events):
    """For archives whose ids are not dense, and so are renumbered."""
    return [tuple(re.sub(r" <\d+>", "", p) if isinstance(p, str) else p for p in event) for event in events]


@_without_collector()
def lost_events(original, expansion, same_ids=True):
    """The original's MPI events, and how many of them are missing, changed or extra in the expansion."""
    total = lost = 0
    for location in original.events.keys() | expansion.events.keys():
        sides = [printed.mpi_events(location) for printed in (original, expansion)]
        before, after = sides if same_ids else map(without_ids, sides)
        total += len(before)
        if before != after:
            shared = sum(block.size for block in SequenceMatcher(None, before, after).get_matching_blocks())
            lost += max(len(before), len(after)) - shared
    return total, lost


def time_errors(original, expansion):
    """Of every MPI event, in ticks."""
    return [
        abs(ours[1] - theirs[1])
        for location in list(original.events)
        for ours, theirs in zip(
            original.timed_mpi_events(location), expansion.timed_mpi_events(location), strict=True
        )
    ]


def early_receives(printed):
    """The messages that arrive before they are sent, paired in the order of their records."""
    sides = defaultdict(list), defaultdict(list)
    for location, events in printed.events.items():
        for name, time, text in events:
            if name in ("MPI_SEND", "MPI_ISEND", "MPI_RECV", "MPI_IRECV") and (found := _MESSAGE.match(text)):
                ends = (location, int(found[1])) if "SEND" in name else (int(found[1]), location)
                sides["RECV" in name][ends, found[2], found[3]].append(time)
    return {
        (channel, number)
        for channel, sends in sides[0].items()
        for number, (sent, received) in enumerate(zip(sends, sides[1][channel], strict=False))
        if received < sent
    }


def early_leaves(printed):
    """The collectives that a location ends before one that it depends on has begun."""
    instances = defaultdict(dict)
    for location, events in printed.events.items():
        turns, begin = Counter(), None
        for name, time, text in events:
            if name == "MPI_COLLECTIVE_BEGIN":
                begin = time
            elif name == "MPI_COLLECTIVE_END":
                operation, comm, root = _COLLECTIVE.match(text).groups()
                turns[comm] += 1
                instances[comm, turns[comm], operation, root][location] = begin, time
    early = set()
    for (comm, turn, operation, root), times in instances.items():
        last = max(begin for begin, _ in times.values())
        for location, (_, end) in times.items():
            if operation in ("BCAST", "SCATTER", "SCATTERV"):
                cause = times.get(int(root or -1), [0])[0]
            elif operation in ("REDUCE", "GATHER", "GATHERV"):
                cause = last if str(location) == root else 0
            elif operation in ("SCAN", "EXSCAN"):
                cause = max(begin for other, (begin, _) in times.items() if other <= location)
            else:
                cause = 0 if "DESTROY" in operation else last
            if end < cause:
                early.add((comm, turn, operation, location))
    return early


def edit_summary(directory, change):
    path = directory / "clusters.json"
    summary = json.loads(path.read_text())
    change(summary)
    path.write_text(json.dumps(summary))


def rewrite(result, name, change):
    """Replace a member, with a checksum that fits. None removes it."""
    with zipfile.ZipFile(result / "messages.zip") as store:
        members = {member: store.read(member) for member in store.namelist()}
    members[name] = change(members[name])
    with zipfile.ZipFile(result / "messages.zip", "w") as store:
        for member, data in members.items():
            if data is not None:
                store.writestr(member, data)


def forget_times(result):
    """Leave a store as 0.1.0 wrote it."""

    def without_times(manifest):
        return json.dumps(
            {k: v for k, v in json.loads(manifest).items() if k not in ("time_step", "last_time")}
        )

    rewrite(result, "manifest.json", without_times)


def move_rank(summary, rank, beside):
    """Put a rank into another's cluster."""
    for cluster in summary["clusters"]:
        cluster["ranks"] = [other for other in cluster["ranks"] if other != rank]
        if beside in cluster["ranks"]:
            cluster["ranks"] = sorted([*cluster["ranks"], rank])
