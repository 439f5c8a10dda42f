"""Write an archive of all ranks from a result.

A dropped rank has its own MPI calls in messages.zip, with their times rounded to a cell. Everything between
those calls is copied from its model, which is its cluster's representative. The steps are:

1. Read each model once, and note the times of its MPI events.
2. Place each rank's MPI events among its model's events, which gives them their borrowed times. A rank whose
   script has the same shape as the model's is in step, and shares the model's times. Also note each rank's
   points: the events at which it meets other ranks.
3. Move the points within their cells, so that no message arrives before it was sent.
4. Write each rank's events, with the borrowed times fitted between the points. Then write the definitions.

Times and points are kept in scratch files, so memory does not grow with the trace.
"""

from __future__ import annotations

import hashlib
import math
import operator
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scorep_sigclust.engine import Engine, choose_engine
from scorep_sigclust.errors import InputError, SigclustError
from scorep_sigclust.formats.messages.scripts import Span
from scorep_sigclust.formats.messages.store import Store, open_store
from scorep_sigclust.formats.otf2.anchor import EXPANDED, TIME_ERROR, Anchor, read_anchor
from scorep_sigclust.formats.otf2.editing import Draft
from scorep_sigclust.formats.otf2.markers import read_markers
from scorep_sigclust.formats.otf2.output import ANCHOR_NAME, archive_manifest, new_archive, write_definitions
from scorep_sigclust.formats.otf2.records import EMPTY_FILE
from scorep_sigclust.formats.otf2.tables import POINT_ROW
from scorep_sigclust.formats.stored import load_summary
from scorep_sigclust.message_commands.expand.merging import NOTHING, Location, Merger
from scorep_sigclust.message_commands.expand.settling import PointFile, settle_points
from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.time_error import shortest_wait, supports_waits, why_no_waits
from scorep_sigclust.readers.otf2.worker import USUAL_EVENT_BYTES
from scorep_sigclust.records import dataclass
from scorep_sigclust.staging import Stage, staged
from scorep_sigclust.text import seconds


@dataclass
class Expansion:
    """What `expand` has written."""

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
    """Expand the result in `directory` into a new archive in `output`."""
    summary = load_summary(directory)
    if output.resolve().is_relative_to((directory / ANCHOR_NAME).resolve().with_suffix("")):
        raise SigclustError(
            f"{output}: is inside the reduced trace, which is never changed; choose another -o"
        )
    with (
        staged(output, [directory], force, manifest=_earlier_expansion) as stage,
        open_store(directory, summary, stage.scratch) as store,
    ):
        return _Expanding(store, summary, stage).write(choose_engine(None, jobs, progress))


def _earlier_expansion(directory: Path) -> Collection[str] | None:
    """Return the files of an earlier expansion in `directory`, or None if it holds something else."""
    try:
        ours = EXPANDED in read_anchor(directory / ANCHOR_NAME).properties
    except InputError:
        return None
    return archive_manifest(directory) if ours else None


class _Model(NamedTuple):
    """What step 1 has found for a representative, per location."""

    borrowed: list[tuple[int, int]]  # the offset and size of its times in the model's scratch file
    shapes: list[bytes] | None  # of its script; None if no rank can be in step with this model


class _Survey(NamedTuple):
    """What step 2 has left in its two scratch files for some consecutive ranks."""

    ranks: range
    in_step: list[bool]  # per rank; such a rank has its model's borrowed times
    sizes: Ints  # [locations, 2]: the bytes of its own borrowed times, and of its points


