"""Check a result against its input. The input is read again, and six checks compare the two."""

from __future__ import annotations

import filecmp
import math
import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from scorep_sigclust.clustering.error import Errors, measure_errors
from scorep_sigclust.clustering.focused import FOCUSED_LEVELS
from scorep_sigclust.clustering.levels import classes_at, has_level
from scorep_sigclust.clustering.signatures import LOOSE_LEVELS, SUMMARIES
from scorep_sigclust.engine import Engine, choose_engine
from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.messages.scripts import Frame, Scripts
from scorep_sigclust.formats.messages.store import Store, has_store, open_store, why_no_store
from scorep_sigclust.formats.otf2.archive import MISSING
from scorep_sigclust.formats.otf2.output import ANCHOR_NAME
from scorep_sigclust.formats.stored import load_summary
from scorep_sigclust.message_commands.calls import CallPaths, Calls, first_divergence
from scorep_sigclust.message_commands.differences import Likeness
from scorep_sigclust.message_commands.verify.kept import compare_kept_ranks
from scorep_sigclust.message_commands.verify.mismatch import Mismatch
from scorep_sigclust.message_commands.verify.stamps import compare_stamps
from scorep_sigclust.model.arrays import Mask, Rows
from scorep_sigclust.model.focus import Focus
from scorep_sigclust.model.result import USEFUL_TIME_VERSION, useful_time_version_of
from scorep_sigclust.model.run import Run
from scorep_sigclust.paths import scratch_directory
from scorep_sigclust.plugin import Context, Registry, find_input
from scorep_sigclust.plugin.settings import resolve_settings
from scorep_sigclust.readers.otf2.origin import TraceOrigin
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import percent, seconds

OK = "ok"
MISMATCH = "MISMATCH"
NOT_CHECKED = "not checked"

# Errors that are computed again may differ by rounding, since sums are taken in another order.
_RELATIVE_TOLERANCE = 1e-9
_ABSOLUTE_TOLERANCE = 1e-12


class Check(NamedTuple):
    """The outcome of one check: OK, MISMATCH or NOT_CHECKED. The first line has the finding or the reason."""

    name: str
    outcome: str
    lines: tuple[str, ...]


class _NotChecked(Exception):
    """A check cannot be made. The argument says why."""


def verify(path: Path, directory: Path, jobs: int | str | None = None, progress: bool = False) -> list[Check]:
    """Check the result in `directory` against the input at `path`."""
    summary = load_summary(directory)
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_directory())
        store = None
        if has_store(summary):
            store = stack.enter_context(open_store(directory, summary, scratch))
        run, engine = _read(path, summary, scratch, jobs, progress)
        if run.rank_count != summary["ranks"]:
            text = f"the input has {run.rank_count:,} ranks, the result {summary['ranks']:,}"
            return [Check("ranks", MISMATCH, (text,))]
        calls = None
        if TraceOrigin in run.products:
            scripts = stack.enter_context(closing(_input_stream(run, "script", scratch)))
            calls = Calls(run.products[TraceOrigin].archive, scripts, CallPaths())
        checker = _Checker(run, calls, directory, summary, store, scratch, engine)
        steps = {
            "MPI events": checker.stored_events,
            "times": checker.times,
            "clusters": checker.clusters,
            "kept ranks": checker.kept_ranks,
            "definitions": checker.definitions,
            "errors": checker.errors,
        }
        checks = [_checked(name, step) for name, step in steps.items()]
    if all(check.outcome == NOT_CHECKED for check in checks):
        causes = "; ".join(dict.fromkeys(check.lines[0] for check in checks))
        raise InputError(f"{directory}: nothing in it can be checked against {path} ({causes})")
    return checks


def _checked(name: str, step: Callable[[], str]) -> Check:
    try:
        return Check(name, OK, (step(),))
    except Mismatch as mismatch:
        return Check(name, MISMATCH, mismatch.args)
    except _NotChecked as reason:
        return Check(name, NOT_CHECKED, reason.args)


def _read(
    path: Path, summary: dict[str, Any], scratch: Path, jobs: int | str | None, progress: bool
) -> tuple[Run, Engine]:
    """Read the input as the job did. If a directory holds a trace and a profile, take the job's."""
    registry = Registry()
    focus = Focus.stored(summary)
    settings = resolve_settings(
        registry.options,
        {
            "salvage": bool(summary["damaged"]),
            "jobs": jobs,
            "time_error": 0,
            "focus": focus and focus.setting,
        },
    )
    named = path / Path(summary["input"]["name"]).name
    source, found = find_input(named if named.is_file() else path, registry, settings)
    engine = choose_engine(None, settings["jobs"], progress)
    context = Context(settings, registry, engine, scratch, writers=("messages",))
    return source.read(found, context).focused(focus), engine


def _input_stream(run: Run, stream: str, scratch: Path) -> Scripts:
    """Return the scripts or the stamps that reading the input has just made."""

    def opened(path: Any) -> IO[bytes]:
        return open(path, "rb")

    blocks = run.products[TraceOrigin].blocks
    frames = [Frame(len(block.locations), partial(opened, block.packed[stream].path)) for block in blocks]
    sizes = np.concatenate([block.packed[stream].sizes.astype(np.int64) for block in blocks])
    return Scripts(scratch, frames, sizes, run.system.first_location, scratch)


