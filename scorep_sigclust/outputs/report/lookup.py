"""The field in which a reader looks up a rank, with the data that page.js answers from."""

from __future__ import annotations

import base64
import json
import zlib

import numpy as np

from scorep_sigclust.model.arrays import Floats
from scorep_sigclust.model.result import Result
from scorep_sigclust.outputs.report.elements import Element, tag
from scorep_sigclust.text import printable, seconds, shorten

# Beyond these, the data would take too much of the page.
MOST_TIMED_RANKS = 4096
MOST_NAMED_NODES = 8192


def rank_lookup(result: Result, useful: Floats, mpi: Floats) -> Element:
    """Make the field, which stays hidden without scripts. `useful` and `mpi` have each rank's seconds."""
    run = result.run
    facts: dict[str, object] = {
        "clusters": result.labels.tolist(),
        "states": {"kept": result.kept, **run.incomplete},
    }
    nodes, places = np.unique(run.system.rank_nodes, return_inverse=True)
    if len(nodes) <= MOST_NAMED_NODES:
        facts["nodeNames"] = [printable(shorten(run.system.nodes[node].name, 40)) for node in nodes.tolist()]
        facts["nodes"] = places.tolist()
    if run.rank_count <= MOST_TIMED_RANKS:
        facts["useful"] = list(map(seconds, useful.tolist()))
        facts["mpi"] = list(map(seconds, mpi.tolist()))
    field = tag("input", type="text", inputmode="numeric", size=8, placeholder=f"0-{run.rank_count - 1}")
    element = tag("p", tag("label", "Look up a rank ", field), " ", tag("output"), id="lookup", hidden="")
    packed = zlib.compress(json.dumps(facts, separators=(",", ":")).encode())
    element.set("data-ranks", base64.b64encode(packed).decode())
    return element
