"""`substrate`: build the Score-P plugin, or show the classes that it has written."""

from __future__ import annotations

import argparse
from pathlib import Path

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.scorep_plugin import add_build_options
from scorep_sigclust.paths import typed_path, writing
from scorep_sigclust.plugin import Registry
from scorep_sigclust.readers.cube import CLASSES_FILE
from scorep_sigclust.text import format_ranks, table, warn


def main(arguments: list[str], registry: Registry) -> int:
    """Run `substrate build` or `substrate show`."""
    parser = argparse.ArgumentParser(
        prog="scorep-sigclust substrate", description=registry.commands["substrate"].summary
    )
    commands = parser.add_subparsers(required=True, metavar="build|show")

    build = commands.add_parser("build", help="compile the plugin, and print the settings for the job script")
    add_build_options(build, "sigclust-substrate")
    build.set_defaults(command=_build)

    show = commands.add_parser("show", help="print the classes that a run has left")
    show.add_argument("experiment", type=typed_path, metavar="DIR", help="the experiment directory")
    show.add_argument(
        "--signature",
        type=lambda text: text.strip().lower(),
        choices=("sequence", "pattern"),
        help="(as in the main job)",
    )
    show.set_defaults(command=_show)

    given = parser.parse_args(arguments)
    given.command(given)
    return 0


def _build(given: argparse.Namespace) -> None:
    from scorep_sigclust.recording.substrate.build import build, settings

    with writing(given.output):
        library = build(given.output, given.scorep_config, given.cc)
    print("\n".join(settings(library)))


def _show(given: argparse.Namespace) -> None:
    from scorep_sigclust.model.classes import members
    from scorep_sigclust.readers.cube.substrate import load_classes

    path: Path = given.experiment
    found = load_classes(path.parent if path.name == CLASSES_FILE else path)
    if found is None:
        raise InputError(
            f"{path}: holds no {CLASSES_FILE}; run with the settings that `substrate build` prints"
        )
    level = given.signature or found.default_level
    rows = []
    for number, ranks in enumerate(members(found.levels[level])):
        calls = found.calls[ranks[0]]
        rows.append(
            [str(number), str(len(ranks)), str(calls) if calls >= 0 else "?", format_ranks(ranks.tolist())]
        )
    warn(found.warnings)
    noun = "classes" if len(rows) > 1 else "class"
    print(f"{len(found.calls)} ranks: {len(rows)} {noun} by signature {level}\n")
    print("\n".join(table([["class", "size", "MPI calls", "ranks"], *rows])))
