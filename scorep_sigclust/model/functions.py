"""Functions, each over all its call paths. Their numbers are those of `CallTree.region_table`."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.run import Run


def function_numbers(run: Run) -> Ints:
    """Return the function of each call path. A node for a parameter's value belongs to its caller."""
    numbers: Ints = run.tree.region_table[1][run.tree.first_variants]
    return numbers


def function_sums(run: Run, by_path: Floats) -> Floats:
    sums: Floats = np.bincount(function_numbers(run), by_path, len(run.tree.region_table[0])).astype(float)
    return sums


def function_paths(run: Run, number: int) -> Mask:
    paths: Mask = function_numbers(run) == number
    return paths


def path_name(run: Run, path: int) -> str:
    return run.tree.name(path) if path or run.tree.regions[0].role != "artificial" else "uninstrumented code"


def function_name(run: Run, paths: Mask) -> str:
    """Name the function of some call paths, without its callers."""
    path = int(paths.argmax())
    return run.tree.brief_name(path) if path else path_name(run, path)
