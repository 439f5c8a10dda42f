"""Compiles the probe as a metric plugin of an installed Score-P."""

from __future__ import annotations

from pathlib import Path

from scorep_sigclust.formats.scorep_plugin import CORE, compile_plugin, hook_sources, load_settings

PLUGIN = "sigclust_probe"
# Score-P unloads a plugin at its end, when the probe's thread may still be running.
_FLAGS = ("-pthread", "-Wl,-z,nodelete")


def build(directory: Path, scorep_config: str = "scorep-config", compiler: str | None = None) -> Path:
    """Compile the plugin into `directory`, and return its absolute path."""
    sources = [*sorted(hook_sources(Path(__file__).parent, "probe").glob("*.c")), CORE / "latency/probe.c"]
    return compile_plugin(directory, f"lib{PLUGIN}.so", [*sources, *_FLAGS], scorep_config, compiler)


def settings(library: Path) -> list[str]:
    """Return the shell lines with which a job script loads the plugin."""
    return [
        *load_settings("SCOREP_METRIC_PLUGINS", PLUGIN, library),
        f"export SCOREP_METRIC_{PLUGIN.upper()}=latency",
    ]
