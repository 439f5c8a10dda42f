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
    """Gives a function that undoes, once, what steps add to the result from now on."""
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
    failed: bool = False


@contextmanager
def guarded(origin: Origin, step: str, result: Result, selected: bool = False) -> Iterator[Outcome]:
    """For a step that may add to the result. Unless it was selected, a failure is undone and is a warning."""
    outcome = Outcome()
    if origin.builtin:
        yield outcome
        return
    restore, before = restorer(result), _annotations(result)
    try:
        with blamed(origin, step):
            yield outcome
            _check_additions(result)
            _claim_keys(result.products.setdefault(_Owners, _Owners()), origin, before, _annotations(result))
    except SigclustError as error:
        if selected or isinstance(error, Interrupted):
            raise
        outcome.failed = True
        restore()
        warning = str(error) if isinstance(error, PluginFailure) else describe_failure(origin, step, error)
        result.warnings += [warning] * (warning not in result.warnings)


def _check_additions(result: Result) -> None:
    """What is wrong here would otherwise break a later, built-in step."""
    from scorep_sigclust.model.findings import Finding

    json.dumps(result.findings, allow_nan=False)
    ranks = range(result.run.rank_count)
    for finding in result.findings:
        if not {"kind", "ranks", "text"} <= set(finding):
            raise ValueError("a finding needs kind, ranks and text")
        if remedy := getattr(finding, "remedy", None):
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
    """Who has made an annotation, and so may change it."""


def _annotations(result: Result) -> dict[Key, str]:
    owners = [(None, result.annotations), *((cluster.id, cluster.annotations) for cluster in result.clusters)]
    return {
        (owner, name): json.dumps(value, allow_nan=False)
        for owner, own in owners
        for name, value in own.items()
    }


def _claim_keys(owners: _Owners, origin: Origin, before: dict[Key, str], after: dict[Key, str]) -> None:
    from scorep_sigclust.model.result import CLUSTER_KEYS, RUN_KEYS

    changed = [key for key in before | after if before.get(key) != after.get(key)]
    for key in changed:
        if key[1] in (RUN_KEYS if key[0] is None else CLUSTER_KEYS) or (
            key in before and owners.get(key) != origin
        ):
            raise ValueError(f"the annotation {key[1]!r} would replace a key of clusters.json")
    owners.update(dict.fromkeys(changed, origin))
