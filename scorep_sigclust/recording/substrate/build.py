"""Compiles the substrate against an installed Score-P."""

from __future__ import annotations

from pathlib import Path

from scorep_sigclust.formats.scorep_plugin import CORE, compile_plugin, hook_sources, load_settings

PLUGIN = "sigclust"
LIBRARY = f"libscorep_substrate_{PLUGIN}.so"


def source_directory() -> Path:
    return hook_sources(Path(__file__).parent, "scorep")


def sources() -> list[Path]:
    shared = ("base/base.c", "base/map.c", "fold/signature.c")
    return [*sorted(source_directory().glob("*.c")), *(CORE / name for name in shared)]


def build(directory: Path, scorep_config: str = "scorep-config", compiler: str | None = None) -> Path:
    """Compile the plugin into `directory`, and return its absolute path."""
    return compile_plugin(directory, LIBRARY, sources(), scorep_config, compiler)


def settings(library: Path) -> list[str]:
    return load_settings("SCOREP_SUBSTRATE_PLUGINS", PLUGIN, library)
