"""scorep_sigclust.testing: the known answers are right, and each rule of the contract can fail."""

import itertools
import subprocess
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import otf2
import pytest
from support import EXAMPLE, need_tool

from scorep_sigclust import analyze
from scorep_sigclust.model.result import Cluster
from scorep_sigclust.plugin import (
    Annotator,
    Clusterer,
    Collector,
    Option,
    Selector,
    Signature,
    Source,
    Writer,
    hookimpl,
)
from scorep_sigclust.testing import ContractError, check_plugin, ring, star, stencil

ARCHIVES = [
    (ring, {}, [1, 1, 1, 1, 1, 3]),
    (ring, {"ranks": 3, "steps": 1}, [1, 1, 1, 1, 1, 3]),
    (stencil, {"slow": [5]}, [1, 3, 3, 3, 9, 9]),
    (stencil, {"rows": 3, "columns": 7, "size": 0}, [1, 3, 3, 3, 9, 9]),
    (star, {"slow": [0, 2]}, [1, 2, 2, 2, 6, 6]),
]


@pytest.mark.parametrize(("make", "arguments", "class_counts"), ARCHIVES)
def test_answers_are_those_of_the_job(tmp_path, make, arguments, class_counts):
    archive = make(tmp_path / "run", **arguments)
    run = analyze(archive.anchor).run
    assert {level: labels.tolist() for level, labels in run.classes.items()} == archive.classes
    assert [max(labels) + 1 for labels in archive.classes.values()] == class_counts
    useful = np.concatenate([run.useful_time(slab).sum(axis=1) for slab in run.profile.slabs()])
    assert useful == pytest.approx(archive.useful_time)
    assert run.warnings == []


@pytest.mark.parametrize("make", [ring, stencil, star])
def test_otf2_reads_the_same_messages_and_none_arrives_early(tmp_path, make):
    archive = make(tmp_path / "run", slow=[1])
    subprocess.run([need_tool("otf2-print"), "--silent", "-Werror", archive.anchor], check=True)
    sent, in_flight = Counter(), Counter()
    with otf2.reader.open(str(archive.anchor)) as trace:
        for location, event in trace.events:
            rank = int(location.group.name.split()[-1])
            if isinstance(event, otf2.events.MpiSend):
                sent[rank, event.receiver, event.msg_length] += 1
                in_flight[rank, event.receiver] += 1
            elif isinstance(event, otf2.events.MpiRecv):
                in_flight[event.sender, rank] -= 1
                assert in_flight[event.sender, rank] >= 0
    assert (sent, in_flight.total()) == (Counter(archive.messages), 0)


@pytest.mark.parametrize("arguments", [{"ranks": 2}, {"steps": 0}, {"slow": [8]}])
def test_sizes_without_known_answers_are_refused(tmp_path, arguments):
    with pytest.raises(ValueError, match=r"3 or more|must"):
        ring(tmp_path / "run", **arguments)


def plugin(*descriptors):
    def hook(kind):
        return hookimpl(lambda: [own for own in descriptors if type(own) is kind])

    return SimpleNamespace(**{f"sigclust_{type(d).__name__.lower()}s": hook(type(d)) for d in descriptors})


class Tally:
    """A state with an array and without `__eq__`."""

    def __init__(self):
        self.kinds, self.ranks = np.zeros(256, np.int64), []


def tally(state, batch):
    state.kinds += np.bincount(batch.kind, minlength=256)
    state.ranks += [batch.rank] * (batch.rank not in state.ranks)


def join(left, right):
    left.kinds += right.kinds
    left.ranks += right.ranks
    return left


def join_backwards(left, right):
    return join(right, left)


def subtract(left, right):
    left.kinds -= right.kinds
    return left


def keep_left(left, right):
    return left


def keep_generator(state, batch):
    state.rest = (kind for kind in ())


def keep_columns(state, batch):
    state.ranks.append(batch.time)


def count_batches(state, batch):
    state.kinds[0] += 1


def count_path_numbers(state, batch):
    state.kinds += np.bincount(batch.path, minlength=256)


def change_columns(state, batch):
    batch.time[:] = 0


SHARED_STATE = Tally()


def share():
    return SHARED_STATE


def by_parity(run, classes, context):
    return [Cluster(np.arange(first, run.rank_count, 2), first) for first in (0, 1)]


def write_ranks(result, directory, context):
    (context.scratch / "draft").write_text(str(result.run.collected["tally"].ranks))
    (directory / "folder").mkdir()
    (context.scratch / "draft").rename(directory / "folder/ranks")


