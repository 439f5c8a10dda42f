import base64
import itertools
import math
import re
import zlib

import numpy as np
import pytest
from support.report import ROOT, WORK, make_result, make_run, page_of, section

from scorep_sigclust import analyze
from scorep_sigclust.model.definitions import Dimension, Topology
from scorep_sigclust.outputs.report.grid import find_grid, infer_shape


def stencil(shape, periodic=False, diagonal=False):
    pairs = set()
    steps = [
        s for s in itertools.product((-1, 0, 1), repeat=len(shape)) if diagonal or np.count_nonzero(s) == 1
    ]
    for rank, cell in enumerate(np.ndindex(*shape)):
        for there in np.add(cell, steps):
            if periodic or ((there >= 0) & (there < shape)).all():
                pairs.add((rank, int(np.ravel_multi_index(there, shape, mode="wrap"))))
    return {(low, high) for low, high in pairs if low < high}


def shape_of(ranks, pairs):
    return infer_shape(ranks, np.array(sorted(pairs)).reshape(-1, 2))


@pytest.mark.parametrize("shape", [(6, 6), (4, 12), (12, 4), (5, 7), (4, 5, 6), (24, 4, 4)])
@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("diagonal", [False, True])
def test_stencils_give_their_grid(shape, periodic, diagonal):
    assert shape_of(math.prod(shape), stencil(shape, periodic, diagonal)) == shape


def test_a_gather_to_rank_0_does_not_hide_the_grid():
    assert shape_of(120, stencil((10, 12)) | {(0, rank) for rank in range(1, 120)}) == (10, 12)


def test_other_patterns_give_no_grid():
    order = np.random.default_rng(1).permutation(64)
    patterns = {
        "none": set(),
        "ring": stencil((64,), periodic=True),
        "wide line": {(rank, rank + step) for step in (1, 2) for rank in range(64 - step)},
        "star": {(0, rank) for rank in range(1, 64)},
        "hypercube": stencil((2,) * 6),
        "all to all": set(itertools.combinations(range(64), 2)),
        "shuffled grid": {tuple(sorted(order[list(pair)])) for pair in stencil((8, 8))},
    }
    assert {name: shape_of(64, pairs) for name, pairs in patterns.items()} == dict.fromkeys(patterns)


def test_a_recorded_topology_wins_but_scoreps_own_does_not_count():
    system = make_run([ROOT, WORK], np.ones((6, 2))).system
    axes, cells = (Dimension("y", 2), Dimension("x", 3)), np.array(list(np.ndindex(2, 3)))
    system.topologies = [Topology("Process x Thread", axes, np.arange(6), cells)]
    assert "wrapped" in find_grid(system, None).origin
    system.topologies.append(Topology("cart", axes, np.arange(6)[::-1], cells))
    grid = find_grid(system, np.array(sorted(stencil((3, 2)))))
    assert (grid.shape, grid.cells.tolist()) == ((2, 3), [5, 4, 3, 2, 1, 0])


@pytest.mark.parametrize(
    ("name", "said"),
    [("npb-lu-256", "A 16 . 16 grid"), ("lulesh-27", "A 3 . 3 . 3 grid"), ("npb-cg-S-16", "No process grid")],
)
def test_real_runs(trace, name, said):
    assert re.search(said, section(page_of(analyze(trace(name), jobs=1)), "maps"))


def test_a_large_map_paints_each_rank_once_in_its_cluster():
    labels = np.random.default_rng(2).integers(3, size=(30, 50))
    pairs = [(low, high, 8) for low, high in stencil(labels.shape)]
    page = page_of(make_result(make_run([ROOT, WORK], np.ones((1500, 2)), pairs=pairs), labels.ravel()))
    (address,) = page.xpath("(//svg[@class='map'])[1]/image/@href")
    picture = base64.b64decode(address.partition(",")[2])
    rows = np.frombuffer(zlib.decompressobj().decompress(picture.partition(b"IDAT")[2]), np.uint8)
    pixels = rows.reshape(30, 51)[:, 1:]  # a row begins with its filter type
    colours = [np.unique(pixels[labels == cluster]).item() for cluster in range(3)]
    assert len({0, *colours}) == 4