def _rows_differ(first: Rows, second: Rows) -> Mask:
    differs: Mask = (first["fields"] != second["fields"]).any(axis=1)
    for column in ("kind", "path", "partner"):
        differs |= first[column] != second[column]
    return differs


def _compare_events(given: Calls, stored: Calls, same_ids: bool, rank: int) -> int:
    """Compare a rank's MPI events, and return their number. With `same_ids`, equal bytes are enough."""
    ours = given.scripts.of(rank)
    theirs = stored.scripts.of(rank)
    checked = 0
    if len(ours) != len(theirs):
        raise Mismatch(f"rank {rank} has {len(ours)} locations in the input, {len(theirs)} in the result")
    for index, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        if same_ids and our.digest() == their.digest():
            checked += given.scripts.outline(our)[0]
            continue
        divergence = first_divergence(given.rows(our), stored.rows(their), _rows_differ)
        if divergence.found:
            raise Mismatch(
                f"{given.location_name(rank, index)}, MPI event {divergence.shared + 1:,}",
                f"input:  {given.describe(divergence.first, rank)}",
                f"result: {stored.describe(divergence.second, rank)}",
            )
        checked += divergence.shared
    return checked


def _is_close(claim: object, value: float) -> bool:
    if not isinstance(claim, int | float):
        return False
    return math.isclose(claim, value, rel_tol=_RELATIVE_TOLERANCE, abs_tol=_ABSOLUTE_TOLERANCE)


