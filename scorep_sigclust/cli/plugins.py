"""The command `scorep-sigclust plugins`, and the flag `--disable`."""

from __future__ import annotations

import argparse

from scorep_sigclust.plugin import Registry
from scorep_sigclust.plugin.settings import flag, names
from scorep_sigclust.text import table, warn

NAME = "plugins"
SUMMARY = "list the plugins and where they come from"


def plugin_parser() -> argparse.ArgumentParser:
    """Return a parser for `--disable`, which has to be read before the plugins are loaded."""
    parser = argparse.ArgumentParser(prog="scorep-sigclust", add_help=False, allow_abbrev=False)
    parser.add_argument(
        "--disable", action="extend", type=names, default=[], metavar="PLUGINS", help="do not load these"
    )
    return parser


def main(arguments: list[str], registry: Registry) -> int:
    """Print what each plugin offers, and which plugins are disabled."""
    parser = argparse.ArgumentParser(
        f"scorep-sigclust {NAME}", description=SUMMARY, parents=[plugin_parser()]
    )
    parser.parse_args(arguments)
    rows = [["KIND", "NAME", "PLUGIN (ORIGIN)", ""]]
    for catalogue in registry.catalogues:
        for descriptor in catalogue:
            origin = catalogue.origins[descriptor.name]
            if origin in registry.loaded:
                name = flag(descriptor.name) if catalogue is registry.options else descriptor.name
                rows.append([catalogue.kind, name, str(origin), getattr(descriptor, "summary", "")])
    rows += [["disabled", "", name, ""] for name in sorted(registry.disabled)]
    print("\n".join(table(rows)))
    warn(registry.warnings)
    return 0
