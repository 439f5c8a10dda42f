"""How often `--split auto` divides what it should not, and misses what it should find.

Prints the figures of docs/performance.md. Every case comes from a seed; `--scale` times large runs instead.
"""

import argparse
import math
import resource
import subprocess
import sys
import time
from collections import namedtuple
from functools import partial
from pathlib import Path

import numpy as np

from scorep_sigclust.clustering.behaviour import Behaviour, find_clusters
from scorep_sigclust.clustering.choice import choose_clusters
from scorep_sigclust.clustering.error import measure_errors
from scorep_sigclust.model.profile import BUILTIN_METRICS, Profile, Slab, cut_slabs
from scorep_sigclust.model.run import PARTNER_ROW, Run
from scorep_sigclust.testing.runs import flat_tree, grid_classes, make_run, system_of

SIZES = (4, 8, 16, 36, 256, 10_000)
SECONDS = np.array([5.0, 3.0, 1.5, 0.5])  # per call path
VISITS = 20


def noisy(random, ranks, noise):
    """A number is the deviation of normal noise; a pair bounds uniform noise."""
    if isinstance(noise, tuple):
        return SECONDS * (1 + random.uniform(*noise, (ranks, len(SECONDS))))
    return SECONDS * (1 + noise * random.standard_normal((ranks, len(SECONDS))))


def spread(factors):
    """One call path scaled by `factors(random, ranks)`, under 1% noise."""

    def work(random, ranks):
        seconds = noisy(random, ranks, 0.01)
        seconds[:, 0] *= factors(random, ranks)
        return seconds

    return work


def by_visits(noise, per_rank=0.0):
    """Seconds per visit. `noise(random, shape)` is each visit's delay, as a share of its time."""

    def work(random, ranks):
        delays = noise(random, (ranks, len(SECONDS), VISITS))
        return noisy(random, ranks, per_rank)[:, :, None] / VISITS * (1 + delays)

    return work


def normal(deviation):
    return lambda random, shape: random.normal(0, deviation, shape)


def one_sided(mean):
    return lambda random, shape: random.exponential(mean, shape)


def stalls(random, shape):
    return random.normal(0, 0.01, shape) + (random.random(shape) < 0.02) * random.exponential(0.5, shape)


