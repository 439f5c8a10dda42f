"""Finds plugins and holds what they register."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from importlib.metadata import entry_points
from typing import Any, Generic, TypeVar

import pluggy

from scorep_sigclust.errors import SigclustError, UsageError
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.plugin import descriptors, hookspecs
from scorep_sigclust.plugin.commands import BUILTIN_COMMANDS
from scorep_sigclust.plugin.settings import CORE_OPTIONS, names
from scorep_sigclust.plugin.shapes import check_shape
from scorep_sigclust.records import dataclass

DISTRIBUTION = "scorep-sigclust"
DISABLE_VARIABLE = "SCOREP_SIGCLUST_DISABLE"

D = TypeVar("D")


@dataclass(frozen=True)
class Origin:
    plugin: str
    distribution: str
    version: str

    @property
    def builtin(self) -> bool:
        return self.distribution == DISTRIBUTION

    def described(self) -> dict[str, str]:
        return {"name": self.plugin, "distribution": self.distribution, "version": self.version}

    def __str__(self) -> str:
        return f"{self.plugin} ({self.distribution} {self.version})"


def _spelled(name: str, known: Collection[str]) -> str:
    """The one known name that differs only in case, or in - for _. Otherwise `name` itself."""

    def folded(text: str) -> str:
        return text.strip().casefold().replace("_", "-")

    alike = [other for other in known if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else name


class Catalogue(Generic[D]):
    """The descriptors of one kind, by name."""

    def __init__(self, kind: str, descriptor_type: type[D], broken: dict[str, str], plural: str = "") -> None:
        self.kind, self.plural = kind, plural or f"{kind}s"
        self.hook = f"sigclust_{self.plural.replace(' ', '_')}"
        self.descriptor_type = descriptor_type
        self.origins: dict[str, Origin] = {}
        self._descriptors: dict[str, D] = {}
        self._broken = broken

    def add(self, name: str, descriptor: D, origin: Origin) -> None:
        if name in self._descriptors:
            raise SigclustError(
                f"the {self.kind} {name!r} comes from both {self.origins[name]} and {origin}; "
                f"choose one with --disable {origin.plugin} or --disable {self.origins[name].plugin}"
            )
        self._descriptors[name] = descriptor
        self.origins[name] = origin

    def __getitem__(self, name: str) -> D:
        if name not in self._descriptors:
            causes = "".join(f"; plugin {plugin} is broken: {why}" for plugin, why in self._broken.items())
            choices = ", ".join(self._descriptors) or "none"
            raise UsageError(f"unknown {self.kind} {name!r}; the choices are: {choices}{causes}")
        return self._descriptors[name]

    def __contains__(self, name: str) -> bool:
        return name in self._descriptors

    def __iter__(self) -> Iterator[D]:
        return iter(self._descriptors.values())


class Registry:
    """The installed plugins, less those disabled, and any plugin objects given directly."""

    def __init__(self, disable: Iterable[str] = (), plugins: Iterable[object] = ()) -> None:
        self.broken: dict[str, str] = {}
        self.failed_sources: dict[str, str] = {}
        self.loaded: list[Origin] = []
        self.options = Catalogue("option", descriptors.Option, self.broken)
        self.sources = Catalogue("source", descriptors.Source, self.broken)
        self.collectors = Catalogue("collector", descriptors.Collector, self.broken)
        self.signatures = Catalogue("signature", descriptors.Signature, self.broken)
        self.clusterers = Catalogue("clusterer", descriptors.Clusterer, self.broken)
        self.selectors = Catalogue("selector", descriptors.Selector, self.broken)
        self.rates = Catalogue("rate", descriptors.Rate, self.broken)
        self.analyses = Catalogue("analysis", descriptors.Analysis, self.broken, "analyses")
        self.findings = Catalogue("finding", descriptors.Offer, self.broken)
        self.summaries = Catalogue("summary", descriptors.Offer, self.broken, "summaries")
        self.tables = Catalogue("table", descriptors.Offer, self.broken)
        self.metrics = Catalogue("metric", descriptors.Offer, self.broken)
        self.sections = Catalogue("section", descriptors.Offer, self.broken)
        self.commands = Catalogue("command", descriptors.Command, self.broken)
        self.annotators = Catalogue("annotator", descriptors.Annotator, self.broken)
        self.writers = Catalogue("writer", descriptors.Writer, self.broken)
        self.counter_pairs = Catalogue("counter pair", CounterPair, self.broken)
        self.catalogues: list[Catalogue[Any]] = [
            value for value in vars(self).values() if isinstance(value, Catalogue)
        ]
        for option in CORE_OPTIONS:
            self.options.add(option.name, option, Origin("core", DISTRIBUTION, ""))

        self._manager = pluggy.PluginManager(hookspecs.PROJECT)
        self._manager.add_hookspecs(hookspecs)
        installed = _installed()
        known = [origin.plugin for origin, _ in installed]
        disable = [_spelled(name, known) for name in names(disable)]
        always = [_spelled(name, known) for name in names(os.environ.get(DISABLE_VARIABLE, ""))]
        self.disabled = {*disable, *always}
        for name in sorted(set(disable) - set(known)):
            raise UsageError(f"unknown plugin {name!r}; the choices are: {', '.join(known)}")
        for origin, load in installed:
            if origin.plugin not in self.disabled:
                try:
                    offered = self._ask(load())
                except (Exception, SystemExit) as error:  # a stranger's code may raise anything
                    if origin.builtin:  # as when Ctrl-C hits an import; the result would lack a part
                        raise
                    self.broken[origin.plugin] = f"{type(error).__name__}: {error}"
                else:
                    self._add(origin, offered)
            elif origin.builtin:  # leaving a step out of every job does not take its commands away
                for command in BUILTIN_COMMANDS.get(origin.plugin, ()):
                    self.commands.add(command.name, command, origin)
        for plugin in plugins:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            self._add(Origin(name, "local", getattr(plugin, "__version__", "")), self._ask(plugin))

    @property
    def warnings(self) -> list[str]:
        broken = [f"plugin {name} is broken and was left out: {why}" for name, why in self.broken.items()]
        return [*broken, *self.failed_sources.values()]

    def respelled(self, settings: descriptors.Settings) -> dict[str, Any]:
        """The settings, with the names of steps as their plugins spell them."""
        catalogues: dict[str, Catalogue[Any]] = {
            "signature": self.signatures,
            "clusterer": self.clusterers,
            "select": self.selectors,
            "write": self.writers,
            "collect": self.collectors,
        }
        spelled = dict(settings)
        for option, catalogue in catalogues.items():
            if isinstance(given := settings[option], str):
                spelled[option] = _spelled(given, catalogue.origins)
            elif given:
                spelled[option] = names(_spelled(str(name), catalogue.origins) for name in given)
        return spelled

    def _ask(self, plugin: object) -> list[tuple[Catalogue[Any], Any]]:
        """Each plugin is alone in the manager, so that a broken one registers nothing at all."""
        manager = self._manager
        for earlier, _ in manager.list_name_plugin():
            manager.unregister(name=earlier)
        manager.register(plugin)
        manager.check_pending()
        offered: list[tuple[Catalogue[Any], Any]] = []
        for catalogue in self.catalogues:
            for answer in getattr(manager.hook, catalogue.hook)():
                for descriptor in answer:
                    if not isinstance(descriptor, catalogue.descriptor_type):
                        raise TypeError(f"{catalogue.hook} gave a {type(descriptor).__name__}")
                    check_shape(catalogue.kind, descriptor)
                    if any(own is catalogue and other.name == descriptor.name for own, other in offered):
                        raise ValueError(f"it has two {catalogue.plural} named {descriptor.name!r}")
                    offered.append((catalogue, descriptor))
        own_options = [descriptor.name for own, descriptor in offered if own is self.options]
        for catalogue, descriptor in offered:
            for name in getattr(descriptor, "options", ()):
                if name not in own_options:
                    step = f"{catalogue.kind} {descriptor.name!r}"
                    raise ValueError(f"the {step} asks for {name!r}, which is no option of its plugin")
        return offered

    def _add(self, origin: Origin, offered: list[tuple[Catalogue[Any], Any]]) -> None:
        self.loaded.append(origin)
        for catalogue, descriptor in offered:
            catalogue.add(descriptor.name, descriptor, origin)


def _installed() -> list[tuple[Origin, Any]]:
    """Built-in plugins first, then by name, so that no result depends on the order of sys.path."""
    found = []
    about: dict[int, tuple[str, str]] = {}  # each look at a distribution parses its metadata again
    for point in entry_points(group=hookspecs.PROJECT):
        if id(point.dist) not in about:
            metadata = point.dist.metadata if point.dist else {"Name": "unknown", "Version": ""}
            about[id(point.dist)] = (metadata["Name"].replace("_", "-"), metadata["Version"])
        found.append((Origin(point.name, *about[id(point.dist)]), point.load))
    return sorted(found, key=lambda item: (not item[0].builtin, item[0].plugin))
