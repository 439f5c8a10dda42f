"""The hooks. Each is called once per job, and returns or yields descriptors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from scorep_sigclust.model.counters import CounterPair
    from scorep_sigclust.plugin import descriptors

PROJECT = "scorep_sigclust"

hookimpl = pluggy.HookimplMarker(PROJECT)
hookspec = pluggy.HookspecMarker(PROJECT)


@hookspec
def sigclust_options() -> Iterable[descriptors.Option]:
    """Settings, which become flags of the main job and keywords of `analyze()`."""
    return ()


@hookspec
def sigclust_sources() -> Iterable[descriptors.Source]:
    """Readers of inputs."""
    return ()


@hookspec
def sigclust_collectors() -> Iterable[descriptors.Collector]:
    """Consumers of events. One runs only if a step names it, or `--collect` does."""
    return ()


@hookspec
def sigclust_signatures() -> Iterable[descriptors.Signature]:
    """Levels for `--signature`."""
    return ()


@hookspec
def sigclust_clusterers() -> Iterable[descriptors.Clusterer]:
    """Methods for `--clusterer`."""
    return ()


@hookspec
def sigclust_selectors() -> Iterable[descriptors.Selector]:
    """Rules for `--select`."""
    return ()


@hookspec
def sigclust_annotators() -> Iterable[descriptors.Annotator]:
    """Analyses of the clustered run."""
    return ()


@hookspec
def sigclust_writers() -> Iterable[descriptors.Writer]:
    """Outputs for `--write`."""
    return ()


@hookspec
def sigclust_counter_pairs() -> Iterable[CounterPair]:
    """Occupancy and request counters from which a latency follows."""
    return ()
