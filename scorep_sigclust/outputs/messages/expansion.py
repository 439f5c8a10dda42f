"""Writes an archive of all ranks from a result."""

from __future__ import annotations

import hashlib
import math
import operator
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scorep_sigclust.engine import Engine, choose_engine
from scorep_sigclust.errors import InputError, SigclustError
from scorep_sigclust.formats.otf2.anchor import EXPANDED, TIME_ERROR, Anchor, read_anchor
from scorep_sigclust.formats.otf2.editing import Draft
from scorep_sigclust.formats.otf2.markers import read_markers
from scorep_sigclust.formats.otf2.output import ANCHOR_NAME, archive_manifest, new_archive, write_definitions
from scorep_sigclust.formats.otf2.records import EMPTY_FILE
from scorep_sigclust.formats.otf2.tables import POINT_ROW
from scorep_sigclust.formats.stored import load_summary
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.time_error import shortest_wait, supports_waits, why_no_waits
from scorep_sigclust.outputs.messages.merging import NOTHING, Location, Merger
from scorep_sigclust.outputs.messages.scripts import Span
from scorep_sigclust.outputs.messages.settling import PointFile, settle_points
from scorep_sigclust.outputs.messages.store import Store, open_store
from scorep_sigclust.records import dataclass
from scorep_sigclust.staging import Stage, staged
from scorep_sigclust.text import seconds


@dataclass
class Expansion:
    ranks: int
    kept: int
    time_error: float | None  # in seconds; None if the result has no times of dropped ranks
    events: int = 0
    inserted: int = 0  # MPI calls that the representative lacks
    skipped: int = 0  # the representative's MPI calls that a rank lacks
    unknown: int = 0  # records of a newer OTF2, which cannot be written
    doubt: str = ""  # why the times cannot support the waits of the run, if they cannot


def expand(
    directory: Path, output: Path, force: bool = False, jobs: int | None = None, progress: bool = False
) -> Expansion:
    summary = load_summary(directory)
    inputs = [directory]
    if output.resolve().is_relative_to((directory / ANCHOR_NAME).resolve().with_suffix("")):
        raise SigclustError(
            f"{output}: is inside the reduced trace, which is never changed; choose another -o"
        )
    with (
        staged(output, inputs, force, manifest=_earlier_expansion) as stage,
        open_store(directory, summary, stage.scratch) as store,
    ):
        return _Expanding(store, summary, stage).write(choose_engine(None, jobs, progress))


def _earlier_expansion(directory: Path) -> Collection[str] | None:
    try:
        ours = EXPANDED in read_anchor(directory / ANCHOR_NAME).properties
    except InputError:
        return None
    return archive_manifest(directory) if ours else None


class _Model(NamedTuple):
    """A representative, per location: where its borrowed times lie in its file, and its script's shape."""

    borrowed: list[tuple[int, int]]
    shapes: list[bytes] | None  # None if no rank can keep in step with it


class _Survey(NamedTuple):
    """What the first pass over some consecutive ranks has left in two scratch files."""

    ranks: range
    in_step: list[bool]  # per rank; such a rank has its model's borrowed times
    sizes: Ints  # [locations, 2]: the bytes of its own borrowed times, and of its points