NOTHING_PLANTED = {
    "1% noise": lambda random, ranks: noisy(random, ranks, 0.01),
    "3% noise": lambda random, ranks: noisy(random, ranks, 0.03),
    "5% noise": lambda random, ranks: noisy(random, ranks, 0.05),
    "noise within ±5%": lambda random, ranks: noisy(random, ranks, (-0.05, 0.05)),
    "10% noise": lambda random, ranks: noisy(random, ranks, 0.10),
    "one-sided noise, exponential, mean 3%": spread(
        lambda random, ranks: 1 + random.exponential(0.03, ranks)
    ),
    "one-sided noise in every path, mean 3%": lambda random, ranks: (
        SECONDS * (1 + random.exponential(0.03, (ranks, len(SECONDS))))
    ),
    "visits with 10% noise": by_visits(normal(0.1)),
    "visits with one-sided noise, mean 10%": by_visits(one_sided(0.1)),
    "visits with rare stalls": by_visits(stalls),
    "visits with 2% noise, and ranks with 2% more": by_visits(normal(0.02), 0.02),
    "even slope from 1x to 2x": spread(lambda random, ranks: np.linspace(1, 2, ranks)),
    "uniform from 1x to 2x": spread(lambda random, ranks: random.uniform(1, 2, ranks)),
    "log-normal, sigma 0.3": spread(lambda random, ranks: random.lognormal(0, 0.3, ranks)),
}
UNTUNED_NOISE = {
    "heavy tails (Student, 3 degrees), 2%": lambda random, ranks: (
        SECONDS * np.exp(0.02 * random.standard_t(3, (ranks, len(SECONDS))))
    ),
    "gamma delays, mean 5%": lambda random, ranks: (
        SECONDS * (1 + random.gamma(2, 0.025, (ranks, len(SECONDS))))
    ),
    "cores of different speed, 4%": lambda random, ranks: (
        noisy(random, ranks, 0.005) * random.normal(1, 0.04, (ranks, 1))
    ),
    "triangular from 1x to 1.5x": spread(lambda random, ranks: random.triangular(1, 1.1, 1.5, ranks)),
    "visits with log-normal noise, sigma 0.3": by_visits(
        lambda random, shape: random.lognormal(0, 0.3, shape) - 1
    ),
}
SHAPES = {
    "one rank": lambda ranks: [1],
    "a quarter": lambda ranks: [ranks // 4],
    "half": lambda ranks: [ranks // 2],
    "two quarters, once and twice": lambda ranks: [ranks // 4] * 2,
}
Effect = namedtuple("Effect", "step noise paths", defaults=[slice(1, 2)])
EFFECTS = {
    "+10%, 1% noise": (0.1, 0.01),
    "+10%, noise within ±3%": (0.1, (-0.03, 0.03)),
    "+10%, 2% noise": (0.1, 0.02),
    "+10%, visits with 2% noise": (0.1, by_visits(normal(0.02))),
    "+10%, visits with 9% noise, 2% in their sum": (0.1, by_visits(normal(0.02 * VISITS**0.5))),
    "+10%, visits with one-sided noise, 2% in their sum": (0.1, by_visits(one_sided(0.02 * VISITS**0.5))),
    "+10% in every path, 2% noise": (0.1, 0.02, slice(None)),
    "+20%, 2% noise": (0.2, 0.02),
    "+30%, 3% noise": (0.3, 0.03),
    "+50%, 5% noise": (0.5, 0.05),
    "3x, 5% noise": (2.0, 0.05),
}


def is_falsely_split(work, random, ranks, grid=False):
    classes = grid_classes(math.isqrt(ranks)) if grid else np.zeros(ranks, np.int64)
    run = make_run(work(random, len(classes)), classes)
    return len(find_clusters(run, classes)) > len(set(classes))


def is_missed(shape, effect, random, ranks):
    """Found means as many clusters as groups, with 98% of each group in its own."""
    counts, (step, noise, paths) = shape(ranks), Effect(*effect)
    groups = random.permutation(np.repeat(np.arange(len(counts) + 1), [ranks - sum(counts), *counts]))
    work = noise(random, ranks) if callable(noise) else noisy(random, ranks, noise)
    work.T[..., paths, :] *= (1 + step) ** groups
    clusters = find_clusters(make_run(work), np.zeros(ranks, np.int64))
    shared = np.array([np.bincount(groups[cluster.ranks], minlength=len(counts) + 1) for cluster in clusters])
    one_each = sorted(shared.argmax(axis=1)) == list(range(len(counts) + 1))
    return not (one_each and (shared.max(axis=0) >= 0.98 * np.bincount(groups)).all())


def print_table(title, cases, seeds, sizes):
    print(f"| {title} | " + " | ".join(f"{size:,}" for size in sizes) + " |")
    print("|---" + "|--:" * len(sizes) + "|")
    for name, trials in cases.items():
        rates = [
            np.mean(
                [
                    trial(np.random.default_rng([size, seed]), size)
                    for trial in trials
                    for seed in range(seeds)
                ]
            )
            for size in sizes
        ]
        print(f"| {name} | " + " | ".join(f"{100 * rate:.0f}%" for rate in rates) + " |", flush=True)
    print()


def study(seeds, sizes):
    false_splits = {name: [partial(is_falsely_split, work)] for name, work in NOTHING_PLANTED.items()}
    false_splits["5% noise, three classes of a square grid"] = [
        partial(is_falsely_split, NOTHING_PLANTED["5% noise"], grid=True)
    ]
    print_table("False splits; ranks:", false_splits, seeds, sizes)
    misses = {
        f"{title}: {name}": [partial(is_missed, shape, effect) for shape in shapes]
        for title, effect in EFFECTS.items()
        for name, shapes in (("one rank", list(SHAPES.values())[:1]), ("groups", list(SHAPES.values())[1:]))
    }
    print_table("Misses; ranks:", misses, seeds, sizes)


def study_untuned(seeds, sizes):
    """Noise that no threshold was tuned on."""
    false_splits = {name: [partial(is_falsely_split, work)] for name, work in UNTUNED_NOISE.items()}
    print_table("False splits; ranks:", false_splits, seeds, sizes)
    misses = {
        f"2x: {name}": [partial(is_missed, shape, (1.0, work)) for shape in list(SHAPES.values())[:2]]
        for name, work in UNTUNED_NOISE.items()
    }
    print_table("Misses; ranks:", misses, seeds, sizes)


SCALE_CASES = {
    "65,536 ranks, 500 paths, 9 classes": (1 << 16, 500, 9, None),
    "the same, with a tolerance out of reach": (1 << 16, 500, 9, 0.1),
    "65,536 ranks, 500 paths, a class per rank": (1 << 16, 500, 1 << 16, None),
    "1,048,576 ranks, 30 paths, 9 classes": (1 << 20, 30, 9, None),
    "1,048,576 ranks, 30 paths, a class per rank": (1 << 20, 30, 1 << 20, None),
    "1,048,576 ranks, 30 paths, a class per rank, work from 1x to 2x": (1 << 20, 30, 1 << 20, None, 1.0),
    "1,048,576 ranks, 30 paths, work from 1x to 2x, tolerance 2%": (1 << 20, 30, 9, 2, 1.0),
    "36 ranks, 16 paths, 3 classes": (36, 16, 3, None),
}


def streamed_run(ranks, paths, classes, slope=0.0):
    """Slabs are windows on one block of noise, so they cost about what a read from the page cache does."""
    system, tree = system_of(ranks), flat_tree(paths - 2)
    cuts = list(cut_slabs(system, range(ranks), paths))
    noise = np.random.default_rng(0).normal(1, 0.02, (len(cuts[0][0]) + len(cuts)) * paths)
    seconds = 1 / np.arange(1, paths + 1)

    def slab(number, span, locations, first_rows):
        def values(metric):
            own = np.arange(span.start, span.stop)
            if not metric.endswith("time"):
                counts = np.full((len(span), paths), VISITS, np.uint64)
                counts[:, -1] = 1 + labels[own]
                return counts
            share = {"time": 1, "min_time": 0.9 / VISITS, "max_time": 1.1 / VISITS}[metric]
            block = noise[number : number + len(span) * paths].reshape(-1, paths) * (share * seconds)
            block[own % 10_000 == 14, 2] *= 3
            block[:, :3] *= 1 + slope * (own[:, None] * 0.6180339887 % 1)
            return block

        return Slab(span, locations, first_rows, values)

    metrics = {
        name: BUILTIN_METRICS[name] for name in ("time", "min_time", "max_time", "visits", "bytes_sent")
    }
    used = {name: tree.mpi if name == "bytes_sent" else np.ones(paths, bool) for name in metrics}
    profile = Profile(metrics, used, lambda: (slab(number, *cut) for number, cut in enumerate(cuts)))
    labels = (
        np.arange(ranks) if classes == ranks else np.arange(ranks) % (4 * classes) % (classes + 7) % classes
    )
    levels = {"paths": np.zeros(ranks, np.int64), "visits": labels, "pattern": labels}
    return Run(Path("generated"), "trace", system, tree, profile, levels, partners=partial(ring, ranks))


def ring(ranks):
    for start in range(0, ranks, 4096):
        rows = np.ones(2 * min(4096, ranks - start), PARTNER_ROW)
        rows["rank"] = start + np.arange(len(rows)) // 2
        rows["partner"] = (rows["rank"] + np.resize([1, ranks - 1], len(rows))) % ranks
        yield rows


def time_case(name):
    ranks, paths, classes, tolerance, *slope = SCALE_CASES[name]
    run = streamed_run(ranks, paths, classes, *slope)
    start = time.process_time()
    _, clusters = choose_clusters(Behaviour(run, tolerance=tolerance))
    labels = np.empty(ranks, np.int64)
    for label, cluster in enumerate(clusters):
        labels[cluster.ranks] = label
    error = measure_errors(run, labels, [cluster.representative for cluster in clusters]).overall[
        "useful_time"
    ]
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"| {name} | {len(clusters)} | {error:.1%} | {seconds:.2g} s | {peak:.0f} MB |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="cases per cell and shape")
    parser.add_argument("--ranks", type=int, nargs="+", default=SIZES, help="the sizes of the runs")
    parser.add_argument("--scale", nargs="?", const="all", choices=["all", *SCALE_CASES], metavar="CASE")
    parser.add_argument("--untuned", action="store_true", help="try noise that nothing was tuned on")
    arguments = parser.parse_args()
    if arguments.scale == "all":
        print("| Run | Clusters | Error | CPU time | Peak memory |\n|---|--:|--:|--:|--:|", flush=True)
        for name in SCALE_CASES:
            subprocess.run([sys.executable, __file__, "--scale", name], check=True)
    elif arguments.scale:
        time_case(arguments.scale)
    elif arguments.untuned:
        study_untuned(arguments.seeds, arguments.ranks)
    else:
        study(arguments.seeds, arguments.ranks)


if __name__ == "__main__":
    main()
