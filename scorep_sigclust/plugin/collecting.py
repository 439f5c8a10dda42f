"""Chooses the collectors of a job, and wraps them against their own failures.

A collector that the job needs ends it with an error that names the plugin. Any other only leaves a warning:
its state is wrapped in an Attempt, which holds the first failure and travels between processes with it.
"""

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
    """Return the collectors to run.

    One is required if the user has asked for it, or for a step that uses it, or if a built-in step uses it.
    `named` has the chosen signature, clusterer and selectors.
    """
    required = set(settings["collect"])
    for step in named:
        required.update(step.collectors)
    optional: set[str] = set()
    for catalogue in registry.catalogues:
        if catalogue in (registry.signatures, registry.clusterers, registry.selectors):
            continue
        are_writers = catalogue is registry.writers
        steps = writers if are_writers else catalogue
        for step in steps:
            is_selected = are_writers and step.name in (settings["write"] or ())
            if is_selected or catalogue.origins[step.name].builtin:
                required.update(getattr(step, "collectors", ()))
            else:
                optional.update(getattr(step, "collectors", ()))

    known = registry.collectors
    collectors = []
    for name in sorted(required | (optional & known.origins.keys())):
        wrap = blamed_collector if name in required else shielded_collector
        collectors.append(wrap(configured(known[name], settings), known.origins[name]))
    return tuple(collectors)


def settle_states(run: Run) -> None:
    """Unwrap the states in `run.collected`, and replace each that has failed by a warning."""
    for name, state in list(run.collected.items()):
        if not isinstance(state, Attempt):
            continue
        if state.failure:
            run.warnings.append(state.failure)
            del run.collected[name]
        else:
            run.collected[name] = state.value


def has_states(step: Any, run: Run, registry: Registry, required: bool = False) -> bool:
    """Return whether a step's collectors have run. A profile has no events, and a collector may fail."""
    missing = [registry.collectors[name] for name in step.collectors if name not in run.collected]
    if missing and required:
        raise InputError(f"{run.path}: the {type(step).__name__.lower()} {step.name!r} needs a trace")
    return not missing


def blamed_collector(collector: Collector, origin: Origin) -> Collector:
    """Wrap a required collector, so that a failure names its plugin. The reader does that for `add`."""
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
    """Holds a value from a plugin, until its first failure. Failing to pickle counts as one."""

    origin: Origin
    step: str
    value: Any
    failure: str = ""

    def update(self, function: Callable[[], Any]) -> None:
        """Replace the value by what the function returns, or note its failure."""
        if self.failure:
            return
        try:
            self.value = function()
        except Interrupted:
            raise
        except (Exception, SystemExit) as error:
            self.value = None
            self.failure = describe_failure(self.origin, self.step, error)

    def __getstate__(self) -> dict[str, Any]:
        packed = replace(self)
        packed.update(lambda: pickle.dumps(self.value))
        if packed.failure:  # one worker goes on with this object, where several go on with copies
            self.value = None
            self.failure = packed.failure
        return vars(packed)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.update(lambda: pickle.loads(self.value))


def shielded_collector(collector: Collector, origin: Origin) -> Collector:
    """Wrap an optional collector, so that its state is an Attempt and a failure does not end the job."""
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
