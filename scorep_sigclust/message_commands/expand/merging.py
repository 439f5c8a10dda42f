"""Pair a rank's locations with those of its model, and run the C core's passes over them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.messages.scripts import Span
from scorep_sigclust.formats.messages.store import Store
from scorep_sigclust.formats.otf2.archive import LocationFiles
from scorep_sigclust.formats.otf2.reduced import RUN_AGAIN
from scorep_sigclust.formats.otf2.tables import build_tables
from scorep_sigclust.message_commands.expand.counterparts import Counterparts
from scorep_sigclust.native import _core
from scorep_sigclust.readers.otf2.worker import core_kind
from scorep_sigclust.records import dataclass

T = TypeVar("T")
NOTHING = Span(-1, 0, 0, 0)


class Merger:
    """Prepares each rank's locations for merging. `models` has each rank's model; a kept rank is its own."""

    def __init__(self, store: Store, summary: dict[str, Any]) -> None:
        self.store = store
        self.source = store.kept_events()
        self.reader = _core.Reader()
        self.models: dict[int, int] = {}
        for cluster in summary["clusters"]:
            self.models.update(dict.fromkeys(cluster["ranks"], cluster["representative"]))
        for rank in store.kept:
            self.models[rank] = rank
        self._tables = build_tables(store.archive).load()
        self._counterparts = Counterparts(store.archive.ranks)
        self._strict_metrics = self._counterparts.strict_metrics()
        self._files = {rank: store.locations(rank) for rank in store.kept}

    def locations(self, rank: int, with_stamps: bool = True) -> list[Location]:
        """Return the rank's locations. Use them in order, and before another rank is asked for."""
        store = self.store
        model = self.models[rank]
        records = store.archive.ranks.locations[rank]
        translations = self._counterparts.translations(model, rank)
        has_misnamed_leaves = model in store.misnamed_leaves
        expander = _core.Expander(
            self._tables, store.grid, rank, model, translations, self._strict_metrics, has_misnamed_leaves
        )
        their_places = {place: index for index, place in enumerate(self._counterparts.places(model))}
        scripts = store.scripts.of(rank)
        their_scripts = store.scripts.of(model)
        stamps = store.stamps.of(rank) if store.stamps and with_stamps else [NOTHING] * len(records)
        locations = []
        for number, (location, place) in enumerate(
            zip(records, self._counterparts.places(rank), strict=True)
        ):
            kind = core_kind(location.type, is_first=number == 0)
            index = their_places.get(place)
            theirs = None if index is None else (self._files[model][index], their_scripts[index])
            locations.append(
                Location(self, expander, location.id, kind, scripts[number], stamps[number], index, theirs)
            )
        return locations


@dataclass(frozen=True, eq=False)
class Location:
    """One location of a rank, with the passes that merge its script into its counterpart's events."""

    merger: Merger
    expander: _core.Expander
    id: int
    kind: int
    script: Span
    stamps: Span
    place: int | None  # of its counterpart among the model's locations
    model: tuple[LocationFiles, Span] | None  # that counterpart's files and script

    def borrow(self, borrowed: Span) -> tuple[int, bool]:
        """Write the borrowed times to the span. Return their size, and whether others may share them."""
        return self._run(self.expander.borrow, (borrowed, NOTHING, False, *self._opened_model()))

    def find_points(self, borrowed: Span, points: Span) -> int:
        """Write the location's points to the span `points`, and return their size."""
        store = self.merger.store
        if store.grid.step == 1 or len(store.kept) == len(store.archive.ranks):  # all times are true
            return 0
        return self._run(self.expander.find_points, (borrowed, points, False))

    def write(self, borrowed: Span, points: Span, in_step: bool, output: int) -> tuple[int, int, int, int]:
        """Write the events to the file `output`. Return the four counts of an `Expansion`."""
        job = (borrowed, points, in_step, *self._opened_model())
        return self._run(self.expander.expand, job, output, self.merger.store.archive.anchor.event_chunk)

    def _opened_model(self) -> tuple[Any, ...]:
        """Open the counterpart's events, and return the reader and its script, if there is one."""
        if self.model is None:
            return ()
        self.merger.source.open(self.merger.reader, self.model[0])
        return self.merger.reader, self.model[1]

    def _run(self, step: Callable[..., T], job: tuple[Any, ...], *output: int) -> T:
        try:
            return step((self.kind, self.script, self.stamps, *job), *output)
        except (_core.DamageError, _core.LimitError) as error:
            raise self._failure(str(error)) from None

    def _failure(self, cause: str) -> InputError:
        """Return the error for a failed merge, which names the file at fault.

        The merge reads two files. Reading the model's alone raises if that one is damaged.
        """
        source = self.merger.source
        store = self.merger.store
        if self.model is None:
            return store.scripts.damage(cause)
        for _ in source.batches(self.model[0]):
            pass
        events = source.files.events(self.model[0].id)
        return InputError(f"{events}: and {store.path} do not fit together ({cause}); {RUN_AGAIN}")