TALLY = Collector("tally", "", Tally, tally, join)
TICKS = itertools.count()


def test_a_good_plugin_passes():
    calls = Counter()

    def annotate(result, context):
        calls[result.run.kind] += 1
        result.annotations["colour"] = context.settings["colour"]

    good = plugin(
        TALLY,
        Option("colour", "", "red", choices=("red", "blue")),
        Source("nothing", "", lambda path, settings: None, print, order=1),
        Signature("order", "", lambda run: run.collected["tally"].ranks, ("tally",)),
        Clusterer("parity", "", by_parity),
        Selector("last", "", lambda run, cluster, context: cluster.ranks[-1:]),
        Annotator("colour", "", annotate),
        Writer("ranks", "", write_ranks, default=False, collectors=("tally",)),
    )
    check_plugin(good, [EXAMPLE / "profile.cubex"], colour="blue")
    assert set(calls) == {"trace", "profile"}


def clusterer(*clusters):
    return Clusterer("bad", "", lambda run, classes, context: [Cluster(np.array(r), 0) for r in clusters])


def writer(action):
    return Writer("bad", "", lambda result, directory, context: action(directory), default=False)


@pytest.mark.parametrize(
    ("descriptor", "breach"),
    [
        (replace(TALLY, name="two words"), "loading: .*must be of letters"),
        (replace(TALLY, merge=None), "loading: .*`merge` of the collector 'tally' must be a function"),
        (Signature("pattern", "", list), "loading: .*comes from both"),
        (Option("colour", "", "green", choices=("red",)), "loading: .*not one of its choices"),
        (replace(TALLY, merge=lambda left, right: join(left, right)), "its functions cannot be pickled"),
        (replace(TALLY, add=keep_generator), "state cannot be pickled"),
        (replace(TALLY, start=share), "`start` must make a new one"),
        (replace(TALLY, merge=subtract), "differs when the ranks are divided"),
        (replace(TALLY, merge=keep_left), "differs when the ranks are divided into 2 parts"),
        (replace(TALLY, merge=join_backwards), "differs when the ranks are divided"),
        (replace(TALLY, add=keep_columns), "holds a batch's columns"),
        (replace(TALLY, add=count_batches), "depends on where batches end"),
        (replace(TALLY, add=count_path_numbers), "depends on the numbers of call paths"),
        (replace(TALLY, add=change_columns), "read-only"),
        (Source("bad", "", lambda path, settings: 1 / 0, print, order=1), "source bad: ZeroDivisionError"),
        (Signature("bad", "", lambda run: [0]), "not one per rank"),
        (Signature("bad", "", lambda run: [[]] * run.rank_count), "unhashable"),
        (Signature("bad", "", list, ("absent",)), "unknown collector 'absent'"),
        (Signature("bad", "", lambda run: np.arange(run.rank_count) == 2 + next(TICKS) % 2), "two runs give"),
        (clusterer([0, 1]), "did not put every rank in one cluster"),
        (clusterer(range(8), [0]), "did not put every rank in one cluster"),
        (clusterer(range(4), range(4, 8)), "representative outside its cluster"),
        (Selector("bad", "", lambda run, cluster, context: [0]), "names a rank outside the cluster"),
        (Annotator("bad", "", lambda result, context: result.annotations.update(x={1})), "not JSON serial"),
        (writer(lambda directory: (directory / "../escaped").touch()), "escaped, outside its directory"),
        (writer(lambda directory: (directory.parent / "made").mkdir(exist_ok=True)), "made, outside its"),
        (writer(lambda directory: (directory / "n").write_text(str(next(TICKS)))), "different bytes"),
        (writer(lambda directory: 1 / 0), "writer bad: ZeroDivisionError"),
    ],
)
@pytest.mark.slow
def test_each_rule_fails_on_a_bad_plugin(descriptor, breach):
    with pytest.raises(ContractError, match=breach):
        check_plugin(plugin(descriptor))


def test_a_sum_of_floats_is_not_associative():
    with pytest.raises(ContractError, match="`merge` is not associative"):
        check_plugin(plugin(Collector("shares", "", Shares, Shares.add, Shares.merge)))


class Shares:
    """Whether rank 0's share is lost in rounding depends on the order of merging."""

    def __init__(self):
        self.sum, self.ranks = 0.0, set()

    def add(self, batch):
        if batch.rank not in self.ranks:
            self.ranks.add(batch.rank)
            self.sum += {0: 1.0, 2: 1e16, 7: -1e16}.get(batch.rank, 0.0)

    def merge(self, other):
        self.sum += other.sum
        self.ranks |= other.ranks
        return self
