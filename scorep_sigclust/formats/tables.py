"""tables.npz: the tables of a result, and what else `load` cannot find in the other files."""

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

TABLES_NAME, _INDEX = "tables.npz", "index.json"
_LARGEST_HEADER = 1 << 22  # it names the columns; numpy's own limit is passed by some hundred


@dataclass(frozen=True, eq=False)
class Stored:
    tables: dict[str, Table]
    headlines: dict[str, str]
    settings: dict[str, Any]
    metrics: list[Metric]  # of the run; profile.cubex also has those that plugins added
    classes: dict[str, Ints]
    hidden: dict[str, tuple[Ints, Numbers]]
    """The profile's hidden columns: the paths that they use, and their values as [locations, those paths]."""


def write_tables(path: Path, result: Result, settings: dict[str, Any], with_profile: bool) -> None:
    run = result.run
    trees = {(tuple(t.tree.parents), tuple(t.tree.names)): None for t in result.tables.values() if t.tree}
    hidden = _hidden_columns(run.profile) if with_profile else {}
    index = {
        "format": 1,
        "tables": {
            name: [*trees].index((tuple(t.tree.parents), tuple(t.tree.names))) if t.tree else None
            for name, t in result.tables.items()
        },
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
    paths = {name: np.flatnonzero(used) for name, used in profile.used_paths.items()}
    parts: dict[str, list[Numbers]] = {name: [] for name in paths if name not in profile.metrics}
    for slab in profile.slabs():
        for name, own in parts.items():
            own.append(slab.values(name)[:, paths[name]])
    return {name: (paths[name], np.asfortranarray(np.concatenate(own))) for name, own in parts.items()}


def _records(columns: dict[str, Array]) -> Rows:
    rows = np.empty(min(map(len, columns.values()), default=0), [(n, c.dtype) for n, c in columns.items()])
    for name, column in columns.items():
        rows[name] = column
    return rows


def read_tables(path: Path) -> Stored:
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
        tables = {
            name: Table(columns(f"table{number}"), None if tree is None else trees[tree])
            for number, (name, tree) in enumerate(index["tables"].items())
        }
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
