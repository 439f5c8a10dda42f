"""Keeps a fault in someone else's plugin from costing the result. Built-in bugs keep their traceback."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from scorep_sigclust.errors import Interrupted, SigclustError
from scorep_sigclust.records import dataclass

if TYPE_CHECKING:
    from scorep_sigclust.model.result import Result
    from scorep_sigclust.plugin.registry import Origin

_RESULT_PARTS = ("annotations", "findings", "headlines", "series", "warnings", "files")


class PluginFailure(SigclustError):
    """A plugin raised something that was not meant for the user."""


def describe_failure(origin: Origin, step: str, error: BaseException) -> str:
    cause = error if isinstance(error, SigclustError) else f"{type(error).__name__}: {error}"
    return f"plugin {origin} failed in its {step}: {cause}"


@contextmanager
def blamed(origin: Origin, step: str) -> Iterator[None]:
    """Turn whatever a step raises into one line that names its plugin."""
    try:
        yield
    except SigclustError:
        raise
    except (Exception, SystemExit) as error:
        if origin.builtin:
            raise
        raise PluginFailure(describe_failure(origin, step, error)) from error


def restorer(result: Result) -> Callable[[], None]:
    """Return a function that undoes, once, what steps add to the result from now on."""
    parts = copy.deepcopy({name: getattr(result, name) for name in _RESULT_PARTS})
    annotations = copy.deepcopy([cluster.annotations for cluster in result.clusters])
    return partial(_restore, result, parts, annotations)


def _restore(result: Result, parts: dict[str, Any], annotations: list[dict[str, Any]]) -> None:
    for name, value in parts.items():
        setattr(result, name, value)
    for cluster, own in zip(result.clusters, annotations, strict=True):
        cluster.annotations = own


@dataclass
class Outcome:
    """Tells the caller of `guarded` whether the step failed."""

    failed: bool = False


@contextmanager
def guarded(origin: Origin, step: str, result: Result, selected: bool = False) -> Iterator[Outcome]:
    """Run a step that may add to the result, and check what it has added.

    If it fails, undo its additions and leave a warning. If the user has `selected` it, raise the error.
    """
    outcome = Outcome()
    if origin.builtin:
        yield outcome
        return
    restore = restorer(result)
    before = _annotations(result)
    try:
        with blamed(origin, step):
            yield outcome
            _check_additions(result)
            owners = result.products.setdefault(_Owners, _Owners())
            _claim_keys(owners, origin, before, _annotations(result))
    except SigclustError as error:
        if selected or isinstance(error, Interrupted):
            raise
        outcome.failed = True
        restore()
        warning = str(error) if isinstance(error, PluginFailure) else describe_failure(origin, step, error)
        if warning not in result.warnings:
            result.warnings.append(warning)


def _check_additions(result: Result) -> None:
    """Raise an error for whatever in the result would break a later, built-in step."""
    from scorep_sigclust.model.findings import Finding

    json.dumps(result.findings, allow_nan=False)
    ranks = range(result.run.rank_count)
    for finding in result.findings:
        if not {"kind", "ranks", "text"} <= set(finding):
            raise ValueError("a finding needs kind, ranks and text")
        remedy = getattr(finding, "remedy", None)
        if remedy:
            remedy.check(result.run)
        if not isinstance(finding.get("seconds", 0), int | float):
            raise TypeError("the seconds of a finding must be a number")
        if not all(isinstance(rank, int) and rank in ranks for rank in finding["ranks"]):
            raise ValueError("the ranks of a finding must be a list of the run's ranks")
    result.findings = list(map(Finding.of, result.findings))
    texts = [*result.warnings, *result.headlines, *result.headlines.values()]
    for series in result.series:
        texts += [series.name, series.unit, series.description]
        if any(len(times) != len(values) for times, values in series.points.values()):
            raise ValueError("a series needs one value for each time")
    if not all(isinstance(text, str) for text in texts):
        raise TypeError("warnings, headlines and the names of a series must be text")


Key = tuple[int | None, str]  # a cluster, or None for the run, and the name of an annotation


class _Owners(dict[Key, "Origin"]):
    """Holds the plugin that has made each annotation, which alone may change it."""


def _annotations(result: Result) -> dict[Key, str]:
    """Return all annotations as JSON, which also checks that they can be written."""
    owners = [(None, result.annotations), *((cluster.id, cluster.annotations) for cluster in result.clusters)]
    texts = {}
    for owner, own in owners:
        for name, value in own.items():
            texts[owner, name] = json.dumps(value, allow_nan=False)
    return texts


def _claim_keys(owners: _Owners, origin: Origin, before: dict[Key, str], after: dict[Key, str]) -> None:
    """Make the plugin the owner of the annotations that it has changed, unless they are someone else's."""
    from scorep_sigclust.model.result import CLUSTER_KEYS, RUN_KEYS

    changed = [key for key in before | after if before.get(key) != after.get(key)]
    for key in changed:
        cluster, name = key
        reserved = RUN_KEYS if cluster is None else CLUSTER_KEYS
        is_taken = key in before and owners.get(key) != origin
        if name in reserved or is_taken:
            raise ValueError(f"the annotation {name!r} would replace a key of clusters.json")
    owners.update(dict.fromkeys(changed, origin))
