"""Write clusters.json, and find out from it which files belong to a result."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from scorep_sigclust.paths import SUMMARY_NAME


def write_summary(summary: dict[str, Any], directory: Path, name: str = SUMMARY_NAME) -> None:
    """Write JSON with one line per key and per list item, so that a million ranks fit on few lines."""

    def encode(value: Any) -> str:
        return json.dumps(value, allow_nan=False)

    def lay_out(value: Any) -> str:
        if value and isinstance(value, list) and isinstance(value[0], dict | str):
            return "[\n" + ",\n".join(f"    {encode(item)}" for item in value) + "\n  ]"
        return encode(value)

    lines = ",\n".join(f"  {encode(key)}: {lay_out(value)}" for key, value in summary.items())
    (directory / name).write_text(f"{{\n{lines}\n}}\n", "ascii")


def result_manifest(directory: Path) -> set[str] | None:
    """Return the paths that a main job wrote there, or None if the directory is not a result."""
    try:
        summary = json.loads((directory / SUMMARY_NAME).read_bytes())
    except (OSError, ValueError, RecursionError):
        return None
    # Any format will do, and loading the schemas of formats/stored.py would slow every job with --force.
    if not (isinstance(summary, dict) and {"format", "clusters", "files"} <= summary.keys()):
        return None
    listed = summary["files"]
    nested = summary.get("nested_files", [])
    if not (_are_names(listed) and _are_names(nested)):
        return None
    from scorep_sigclust.formats.otf2.output import ANCHOR_NAME, ARCHIVE_ENTRIES, archive_manifest

    files = {SUMMARY_NAME, *listed}
    archive = set()
    if ANCHOR_NAME in files:
        archive = archive_manifest(directory, files)
        files -= ARCHIVE_ENTRIES
    if not nested:
        nested = [f"{name}/*" for name in files]
    return files | archive | set(nested)


def _are_names(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)
