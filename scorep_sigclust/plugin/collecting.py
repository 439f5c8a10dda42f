"""Chooses the collectors of a job, and keeps a failure of one that it can do without from ending it."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from scorep_sigclust.errors import InputError, Interrupted
from scorep_sigclust.plugin.descriptors import Collector, Settings, Writer
from scorep_sigclust.plugin.guards import blamed, describe_failure
from scorep_sigclust.plugin.settings import configured
from scorep_sigclust.records import dataclass

if TYPE_CHECKING:
    from scorep_sigclust.model.events import CallBatch, EventBatch
    from scorep_sigclust.model.run import Run
    from scorep_sigclust.plugin.registry import Origin, Registry


def chosen_collectors(
    registry: Registry, settings: Settings, named: Sequence[Any], writers: Sequence[Writer]
) -> tuple[Collector, ...]:
    """One may fail if only other people's steps need it, and the user has `named` none of those."""
    needed = {*settings["collect"], *(name for step in named for name in step.collectors)}
    wanted: set[str] = set()
    for catalogue in registry.catalogues:
        if catalogue not in (registry.signatures, registry.clusterers, registry.selectors):
            for step in writers if catalogue is registry.writers else catalogue:
                selected = catalogue is registry.writers and step.name in (settings["write"] or ())
                is_needed = selected or catalogue.origins[step.name].builtin
                (needed if is_needed else wanted).update(getattr(step, "collectors", ()))
    known = registry.collectors
    return tuple(
        (blamed_collector if name in needed else shielded_collector)(
            configured(known[name], settings), known.origins[name]
        )
        for name in sorted(needed | (wanted & known.origins.keys()))
    )


def settle_states(run: Run) -> None:
    """Leaves the plain states in `run.collected`, and a warning for each collector that failed."""
    for name, state in list(run.collected.items()):
        if isinstance(state, Attempt) and state.failure:
            run.warnings.append(run.collected.pop(name).failure)
        elif isinstance(state, Attempt):
            run.collected[name] = state.value


def has_states(step: Any, run: Run, registry: Registry, required: bool = False) -> bool:
    """Whether a step's collectors have run. A profile has no events, and a collector may have failed."""
    missing = [registry.collectors[name] for name in step.collectors if name not in run.collected]
    if missing and required:
        raise InputError(f"{run.path}: the {type(step).__name__.lower()} {step.name!r} needs a trace")
    return not missing


def blamed_collector(collector: Collector, origin: Origin) -> Collector:
    """For a collector that the job cannot do without. The reader itself reports a failure of `add`."""
    blame = partial(partial, _call_blamed, origin, f"collector {collector.name}")
    return replace(
        collector,
        start=blame(collector.start),
        merge=blame(collector.merge),
        close=collector.close and blame(collector.close),
        finish=collector.finish and blame(collector.finish),
    )


def _call_blamed(origin: Origin, step: str, function: Callable[..., Any], *arguments: Any) -> Any:
    with blamed(origin, step):
        return function(*arguments)


@dataclass(eq=False)
class Attempt:
    """A value from a plugin, until its first failure. Failing to pickle counts as one."""

    origin: Origin
    step: str
    value: Any
    failure: str = ""

    def update(self, function: Callable[[], Any]) -> None:
        if self.failure:
            return
        try:
            self.value = function()
        except Interrupted:
            raise
        except (Exception, SystemExit) as error:
            self.value, self.failure = None, describe_failure(self.origin, self.step, error)

    def __getstate__(self) -> dict[str, Any]:
        packed = replace(self)
        packed.update(lambda: pickle.dumps(self.value))
        if packed.failure:  # one worker goes on with this object, where several go on with copies
            self.value, self.failure = None, packed.failure
        return vars(packed)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.update(lambda: pickle.loads(self.value))


def shielded_collector(collector: Collector, origin: Origin) -> Collector:
    """For a collector that the job can do without. Its state becomes an Attempt."""
    inner = Attempt(origin, f"collector {collector.name}", collector)
    return replace(
        collector,
        start=partial(_start, inner),
        add=partial(_add, inner),
        merge=partial(_merge, inner),
        close=collector.close and partial(_advance, inner, "close"),
        finish=collector.finish and partial(_advance, inner, "finish"),
    )


def _start(collector: Attempt) -> Attempt:
    state = replace(collector)
    state.update(lambda: collector.value.start())
    return state


def _add(collector: Attempt, state: Attempt, batch: EventBatch | CallBatch) -> None:
    def add() -> Any:
        collector.value.add(state.value, batch)
        return state.value

    state.update(add)


def _advance(collector: Attempt, step: str, state: Attempt, *arguments: Any) -> Attempt:
    state.update(lambda: getattr(collector.value, step)(state.value, *arguments))
    return state


def _merge(collector: Attempt, left: Attempt, right: Attempt) -> Attempt:
    if right.failure and not left.failure:
        return right
    left.update(lambda: collector.value.merge(left.value, right.value))
    return left