class _Expanding:
    def __init__(self, store: Store, summary: dict[str, Any], stage: Stage) -> None:
        self.store, self.summary, self.archive = store, summary, store.archive
        self.target, self.scratch = new_archive(stage.output), stage.scratch
        self.merger = Merger(store, summary)
        self.models: dict[int, _Model] = {}

    def write(self, engine: Engine) -> Expansion:
        store = self.store
        models = sorted(cluster["representative"] for cluster in self.summary["clusters"])
        store.scripts.pin(models)
        sizes = [store.trace_bytes(range(rank, rank + 1)) for rank in models]
        self.models = engine.reduce(self._time_model, models, operator.ior, sizes, "reading")
        tasks = store.scripts.ranks_by_frame()
        sizes = [store.trace_bytes(ranks) for ranks in tasks]
        surveys = engine.reduce(self._survey, tasks, operator.iadd, sizes, "placing calls")
        files = [PointFile(self._scratch(s.ranks)[1], s.sizes[:, 1] // POINT_ROW.itemsize) for s in surveys]
        settle_points(files, store.grid)
        counts = np.concatenate(engine.reduce(self._write_events, surveys, operator.iadd, sizes, "expanding"))
        ids = [location.id for own in self.archive.ranks.locations for location in own]
        self._write_definitions(dict(zip(ids, counts[:, 0].tolist(), strict=True)))
        ranks = len(self.archive.ranks), len(store.kept)
        done = Expansion(*ranks, store.time_error, *counts.sum(axis=0).tolist())
        return replace(done, doubt=self._doubt())

    @property
    def _time_error(self) -> float:
        """Kept ranks have the times of the input, which may itself be an expansion."""
        inherited, own = self.archive.anchor.time_error, self.store.time_error
        if len(self.store.kept) == len(self.archive.ranks):
            return inherited
        return math.inf if own is None else inherited + own

    def _doubt(self) -> str:
        typical = (self.summary.get("waits") or {}).get("mean_seconds") or 0.0
        if supports_waits(self._time_error, typical):
            return ""
        if typical or math.isinf(self._time_error):
            return why_no_waits(self._time_error, typical)
        return (
            f"the expansion cannot show waits of less than {seconds(shortest_wait(self._time_error))}; "
            "for those, expand a result that was written with --time-error 0"
        )

    def _scratch(self, ranks: range) -> tuple[Path, Path]:
        return self.scratch / f"{ranks.start}.borrowed", self.scratch / f"{ranks.start}.points"

    def _time_model(self, rank: int) -> dict[int, _Model]:
        places, shapes, is_regular = list[tuple[int, int]](), [], True
        with (self.scratch / f"{rank}.model").open("wb") as file:
            for location in self.merger.locations(rank, with_stamps=False):
                start = sum(places[-1]) if places else 0
                size, regular = location.borrow(Span(file.fileno(), start, 0, rank))
                places.append((start, size))
                shapes.append(self.store.scripts.outline(location.script)[1])
                is_regular &= regular
        return {rank: _Model(places, shapes if is_regular and places[0][1] else None)}

    def _is_in_step(self, rank: int, locations: list[Location]) -> bool:
        if self.merger.models[rank] == rank:
            return rank in self.models
        shapes = self.models[self.merger.models[rank]].shapes
        return shapes is not None and all(
            not one.script.size
            if one.place is None
            else self.store.scripts.outline(one.script)[1] == shapes[one.place]
            for one in locations
        )

    @contextmanager
    def _shared_times(
        self, rank: int, locations: list[Location], in_step: bool
    ) -> Iterator[list[Span | None]]:
        """Per location, the model's borrowed times, if the rank is in step."""
        if not in_step:
            yield [None] * len(locations)
            return
        model = self.merger.models[rank]
        with (self.scratch / f"{model}.model").open("rb") as file:
            places = self.models[model].borrowed
            yield [
                NOTHING if one.place is None else Span(file.fileno(), *places[one.place], rank)
                for one in locations
            ]

    def _survey(self, ranks: range) -> list[_Survey]:
        in_step, sizes, ends, paths = [], [], [0, 0], self._scratch(ranks)
        with paths[0].open("w+b") as own, paths[1].open("wb") as points:
            for rank in ranks:
                locations = self.merger.locations(rank)
                in_step.append(self._is_in_step(rank, locations))
                with self._shared_times(rank, locations, in_step[-1]) as shared:
                    for location, borrowed in zip(locations, shared, strict=True):
                        size = 0 if borrowed else location.borrow(Span(own.fileno(), ends[0], 0, rank))[0]
                        borrowed = borrowed or Span(own.fileno(), ends[0], size, rank)
                        found = location.find_points(borrowed, Span(points.fileno(), ends[1], 0, rank))
                        sizes.append((size, found))
                        ends = [ends[0] + size, ends[1] + found]
        return [_Survey(ranks, in_step, np.array(sizes, np.int64))]

    def _write_events(self, survey: _Survey) -> list[Ints]:
        """Per location, the counts of an Expansion."""
        counts, paths = [], self._scratch(survey.ranks)
        places = iter(
            np.stack([np.cumsum(survey.sizes, axis=0) - survey.sizes, survey.sizes], axis=2).tolist()
        )
        with paths[0].open("rb") as own, paths[1].open("rb") as points:
            for rank, in_step in zip(survey.ranks, survey.in_step, strict=True):
                locations = self.merger.locations(rank)
                with self._shared_times(rank, locations, in_step) as shared:
                    for location, borrowed, (times, found) in zip(locations, shared, places, strict=False):
                        spans = (
                            borrowed or Span(own.fileno(), times[0], times[1], rank),
                            Span(points.fileno(), found[0], found[1], rank),
                        )
                        with open(self.target.events(location.id), "wb") as file:
                            counts.append(location.write(*spans, in_step, file.fileno()))
        for path in paths:
            path.unlink()
        return [np.array(counts, np.int64)]

    def _write_definitions(self, events: dict[int, int]) -> None:
        draft = Draft(self.archive.ranks)
        draft.change("Location", lambda location: location._replace(events=events.get(location.id, 0)))
        written = write_definitions(
            self.target, self._anchor(), draft.records, markers=read_markers(self.archive)
        )
        for location in self.archive.definitions.spaces["location"]:
            written.write_local(location)
            if location not in events:  # it belongs to no rank
                Path(self.target.events(location)).write_bytes(EMPTY_FILE)

    def _anchor(self) -> Anchor:
        original = self.archive.anchor
        identity = hashlib.blake2b(repr((original.trace_id, self.store.kept)).encode(), digest_size=8)
        properties = {**original.properties, EXPANDED: "true", TIME_ERROR: repr(self._time_error)}
        if self.summary["damaged"]:
            properties["OTF2::MPI_COMMUNICATION_COMPLETE"] = "false"
        return replace(original, properties=properties, trace_id=int.from_bytes(identity.digest(), "little"))