@dataclass
class _Checker:
    """The checks. Each returns a line about what agrees, or raises Mismatch or _NotChecked."""

    run: Run
    calls: Calls | None  # of the input; None for a profile
    directory: Path
    summary: dict[str, Any]
    store: Store | None
    scratch: Path
    engine: Engine

    def _events(self) -> tuple[Calls, Store]:
        """Return the input's calls and the result's store, or raise _NotChecked if either is missing."""
        if self.store is None:
            raise _NotChecked(why_no_store(self.summary))
        if self.calls is None:
            raise _NotChecked("the input is a profile, which has no events")
        return self.calls, self.store

    def _for_all_ranks(self, check: Callable[[int], int], label: str) -> int:
        """Run `check` for every rank, and add up its counts. The lowest rank's Mismatch is raised."""
        blocks = [block.ranks for block in self.run.products[TraceOrigin].blocks]
        assert self.run.rank_sizes is not None
        sizes = [int(self.run.rank_sizes[ranks.start : ranks.stop].sum()) for ranks in blocks]
        return int(
            self.engine.reduce(lambda ranks: sum(map(check, ranks)), blocks, operator.add, sizes, label)
        )

    def stored_events(self) -> str:
        """Check that every rank's stored MPI events are those of the input."""
        given, store = self._events()
        stored = Calls(store.archive, store.scripts, given.paths)
        same_ids = filecmp.cmp(
            given.archive.files.definitions, store.archive.files.definitions, shallow=False
        )
        checked = self._for_all_ranks(partial(_compare_events, given, stored, same_ids), "checking events")
        return f"{checked:,} events of {self.run.rank_count:,} ranks equal the stored ones"

    def times(self) -> str:
        """Check that the stored times are within their bound, and that attributes are equal."""
        given, store = self._events()
        bound = store.time_error
        if bound is None:
            raise _NotChecked("the result is from a version that stored none for dropped ranks")
        stated = self.summary.get("time_error", bound)
        if bound > stated:
            raise Mismatch(
                f"they are stored to within {seconds(bound)}, but the result states {seconds(stated)}"
            )
        with closing(_input_stream(self.run, "stamp", self.scratch)) as exact:
            self._for_all_ranks(partial(compare_stamps, given, exact, store), "checking times")
        share = f" ({percent(bound / self.run.duration)} of the run)" if self.run.duration else ""
        closeness = f"within {seconds(bound)}{share}" if bound else "exact"
        return f"those of all MPI events are {closeness}, and their attributes equal the input's"

    def clusters(self) -> str:
        """Check that each rank of an exact cluster is like its representative."""
        level = self._checkable_level()
        exact = [cluster for cluster in self.summary["clusters"] if cluster["exact"]]
        if not exact:
            raise _NotChecked("no cluster is exact")
        cluster_of = {}
        for cluster in exact:
            cluster_of.update(dict.fromkeys(cluster["ranks"], cluster))
        in_focus = self.run.focus and level in (*FOCUSED_LEVELS, "partners")
        # Without MPI there are no scripts, and signatures cover every call path.
        has_mpi = any(region.is_mpi for region in self.run.tree.regions)
        likeness = None
        if self.calls and has_mpi and not in_focus:
            self.calls.scripts.pin(cluster["representative"] for cluster in exact)
            likeness = Likeness(self.calls, level)
        labels = classes_at(self.run, level)

        def check(rank: int) -> int:
            if rank not in cluster_of:
                return 0
            cluster = cluster_of[rank]
            representative = cluster["representative"]
            unlike = f"rank {rank} is not like rank {representative} of cluster {cluster['id']} at {level}"
            if likeness and rank != representative:
                found = likeness.difference(rank, representative)
                if found:
                    raise Mismatch(f"{unlike}: {found.what}", found.first, found.second)
            if labels[rank] != labels[representative]:
                raise Mismatch(f"{unlike}: their signatures differ")
            return 0

        text = f"{len(cluster_of):,} ranks are like their representatives at {level}"
        if likeness:
            self._for_all_ranks(check, "checking clusters")
            text += ", event by event"
        else:
            for rank in sorted(cluster_of):
                check(rank)
            text += " inside the focus" if in_focus else ", by signature alone, as there are no MPI events"
        inexact = len(self.summary["clusters"]) - len(exact)
        if inexact:
            text += f"; inexact clusters ({inexact}) make no such claim"
        return text

    def _checkable_level(self) -> str:
        """Return the result's signature level, or the nearest one that this input can show."""
        if "second_run" in self.summary:
            raise _NotChecked("they are the earlier run's; verify that run's result")
        level: str = self.summary["signature"]
        if level not in SUMMARIES:
            raise _NotChecked(f"the signature {level} is a plugin's")
        if not has_level(self.run, level):
            return "calls" if level in LOOSE_LEVELS else "visits"  # which the finer levels imply
        if level == "partners" and self.run.kind != self.summary["input"]["kind"]:
            return "roles"  # a profile only infers the number of partners
        return level

    def kept_ranks(self) -> str:
        """Check that the reduced trace has every event of the kept ranks."""
        if ANCHOR_NAME not in self.summary["files"]:
            raise _NotChecked("the result has no reduced trace")
        if self.calls is None:
            raise _NotChecked("the input is a profile, which has no events")
        try:
            events = compare_kept_ranks(
                self.run, self.summary["kept"], self.directory, self.scratch, self.engine
            )
        except InputError as error:
            raise Mismatch(str(error)) from None
        return (
            f"{events:,} events of {len(self.summary['kept']):,} ranks equal the reduced trace's, times too"
        )

    def definitions(self) -> str:
        """Check the stored global and local definitions, and each location's number of events."""
        _, store = self._events()
        origin = self.run.products[TraceOrigin]
        given = origin.archive.files
        stored = store.archive.files
        if not filecmp.cmp(given.definitions, stored.definitions, shallow=False):
            raise Mismatch(f"{given.definitions.name} is not the file that the result was made from")
        unequal = origin.location_events != store.location_events
        if unequal.any():
            index = unequal.argmax()
            raise Mismatch(
                f"rank {self.run.system.location_ranks[index]} has {origin.location_events[index]:,} events "
                f"in the input, not {store.location_events[index]:,}"
            )
        for rank in store.kept:
            for location in store.locations(rank):
                if location.definition_bytes == MISSING:
                    continue
                original = given.local_definitions(location.id)
                copy = stored.local_definitions(location.id)
                if not Path(original).exists() or not filecmp.cmp(original, copy, shallow=False):
                    raise Mismatch(f"the local definitions of rank {rank} differ")
        return "the stored ones equal the input's, as does each location's number of events"

    def errors(self) -> str:
        """Measure the representatives' errors again, and check those that the result states."""
        if "second_run" in self.summary:
            raise _NotChecked("a second run lacks the true values")
        clusters = self.summary["clusters"]
        labels = np.empty(self.run.rank_count, np.int64)
        for number, cluster in enumerate(clusters):
            labels[cluster["ranks"]] = number
        errors = measure_errors(self.run, labels, [cluster["representative"] for cluster in clusters])
        text = ", ".join(f"{name.replace('_', ' ')} {value:.2%}" for name, value in errors.overall.items())
        if "error" not in self.summary:
            raise _NotChecked(f"{text}; the result states none")
        if "window" not in self.summary:
            raise _NotChecked(f"{text}; the result's include start-up and shutdown")
        if self.run.kind != self.summary["input"]["kind"]:
            raise _NotChecked(f"{text}; the result's are from a {self.summary['input']['kind']}")
        redefined = useful_time_version_of(self.summary) != USEFUL_TIME_VERSION
        remark = ""
        for where, stated, measured in self._stated_errors(errors):
            for name, value in measured.items():
                claim = stated.get(name)
                if _is_close(claim, value):
                    continue
                if name != "useful_time" or not redefined:
                    raise Mismatch(f"{name}{where} is {value!r}, but the result states {claim!r}", text)
                remark = (
                    "; useful time is not checked, as the result is from a version that defined it otherwise"
                )
        return text + remark

    def _stated_errors(self, errors: Errors) -> Iterator[tuple[str, dict[str, Any], dict[str, float]]]:
        """Yield a label, the stated errors and the measured ones, for the run and for each cluster."""
        yield "", self.summary["error"], errors.overall
        for number, cluster in enumerate(self.summary["clusters"]):
            if "error" in cluster:
                yield f" of cluster {cluster['id']}", cluster["error"], errors.of_cluster(number)
