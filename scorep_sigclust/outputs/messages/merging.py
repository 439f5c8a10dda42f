"""Pairs a rank's locations with its model's, and runs the C core's passes over them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.otf2.archive import LocationFiles
from scorep_sigclust.formats.otf2.ranks import LOCATION_KINDS
from scorep_sigclust.formats.otf2.tables import build_tables
from scorep_sigclust.native import _core
from scorep_sigclust.outputs.messages.counterparts import Counterparts
from scorep_sigclust.outputs.messages.reduced import RUN_AGAIN
from scorep_sigclust.outputs.messages.scripts import Span
from scorep_sigclust.outputs.messages.store import Store
from scorep_sigclust.readers.otf2.worker import MASTER, THREAD
from scorep_sigclust.records import dataclass

T = TypeVar("T")
NOTHING = Span(-1, 0, 0, 0)


class Merger:
    """A kept rank is its own model."""

    def __init__(self, store: Store, summary: dict[str, Any]) -> None:
        self.store, self.source, self.reader = store, store.kept_events(), _core.Reader()
        self.models = {rank: c["representative"] for c in summary["clusters"] for rank in c["ranks"]}
        self.models.update((rank, rank) for rank in store.kept)
        self._tables = build_tables(store.archive).load()
        self._counterparts = Counterparts(store.archive.ranks)
        self._strict_metrics = self._counterparts.strict_metrics()
        self._files = {rank: store.locations(rank) for rank in store.kept}

    def locations(self, rank: int, with_stamps: bool = True) -> list[Location]:
        """They last until another rank is asked for. Take them through a pass in this order."""
        store, model, own = self.store, self.models[rank], self.store.archive.ranks.locations[rank]
        ids = self._counterparts.translations(model, rank), self._strict_metrics
        expander = _core.Expander(self._tables, store.grid, rank, model, *ids, model in store.misnamed_leaves)
        their_places = {place: index for index, place in enumerate(self._counterparts.places(model))}
        scripts, their_scripts = store.scripts.of(rank), store.scripts.of(model)
        stamps = store.stamps.of(rank) if store.stamps and with_stamps else [NOTHING] * len(own)
        locations = []
        for number, (location, place) in enumerate(zip(own, self._counterparts.places(rank), strict=True)):
            kind = location.type if location.type in LOCATION_KINDS else THREAD if number else MASTER
            index = their_places.get(place)
            theirs = None if index is None else (self._files[model][index], their_scripts[index])
            locations.append(
                Location(self, expander, location.id, kind, scripts[number], stamps[number], index, theirs)
            )
        return locations


@dataclass(frozen=True, eq=False)
class Location:
    merger: Merger
    expander: _core.Expander
    id: int
    kind: int
    script: Span
    stamps: Span
    place: int | None  # of its counterpart among the model's locations
    model: tuple[LocationFiles, Span] | None

    def borrow(self, borrowed: Span) -> tuple[int, bool]:
        return self._run(self.expander.borrow, (borrowed, NOTHING, False, *self._opened_model()))

    def find_points(self, borrowed: Span, points: Span) -> int:
        store = self.merger.store
        if store.grid.step == 1 or len(store.kept) == len(store.archive.ranks):  # all times are true
            return 0
        return self._run(self.expander.find_points, (borrowed, points, False))

    def write(self, borrowed: Span, points: Span, in_step: bool, output: int) -> tuple[int, int, int, int]:
        job = borrowed, points, in_step, *self._opened_model()
        return self._run(self.expander.expand, job, output, self.merger.store.archive.anchor.event_chunk)

    def _opened_model(self) -> tuple[Any, ...]:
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
        """The merge reads two files. Reading the model's alone tells whether that one is damaged."""
        source, store = self.merger.source, self.merger.store
        if self.model is None:
            return store.scripts.damage(cause)
        for _ in source.batches(self.model[0]):
            pass
        events = source.files.events(self.model[0].id)
        return InputError(f"{events}: and {store.path} do not fit together ({cause}); {RUN_AGAIN}")