class _Expanding:
    """Carries out the steps of one expansion."""

    def __init__(self, store: Store, summary: dict[str, Any], stage: Stage) -> None:
        self.store = store
        self.summary = summary
        self.archive = store.archive
        self.target = new_archive(stage.output)
        self.scratch = stage.scratch
        self.merger = Merger(store, summary)
        self.models: dict[int, _Model] = {}

    def write(self, engine: Engine) -> Expansion:
        """Run the four steps on the engine."""
        store = self.store
        models = sorted(cluster["representative"] for cluster in self.summary["clusters"])
        store.scripts.pin(models)
        sizes = [self._trace_bytes(range(rank, rank + 1)) for rank in models]
        self.models = engine.reduce(self._time_model, models, operator.ior, sizes, "reading")

        tasks = store.scripts.ranks_by_frame()
        sizes = [self._trace_bytes(ranks) for ranks in tasks]
        surveys = engine.reduce(self._survey, tasks, operator.iadd, sizes, "placing calls")

        point_files = []
        for survey in surveys:
            point_counts = survey.sizes[:, 1] // POINT_ROW.itemsize
            point_files.append(PointFile(self._points_path(survey.ranks), point_counts))
        settle_points(point_files, store.grid)

        counts = np.concatenate(engine.reduce(self._write_events, surveys, operator.iadd, sizes, "expanding"))
        ids = [location.id for location in chain.from_iterable(self.archive.ranks.locations)]
        self._write_definitions(dict(zip(ids, counts[:, 0].tolist(), strict=True)))
        events, inserted, skipped, unknown = counts.sum(axis=0).tolist()
        return Expansion(
            ranks=len(self.archive.ranks),
            kept=len(store.kept),
            time_error=store.time_error,
            events=events,
            inserted=inserted,
            skipped=skipped,
            unknown=unknown,
            doubt=self._doubt(),
        )

    def _trace_bytes(self, ranks: range) -> int:
        """Estimate the size of these ranks' event files, well enough for balance and a progress bar."""
        first, stop = self.store.first_location[[ranks.start, ranks.stop]]
        return USUAL_EVENT_BYTES * int(self.store.location_events[first:stop].sum())

    @property
    def _time_error(self) -> float:
        """Return the bound on the new archive's times. The input may itself have been an expansion."""
        inherited = self.archive.anchor.time_error
        own = self.store.time_error
        if len(self.store.kept) == len(self.archive.ranks):
            return inherited
        return math.inf if own is None else inherited + own

    def _doubt(self) -> str:
        """Return why the times are too coarse for the run's waits, or "" if they are fine."""
        typical = (self.summary.get("waits") or {}).get("mean_seconds") or 0.0
        if supports_waits(self._time_error, typical):
            return ""
        if typical or math.isinf(self._time_error):
            return why_no_waits(self._time_error, typical)
        return (
            f"the expansion cannot show waits of less than {seconds(shortest_wait(self._time_error))}; "
            "for those, expand a result that was written with --time-error 0"
        )

    def _model_path(self, model: int) -> Path:
        return self.scratch / f"{model}.model"

    def _borrowed_path(self, ranks: range) -> Path:
        return self.scratch / f"{ranks.start}.borrowed"

    def _points_path(self, ranks: range) -> Path:
        return self.scratch / f"{ranks.start}.points"

    def _time_model(self, rank: int) -> dict[int, _Model]:
        """Step 1: write the times of a representative's MPI events to its scratch file."""
        places = []
        shapes = []
        all_regular = True
        offset = 0
        with self._model_path(rank).open("wb") as file:
            for location in self.merger.locations(rank, with_stamps=False):
                size, regular = location.borrow(Span(file.fileno(), offset, 0, rank))
                places.append((offset, size))
                offset += size
                shapes.append(self._shape(location))
                all_regular &= regular
        master_has_times = places[0][1] > 0
        can_be_shared = all_regular and master_has_times
        return {rank: _Model(places, shapes if can_be_shared else None)}

    def _shape(self, location: Location) -> bytes:
        _, shape = self.store.scripts.outline(location.script)
        return shape

    def _is_in_step(self, rank: int, locations: list[Location]) -> bool:
        """Tell whether each of the rank's scripts has the shape of its counterpart's in the model."""
        model = self.merger.models[rank]
        if model == rank:
            return rank in self.models
        shapes = self.models[model].shapes
        if shapes is None:
            return False
        for location in locations:
            if location.place is None:
                fits = location.script.size == 0
            else:
                fits = self._shape(location) == shapes[location.place]
            if not fits:
                return False
        return True

    @contextmanager
    def _shared_times(
        self, rank: int, locations: list[Location], in_step: bool
    ) -> Iterator[list[Span | None]]:
        """Yield the model's times for each location, or None for each if the rank is not in step."""
        if not in_step:
            yield [None] * len(locations)
            return
        model = self.merger.models[rank]
        with self._model_path(model).open("rb") as file:
            spans: list[Span | None] = []
            for location in locations:
                if location.place is None:
                    spans.append(NOTHING)
                else:
                    offset, size = self.models[model].borrowed[location.place]
                    spans.append(Span(file.fileno(), offset, size, rank))
            yield spans

    def _survey(self, ranks: range) -> list[_Survey]:
        """Step 2: write the borrowed times and the points of these ranks to two scratch files."""
        ranks_in_step = []
        sizes = []
        times_end = 0
        points_end = 0
        with self._borrowed_path(ranks).open("w+b") as times, self._points_path(ranks).open("wb") as points:
            for rank in ranks:
                locations = self.merger.locations(rank)
                in_step = self._is_in_step(rank, locations)
                ranks_in_step.append(in_step)
                with self._shared_times(rank, locations, in_step) as shared:
                    for location, borrowed in zip(locations, shared, strict=True):
                        times_size = 0
                        if borrowed is None:
                            times_size, _ = location.borrow(Span(times.fileno(), times_end, 0, rank))
                            borrowed = Span(times.fileno(), times_end, times_size, rank)
                        points_size = location.find_points(
                            borrowed, Span(points.fileno(), points_end, 0, rank)
                        )
                        sizes.append((times_size, points_size))
                        times_end += times_size
                        points_end += points_size
        return [_Survey(ranks, ranks_in_step, np.array(sizes, np.int64))]

    def _write_events(self, survey: _Survey) -> list[Ints]:
        """Step 4: write the event files. Return the four counts of an `Expansion` for each location."""
        counts = []
        times_path = self._borrowed_path(survey.ranks)
        points_path = self._points_path(survey.ranks)
        sizes = iter(survey.sizes.tolist())
        times_end = 0
        points_end = 0
        with times_path.open("rb") as times, points_path.open("rb") as points:
            for rank, in_step in zip(survey.ranks, survey.in_step, strict=True):
                locations = self.merger.locations(rank)
                with self._shared_times(rank, locations, in_step) as shared:
                    for location, borrowed in zip(locations, shared, strict=True):
                        times_size, points_size = next(sizes)
                        if borrowed is None:
                            borrowed = Span(times.fileno(), times_end, times_size, rank)
                        settled = Span(points.fileno(), points_end, points_size, rank)
                        with open(self.target.events(location.id), "wb") as file:
                            counts.append(location.write(borrowed, settled, in_step, file.fileno()))
                        times_end += times_size
                        points_end += points_size
        times_path.unlink()
        points_path.unlink()
        return [np.array(counts, np.int64)]

    def _write_definitions(self, events: dict[int, int]) -> None:
        """Write the original definitions, with each location's new number of `events`."""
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
