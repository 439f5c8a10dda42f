"""Functions, each over all its call paths. Their numbers are those of `CallTree.region_table`."""

from __future__ import annotations

import numpy as np

from scorep_sigclust.model.arrays import Floats, Ints, Mask
from scorep_sigclust.model.budget import time_budget
from scorep_sigclust.model.changes import Scaled
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.run import Run


def function_numbers(run: Run) -> Ints:
    """Return the function of each call path. A node for a parameter's value belongs to its caller."""
    numbers: Ints = run.tree.region_table[1][run.tree.first_variants]
    return numbers


def function_sums(run: Run, by_path: Floats) -> Floats:
    """Add up values per call path to values per function."""
    sums: Floats = np.bincount(function_numbers(run), by_path, len(run.tree.region_table[0])).astype(float)
    return sums


def function_paths(run: Run, number: int) -> Mask:
    """Return a mask of a function's call paths."""
    paths: Mask = function_numbers(run) == number
    return paths


def hottest_function(run: Run) -> int:
    """Return the function in which all threads and streams together compute longest."""
    return int(function_sums(run, time_budget(run).all_paths * run.tree.useful).argmax())


def halved(run: Run, number: int) -> Scaled:
    """Return the change that halves a function's own computation."""
    return Scaled(function_paths(run, number) & run.tree.useful & run.window.paths, 0.5)


def source_of(run: Run, path: int) -> dict[str, str | int] | None:
    """Return the file and the first line of a path's function. A library's call stands for its caller."""
    tree = run.tree
    while path > 0 and not tree.useful[path] and not _has_source(tree.regions[path]):
        path = int(tree.parents[path])
    region = tree.regions[path]
    return {"file": region.file, "line": region.first_line} if _has_source(region) else None


def _has_source(region: Region) -> bool:
    return bool(region.file) and region.first_line > 0


def path_name(run: Run, path: int) -> str:
    """Name a call path for people. The own time of an artificial root is code that was not instrumented."""
    if path == 0 and run.tree.regions[0].role == "artificial":
        return "uninstrumented code"
    return run.tree.name(path)


def has_no_functions(run: Run) -> bool:
    """Tell whether all computation lies outside recorded functions, as in a build without instrumentation."""
    return run.tree.regions[0].role == "artificial" and not run.tree.useful[1:].any()


def function_name(run: Run, paths: Mask) -> str:
    """Name the function of some call paths, without its callers."""
    path = int(paths.argmax())
    return run.tree.brief_name(path) if path else path_name(run, path)
