"""Read a profile into a Run."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube.reader import DERIVED, CubeReader
from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.products import Products
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.model.run import Run
from scorep_sigclust.model.waiting import StoredWaits
from scorep_sigclust.readers.cube.classes import ProfileSigner
from scorep_sigclust.readers.cube.metrics import choose_metrics
from scorep_sigclust.readers.cube.paths import join_trees
from scorep_sigclust.readers.cube.provenance import check_provenance, damaged_ranks
from scorep_sigclust.readers.cube.scalasca import is_scalascas, wait_sums
from scorep_sigclust.readers.cube.substrate import adopt_substrate_classes
from scorep_sigclust.readers.cube.system import read_system
from scorep_sigclust.readers.cube.values import FileValues
from scorep_sigclust.text import name_ranks


def read_profile(path: Path) -> Run:
    """Read a profile, and the substrate's classes beside it. The file stays open for the run's values."""
    with ExitStack() as on_failure:
        reader = on_failure.enter_context(CubeReader(path))
        run = _assemble(path, reader)
        if path.name == "profile.cubex":  # any other profile beside it may be of another run
            adopt_substrate_classes(run)
        on_failure.pop_all()
    return run


def _assemble(path: Path, reader: CubeReader) -> Run:
    """Build the run. One pass over the values checks them, signs the ranks and finds the duration."""
    notes = check_provenance(reader)
    stored = choose_metrics(reader)
    system, order = read_system(reader)
    paths = join_trees(reader.document)
    tree = paths.tree
    waits = wait_sums(reader)
    values = FileValues(reader, system, order, paths.call_nodes, stored | waits)
    metrics = {metric.name: metric for metric in stored}

    signer = ProfileSigner(paths)
    used = {name: np.zeros(len(tree), bool) for name in metrics}
    counted_once = ~tree.below(tree.task_root)
    duration = 0.0
    for slab in values.slabs():
        for name, metric in metrics.items():
            if metric.dtype == "float64" and not np.isfinite(slab.values(name)).all():
                raise InputError(f"{path}: the metric {name!r} has values that are not numbers")
            used[name] |= slab.values(name).any(axis=0)
        signer.add(slab)
        master_times = slab.values("time")[slab.first_rows][:, counted_once].sum(axis=1)
        duration = max(duration, float(master_times.max()))

    products = Products()
    if waits:
        products.add(StoredWaits(Profile({metric.name: metric for metric in waits}, {}, values.slabs)))
    return Run(
        path,
        "profile",
        system,
        tree,
        Profile(metrics, used, values.slabs),
        signer.classes(),
        loose_classes={"program": signer.programs.labels()},
        size=path.stat().st_size,
        duration=duration,
        damaged=damaged_ranks(reader, system),
        muted=signer.muted,
        warnings=[*notes, *_warnings(reader, tree, values, signer.muted)],
        products=products,
    )


def _warnings(reader: CubeReader, tree: CallTree, values: FileValues, muted: list[int]) -> list[str]:
    """Return what the user must know about the file. All values must have been read once."""
    warnings = list(reader.warnings)
    if is_scalascas(reader):  # what Scalasca derives is not needed, so nothing is lost where it is skipped
        warnings = [text for text in warnings if not text.endswith(DERIVED)]
    count = int(np.count_nonzero(values.negative_time))
    if count:
        worst = int(values.negative_time.argmin())
        plural = "s" if count > 1 else ""
        warnings.append(
            f"the profile gives {count} call path{plural} a negative time, down to "
            f"{values.negative_time[worst]:.3g} s in {tree.regions[worst].name} without its callees; "
            "such times are read as 0"
        )
    if muted:
        warnings.append(f"muted, with recording off throughout: {name_ranks(muted)}")
    if tree.where(lambda region: region.name == "COLLAPSE").any():
        warnings.append(
            "Score-P folded the deepest call paths into COLLAPSE, which hides any MPI calls there; "
            "raise SCOREP_PROFILING_MAX_CALLPATH_DEPTH"
        )
    return warnings
