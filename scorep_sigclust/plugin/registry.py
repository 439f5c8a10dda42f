"""Finds plugins and holds what they register."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from importlib.metadata import entry_points
from itertools import chain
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
    """The plugin that a descriptor comes from, and the package that has it."""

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
    """Return the one known name that differs only in case, or in - for _. Otherwise return `name`."""

    def normalised(text: str) -> str:
        return text.strip().casefold().replace("_", "-")

    alike = [other for other in known if normalised(other) == normalised(name)]
    return alike[0] if len(alike) == 1 else name


class Catalogue(Generic[D]):
    """The descriptors of one kind, by name."""

    def __init__(self, kind: str, descriptor_type: type[D], broken: dict[str, str], plural: str = "") -> None:
        self.kind = kind
        self.plural = plural or f"{kind}s"
        self.hook = f"sigclust_{self.plural.replace(' ', '_')}"
        self.descriptor_type = descriptor_type
        self.origins: dict[str, Origin] = {}
        self._descriptors: dict[str, D] = {}
        self._broken = broken

    def add(self, name: str, descriptor: D, origin: Origin) -> None:
        """Register a descriptor. A name that is taken is an error that names both plugins."""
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


Offered = list[tuple[Catalogue[Any], Any]]  # a plugin's descriptors, each with its catalogue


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
        self.disabled = _disabled_names(disable, [origin.plugin for origin, _ in installed])
        for origin, load in installed:
            if origin.plugin not in self.disabled:
                self._load(origin, load)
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
        """Return the settings, with the names of steps as their plugins spell them."""
        catalogues: dict[str, Catalogue[Any]] = {
            "signature": self.signatures,
            "clusterer": self.clusterers,
            "select": self.selectors,
            "write": self.writers,
            "collect": self.collectors,
        }
        spelled = dict(settings)
        for option, catalogue in catalogues.items():
            given = settings[option]
            if isinstance(given, str):
                spelled[option] = _spelled(given, catalogue.origins)
            elif given:
                spelled[option] = names(_spelled(str(name), catalogue.origins) for name in given)
        return spelled

    def _load(self, origin: Origin, load: Callable[[], object]) -> None:
        """Import a plugin and register what it offers. One that fails is noted as broken."""
        try:
            offered = self._ask(load())
        except (Exception, SystemExit) as error:  # a stranger's code may raise anything
            if origin.builtin:  # as when Ctrl-C hits an import; the result would lack a part
                raise
            self.broken[origin.plugin] = f"{type(error).__name__}: {error}"
        else:
            self._add(origin, offered)

    def _ask(self, plugin: object) -> Offered:
        """Call a plugin's hooks, and check what they give.

        Each plugin is alone in the manager, so that a broken one registers nothing at all.
        """
        manager = self._manager
        for earlier, _ in manager.list_name_plugin():
            manager.unregister(name=earlier)
        manager.register(plugin)
        manager.check_pending()
        offered: Offered = []
        for catalogue in self.catalogues:
            answers = getattr(manager.hook, catalogue.hook)()
            seen = set()
            for descriptor in chain.from_iterable(answers):
                if not isinstance(descriptor, catalogue.descriptor_type):
                    raise TypeError(f"{catalogue.hook} gave a {type(descriptor).__name__}")
                check_shape(catalogue.kind, descriptor)
                if descriptor.name in seen:
                    raise ValueError(f"it has two {catalogue.plural} named {descriptor.name!r}")
                seen.add(descriptor.name)
                offered.append((catalogue, descriptor))
        self._check_options(offered)
        return offered

    def _check_options(self, offered: Offered) -> None:
        """Raise ValueError if a step asks for an option that its own plugin does not have."""
        own_options = [descriptor.name for catalogue, descriptor in offered if catalogue is self.options]
        for catalogue, descriptor in offered:
            for name in getattr(descriptor, "options", ()):
                if name not in own_options:
                    step = f"{catalogue.kind} {descriptor.name!r}"
                    raise ValueError(f"the {step} asks for {name!r}, which is no option of its plugin")

    def _add(self, origin: Origin, offered: Offered) -> None:
        self.loaded.append(origin)
        for catalogue, descriptor in offered:
            catalogue.add(descriptor.name, descriptor, origin)


def _disabled_names(given: Iterable[str], known: list[str]) -> set[str]:
    """Return the plugins to leave out. Only the environment may name one that is not installed."""
    disabled = {_spelled(name, known) for name in names(given)}
    unknown = disabled - set(known)
    if unknown:
        raise UsageError(f"unknown plugin {min(unknown)!r}; the choices are: {', '.join(known)}")
    always = names(os.environ.get(DISABLE_VARIABLE, ""))
    return disabled | {_spelled(name, known) for name in always}


def _installed() -> list[tuple[Origin, Any]]:
    """Return each installed plugin's origin, and the function that imports it.

    Built-in plugins come first, and then the order is by name, so that no result depends on sys.path.
    """
    found = []
    about: dict[int, tuple[str, str]] = {}  # each look at a distribution parses its metadata again
    for point in entry_points(group=hookspecs.PROJECT):
        if id(point.dist) not in about:
            metadata = point.dist.metadata if point.dist else {"Name": "unknown", "Version": ""}
            about[id(point.dist)] = (metadata["Name"].replace("_", "-"), metadata["Version"])
        found.append((Origin(point.name, *about[id(point.dist)]), point.load))
    return sorted(found, key=lambda item: (not item[0].builtin, item[0].plugin))
