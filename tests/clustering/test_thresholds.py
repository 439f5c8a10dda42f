"""Each threshold that the manual promises, just below and just above."""

from types import SimpleNamespace

import numpy as np
import pytest

from scorep_sigclust.clustering.behaviour import Behaviour, find_clusters
from scorep_sigclust.clustering.choice import choose_clusters
from scorep_sigclust.clustering.kept import keep_what_matters
from scorep_sigclust.clustering.selectors import sigclust_selectors
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.testing.runs import make_run


def cluster_count(work, **fields):
    return len(find_clusters(make_run(work, **fields), np.zeros(len(work), int)))


def with_slower_half(seconds, extra, ranks=64):
    """Every rank has `seconds` per call path, and half of them have `extra` more in the last."""
    work = np.tile(np.array(seconds, float), (ranks, 1))
    work[: ranks // 2, -1] += extra
    return work


def with_a_class_per_rank(work):
    ranks = np.arange(len(work))
    run = make_run(work, ranks, barriers=1 + ranks)
    run.classes.update(paths=np.zeros(len(work), int), visits=ranks)
    return run


def default_count(run):
    return len(choose_clusters(Behaviour(run))[1])


@pytest.mark.parametrize(("extra", "count"), [(0.05, 1), (0.07, 2)])
def test_groups_differ_by_6_per_cent(extra, count):
    assert cluster_count(with_slower_half([1], extra)) == count


@pytest.mark.parametrize(("extra", "count"), [(0.08, 1), (0.12, 2)])
def test_groups_differ_by_1_per_cent_of_the_total(extra, count):
    assert cluster_count(with_slower_half([9.5, 0.5], extra)) == count


@pytest.mark.parametrize(("extra", "count"), [(0.25, 1), (0.35, 2)])
def test_groups_of_a_loose_class_differ_by_3_per_cent_of_the_total(extra, count):
    assert default_count(with_a_class_per_rank(with_slower_half([9.5, 0.5], extra))) == count


@pytest.mark.parametrize(("slower", "count"), [(1.38, 1), (1.46, 2)])
def test_two_ranks_differ_by_45_per_cent(slower, count):
    assert cluster_count([1, slower]) == count


@pytest.mark.parametrize(
    ("total", "extra", "count"), [(1, 0.04, 1), (1, 0.06, 2), (10, 0.2, 1), (10, 0.3, 2)]
)
def test_a_minor_path_differs_by_5_per_cent_or_a_quarter_of_a_second(total, extra, count):
    assert cluster_count(with_slower_half([total, 0], extra)) == count


@pytest.mark.parametrize(("visits", "count"), [(31, 2), (32, 1)])
def test_one_long_visit_out_of_32_is_an_interruption(visits, count):
    work = np.full((16, 1, visits), 0.1)
    work[3, 0, 7] += 5
    assert cluster_count(work) == count


@pytest.mark.parametrize(("ranks", "held_up", "count"), [(16, 2, 1), (16, 3, 2), (60, 6, 1), (60, 7, 2)])
def test_an_equal_delay_counts_on_three_ranks_and_over_a_tenth(ranks, held_up, count):
    work = np.full((ranks, 1, 40), 0.1)
    work[:held_up, 0, 7] += 5
    assert cluster_count(work) == count


@pytest.mark.parametrize(
    ("ranks", "classes", "count"), [(14, 9, 9), (14, 10, 1), (24, 12, 12), (23, 12, 1), (52, 13, 1)]
)
def test_up_to_9_exact_classes_are_kept_and_12_from_24_ranks_on(ranks, classes, count):
    labels = np.arange(ranks) % classes
    run = make_run(np.ones(ranks), labels, barriers=1 + labels)
    run.classes.update(paths=np.zeros(ranks, int), visits=labels)
    assert default_count(run) == count


@pytest.mark.parametrize(("width", "count"), [(0.1, 1), (0.14, 2)])
def test_a_spread_is_divided_if_its_error_is_3_per_cent(width, count):
    """One cluster has an error of a quarter of the width."""
    work = 1 + np.linspace(-width / 2, width / 2, 64)
    assert default_count(with_a_class_per_rank(work)) == count


@pytest.mark.parametrize(("ranks", "count"), [(32, 8), (200, 12)])
def test_a_spread_gets_12_clusters_or_a_quarter_of_the_ranks(ranks, count):
    assert default_count(with_a_class_per_rank(np.geomspace(1, 8, ranks))) == count


def test_there_are_over_12_clusters_if_clear_groups_halve_a_large_error():
    work = 1 + 8 * np.eye(16)[np.arange(128) % 16]
    assert default_count(with_a_class_per_rank(work)) == 16


def test_ranks_that_do_not_run_a_path_say_nothing_about_its_noise():
    classes = np.repeat([0, 1], [16, 6])
    work = np.column_stack([np.ones(22), classes])
    false_splits = 0
    for seed in range(14):
        run = make_run(work * np.random.default_rng(seed).normal(1, 0.05, work.shape), classes)
        false_splits += len(find_clusters(run, classes)) > 2
    assert false_splits <= 2


def kept_beside_rank_0(work, named=()):
    findings = [{"kind": "odd", "ranks": list(named)}]
    result = SimpleNamespace(run=make_run(work), kept=[0], findings=findings, annotations={})
    keep_what_matters(result)
    return result.kept[1:]


@pytest.mark.parametrize(("slowest", "kept"), [(1.008, []), (1.012, [1])])
def test_the_slowest_rank_is_kept_if_it_leads_by_1_per_cent(slowest, kept):
    assert kept_beside_rank_0([1, slowest]) == kept


@pytest.mark.parametrize(("named", "kept"), [([1, 2, 3], [1, 2, 3]), ([1, 2, 3, 4], [1])])
def test_all_of_three_named_ranks_are_kept_and_one_of_more(named, kept):
    assert kept_beside_rank_0(np.ones(8), named) == kept


@pytest.mark.parametrize(("partners", "count"), [(19, 19), (21, 20), (60, 26)])
def test_neighbours_share_95_per_cent_of_the_traffic_and_are_26_at_most(partners, count):
    run = make_run(np.ones(64), partners=lambda rank: range(1, partners + 1) if rank == 0 else [])
    (neighbours,) = (selector for selector in sigclust_selectors() if selector.name == "neighbours")
    assert len(neighbours.select(run, Cluster(np.arange(64), 0), None)) == count
