"""Read and write tables.npz: a result's tables, and whatever else `load` cannot find in other files."""

from __future__ import annotations

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.model.arrays import Array, Ints, Numbers, Rows
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.model.result import Result
from scorep_sigclust.model.table import NameTree, Table
from scorep_sigclust.records import dataclass

TABLES_NAME = "tables.npz"
_INDEX = "index.json"
_LARGEST_HEADER = 1 << 22  # it names the columns; numpy's own limit is passed by some hundred


@dataclass(frozen=True, eq=False)
class Stored:
    """The content of tables.npz."""

    tables: dict[str, Table]
    headlines: dict[str, str]
    settings: dict[str, Any]
    metrics: list[Metric]  # of the run; profile.cubex also has those that plugins added
    classes: dict[str, Ints]
    hidden: dict[str, tuple[Ints, Numbers]]
    """The profile's hidden columns: the paths that they use, and their values as [locations, those paths]."""


def write_tables(path: Path, result: Result, settings: dict[str, Any], with_profile: bool) -> None:
    """Write tables.npz. The profile's hidden columns are included only `with_profile`."""
    run = result.run
    trees: dict[tuple[Any, ...], int] = {}  # each distinct tree of call paths is stored once
    tree_numbers: dict[str, int | None] = {}
    for name, table in result.tables.items():
        tree_numbers[name] = None
        if table.tree:
            tree = (tuple(table.tree.parents), tuple(table.tree.names))
            tree_numbers[name] = trees.setdefault(tree, len(trees))
    hidden = _hidden_columns(run.profile) if with_profile else {}
    index = {
        "format": 1,
        "tables": tree_numbers,
        "trees": list(trees),
        "headlines": result.headlines,
        "settings": settings,
        "metrics": list(map(asdict, run.profile.metrics.values())),
        "hidden": {name: paths.tolist() for name, (paths, _) in hidden.items()},
    }
    arrays = {f"table{number}": _records(table.given) for number, table in enumerate(result.tables.values())}
    arrays |= {f"hidden{number}": values for number, (_, values) in enumerate(hidden.values())}
    arrays["classes"] = _records({level: labels.astype(np.uint32) for level, labels in run.classes.items()})
    # Not numpy's savez, whose level of compression takes too long.
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(_INDEX, "w") as member:
            member.write(json.dumps(index, default=str, separators=(",", ":")).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=array.nbytes > 1 << 30) as member:
                np.save(member, array)


def _hidden_columns(profile: Profile) -> dict[str, tuple[Ints, Numbers]]:
    """Return the columns that are no metric, and so are not in profile.cubex, as in `Stored.hidden`."""
    hidden = {}
    parts: dict[str, list[Numbers]] = {}
    for name, used in profile.used_paths.items():
        if name not in profile.metrics:
            hidden[name] = np.flatnonzero(used)
            parts[name] = []
    for slab in profile.slabs():
        for name, paths in hidden.items():
            parts[name].append(slab.values(name)[:, paths])
    return {name: (paths, np.asfortranarray(np.concatenate(parts[name]))) for name, paths in hidden.items()}


def _records(columns: dict[str, Array]) -> Rows:
    """Join columns into one structured array."""
    length = min(map(len, columns.values()), default=0)
    rows = np.empty(length, [(name, column.dtype) for name, column in columns.items()])
    for name, column in columns.items():
        rows[name] = column
    return rows


def read_tables(path: Path) -> Stored:
    """Read tables.npz. Raise InputError if it is missing or damaged."""
    from scorep_sigclust.formats.stored import TablesIndex, decode

    with _as_input_error(path), zipfile.ZipFile(path) as archive:

        def array(name: str) -> Array:
            with archive.open(f"{name}.npy") as member:
                return np.lib.format.read_array(member, max_header_size=_LARGEST_HEADER)

        def columns(name: str) -> dict[str, Array]:
            rows = array(name)
            return {column: np.ascontiguousarray(rows[column]) for column in rows.dtype.names or ()}

        index = decode(archive.read(_INDEX), TablesIndex, path)
        trees = [NameTree(*tree) for tree in index["trees"]]
        tables = {}
        for number, (name, tree_number) in enumerate(index["tables"].items()):
            tree = None if tree_number is None else trees[tree_number]
            tables[name] = Table(columns(f"table{number}"), tree)
        metrics = [Metric(**metric) for metric in index["metrics"]]
        hidden: dict[str, tuple[Ints, Numbers]] = {
            name: (np.array(paths, np.int64), array(f"hidden{number}"))
            for number, (name, paths) in enumerate(index["hidden"].items())
        }
        return Stored(tables, index["headlines"], index["settings"], metrics, columns("classes"), hidden)


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}; copy the whole result") from None
    except (ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: is damaged ({error}); run the main job again") from None
