"""The registry, what a broken plugin costs, and the documented API."""

import ast
import dataclasses
import importlib
import json
import os
import pickle
import re
import sys
from importlib.metadata import entry_points
from types import SimpleNamespace

import pytest
from support import EXAMPLE, REPOSITORY, cli
from support.plugins import crash, plugin

from scorep_sigclust import InputError, SigclustError, UsageError, __version__, analyze
from scorep_sigclust.errors import Interrupted
from scorep_sigclust.model.counters import CounterEvent, CounterPair
from scorep_sigclust.model.result import Cluster, Series
from scorep_sigclust.plugin import (
    Annotator,
    Clusterer,
    Collector,
    Option,
    Registry,
    Selector,
    Signature,
    Source,
    Writer,
    hookimpl,
    hookspecs,
)
from scorep_sigclust.plugin.collecting import shielded_collector
from scorep_sigclust.plugin.registry import Origin
from scorep_sigclust.testing import check_plugin, ring

DOCS = (REPOSITORY / "docs/plugin-reference.md").read_text()
HOOKS = sorted(name for name in vars(hookspecs) if name.startswith("sigclust_"))
BUILTINS = {
    point.name: point
    for point in entry_points(group="scorep_sigclust")
    if point.dist.name == "scorep-sigclust"
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return ring(tmp_path_factory.mktemp("small") / "run").anchor


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Enough ranks for two tasks."""
    return ring(tmp_path_factory.mktemp("wide") / "run", 300, steps=1).anchor


@pytest.fixture
def install(tmp_path):
    """install(name, source) gives the environment of a user who has that plugin too."""

    def write(name, source):
        metadata = tmp_path / f"site/{name}_dist-2.5.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}-dist\nVersion: 2.5\n")
        (metadata / "entry_points.txt").write_text(f"[scorep_sigclust]\n{name} = {name}_module\n")
        (tmp_path / f"site/{name}_module.py").write_text(f"from scorep_sigclust.plugin import *\n{source}")
        return dict(os.environ, PYTHONPATH=str(tmp_path / "site"))

    return write


def hook(name, *descriptors):
    return f"@hookimpl\ndef sigclust_{name}(): return [{', '.join(descriptors)}]\n"


PARITY = hook("signatures", "Signature('parity', 'odd and even', lambda run: [r % 2 for r in range(8)])")
COLOUR = hook(
    "options",
    "Option('line_colour', '100% paint', 'red', choices=('red', 'blue'))",
    "Option('loud', 'shout', False)",
) + hook(
    "annotators",
    "Annotator('paint', '', lambda result, context: result.annotations.update("
    "paint=[context.settings['line_colour'], context.settings['loud']]))",
)


def summary(directory):
    return json.loads((directory / "clusters.json").read_text())


def test_every_builtin_loads():
    registry = Registry()
    assert registry.warnings == []
    assert {origin.plugin for origin in registry.loaded if origin.builtin} == set(BUILTINS) != set()


def test_listing_and_result_name_origins(install, small, tmp_path):
    environment = install("odd", PARITY)
    rows = [re.split(r"\s{2,}", line) for line in cli("plugins", env=environment).stdout.splitlines()]
    assert ["signature", "parity", "odd (odd-dist 2.5)", "odd and even"] in rows
    assert ["signature", "pattern", f"signatures (scorep-sigclust {__version__})"] in [
        row[:3] for row in rows
    ]
    assert cli(small, "-o", tmp_path / "out", "--signature", "parity", env=environment).returncode == 0
    result = summary(tmp_path / "out")
    assert [cluster["ranks"] for cluster in result["clusters"]] == [[0, 2, 4, 6], [1, 3, 5, 7]]
    assert result["plugins"][-1] == {"name": "odd", "distribution": "odd-dist", "version": "2.5"}
    assert {"name": "otf2", "distribution": "scorep-sigclust", "version": __version__} in result["plugins"]


def test_options_become_flags(install, small, tmp_path):
    environment = install("paint", COLOUR)
    assert re.search(r"--line-colour red\|blue\s+100% paint \(red\)", cli("--help", env=environment).stdout)
    cli(small, "-o", tmp_path / "plain", env=environment)
    cli(small, "-o", tmp_path / "given", "--line-colour", " Blue", "--loud", env=environment)
    assert [summary(tmp_path / name)["paint"] for name in ("plain", "given")] == [
        ["red", False],
        ["blue", True],
    ]
    refused = cli(small, "-o", tmp_path / "out", "--line-colour", "green", env=environment)
    assert refused.returncode == 2
    assert "--line-colour: unknown value 'green'; the choices are: red, blue" in refused.stderr


def test_a_disabled_plugin_is_not_even_imported(install, small, tmp_path):
    environment = install("noisy", "print('imported')\n" + COLOUR)
    by_flag = cli(small, "-o", tmp_path / "out", "--disable", "noisy,report", env=environment)
    assert (by_flag.returncode, "imported" in by_flag.stdout) == (0, False)
    result = summary(tmp_path / "out")
    assert not {"noisy", "report"} & {plugin["name"] for plugin in result["plugins"]}
    assert "paint" not in result
    assert "report.html" not in result["files"]
    listed = cli("plugins", env=environment | {"SCOREP_SIGCLUST_DISABLE": "noisy"}).stdout
    assert (listed.splitlines()[-1].split(), "imported" in listed) == (["disabled", "noisy"], False)


def test_a_duplicate_names_both_and_can_be_settled(install, small, tmp_path):
    install("one", PARITY)
    environment = install("two", PARITY)
    refused = cli(small, "-o", tmp_path / "out", env=environment)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "'parity' comes from both one (one-dist 2.5) and two (two-dist 2.5)" in refused.stderr
    assert cli(small, "-o", tmp_path / "out", "--disable", "two", env=environment).returncode == 0


@pytest.mark.parametrize(
    ("option", "choice"),
    [
        ("signature", "pattern"),
        ("clusterer", "behaviour"),
        ("select", "medoid"),
        ("write", "json"),
        ("collect", "time-log"),
        ("disable", "otf2"),
        ("nonsense", "max_clusters"),
    ],
)
def test_unknown_names_list_the_choices(small, option, choice):
    with pytest.raises(UsageError, match=rf"unknown \w+ 'nonsense'; the choices are: .*{choice}"):
        analyze(small, **{option: "nonsense"})


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_module", "No module named 'absent_module'"),
        ("raise SystemExit(3)", "SystemExit: 3"),
        ("def (", "SyntaxError"),
        (hook("writters"), "unknown hook 'sigclust_writters'"),
        ("@hookimpl\ndef sigclust_writers(surprise): pass", "surprise"),
        (hook("writers", "1 / 0"), "ZeroDivisionError"),
        (hook("writers", "'text'"), "sigclust_writers gave a str"),
        (hook("writers", *["Writer('twice', '', print)"] * 2), "two writers named 'twice'"),
        (
            hook("writers", "Writer('w', '', print, order='last')"),
            "`order` of the writer 'w' must be an integer",
        ),
        (hook("writers", "Writer('w', '', print, collectors='abc')"), "must be a tuple of names"),
        (hook("options", "Option('output', '')"), "'output' is reserved"),
        (hook("options", "Option('jobs', '')"), "'jobs' is reserved"),
        (hook("options", "Option('max-clusters', '')"), "must be of lower-case letters"),
        (hook("options", "Option('x', None)"), "must be text"),
    ],
)
def test_a_plugin_that_cannot_load_is_a_warning_unless_selected(install, small, monkeypatch, source, cause):
    monkeypatch.syspath_prepend(install("faulty", PARITY + source)["PYTHONPATH"])
    try:
        result = analyze(small)
        with pytest.raises(UsageError, match=f"unknown signature 'parity'.*(?s:faulty is broken: .*{cause})"):
            analyze(small, signature="parity")
    finally:
        sys.modules.pop("faulty_module", None)
    assert [cause in line for line in result.warnings if line.startswith("plugin faulty is broken")] == [True]
    assert "faulty" not in [plugin["name"] for plugin in result.plugins]


def test_the_flag_of_a_broken_plugin_says_why_it_is_unknown(install, small, tmp_path):
    environment = install("faulty", COLOUR + "import absent_module")
    for arguments, status in ([small, "-o", tmp_path / "out"], 0), ([small, "--loud"], 2), (["plugins"], 0):
        done = cli(*arguments, env=environment, cwd=tmp_path)
        assert done.returncode == status
        assert "warning: plugin faulty is broken and was left out: ModuleNotFoundError" in done.stderr


def raising(error):
    def step(*arguments):
        raise error

    return step


def contents(directory):
    files = {str(p.relative_to(directory)): p.read_bytes() for p in directory.rglob("*") if p.is_file()}
    del files["report.html"]  # it shows the warnings
    return files | {"clusters.json": summary(directory) | {"warnings": [], "plugins": []}}


@pytest.fixture(scope="module")
def undisturbed(small, tmp_path_factory):
    return contents(analyze(small, tmp_path_factory.mktemp("undisturbed") / "out").output)


def litter(result, directory, context):
    (directory / "half.txt").write_text("half")
    (directory / "folder").mkdir()
    (directory / "link").symlink_to(context.scratch)
    result.annotations["error"]["visits"] = 9
    result.clusters[0].annotations["half"] = result.headlines["Half"] = "half"
    result.findings.append({"kind": "half", "ranks": [], "text": ""})
    crash()


def annotator(action):
    return Annotator("bad", "", lambda result, context: action(result))


def claim(path, settings):
    return path


@pytest.mark.parametrize(
    ("descriptor", "cause"),
    [
        (Source("bad", "", crash, print, order=1), "source bad: KeyError: 'boom'"),
        (Source("bad", "", claim, crash, order=1), "source bad: KeyError: 'boom'"),
        (Source("bad", "", claim, lambda path, context: None, order=1), "not a Run"),
        (Annotator("bad", "", crash), "annotator bad: KeyError: 'boom'"),
        (Annotator("bad", "", raising(SystemExit(0))), "SystemExit"),
        (Annotator("bad", "", raising(InputError("too few ranks"))), "annotator bad: too few ranks"),
        (Annotator("bad", "", print, collectors=("absent",)), "unknown collector 'absent'"),
        (annotator(lambda result: result.annotations.update(x=float("nan"))), "Out of range"),
        (annotator(lambda result: result.annotations.update(kept=[])), "'kept' would replace"),
        (annotator(lambda result: result.clusters[0].annotations.update(x={1})), "not JSON serializable"),
        (annotator(lambda result: result.findings.append({"text": ""})), "a finding needs"),
        (annotator(lambda result: result.headlines.update(Count=1)), "must be text"),
        (Writer("bad", "", litter), "writer bad: KeyError: 'boom'"),
    ],
)
def test_a_failure_that_nobody_selected_leaves_only_a_warning(
    small, undisturbed, tmp_path, descriptor, cause
):
    result = analyze(small, tmp_path / "out", plugins=[plugin(descriptor)])
    (warning,) = summary(tmp_path / "out")["warnings"]
    assert warning.startswith("plugin theirs (local 1) failed in its ")
    assert cause in warning
    assert "Half" not in result.headlines
    assert contents(tmp_path / "out") == undisturbed


@pytest.mark.parametrize(
    ("descriptor", "selection", "cause"),
    [
        (Signature("bad", "", crash), "signature", "signature bad: KeyError"),
        (Signature("bad", "", lambda run: map(crash, "a")), "signature", "signature bad: KeyError"),
        (Clusterer("bad", "", crash), "clusterer", "clusterer bad: KeyError"),
        (Clusterer("bad", "", lambda *_: []), "clusterer", "no cluster"),
        (Clusterer("bad", "", lambda *_: [Cluster([], 0)]), "clusterer", "an empty one"),
        (Selector("bad", "", crash), "select", "selector bad: KeyError"),
        (Writer("bad", "", crash, default=False), "write", "writer bad: KeyError"),
        (Collector("bad", "", crash, print, max), "collect", "collector bad: KeyError"),
        (Option("bad", "", convert=crash), "bad", "option --bad: KeyError"),
    ],
)
def test_a_selected_failure_is_one_line_and_no_result(small, tmp_path, descriptor, selection, cause):
    assert analyze(small, tmp_path / "unselected", plugins=[plugin(descriptor)]).warnings == []
    with pytest.raises(SigclustError, match=rf"^plugin theirs \(local 1\) failed in its .*{cause}"):
        analyze(small, tmp_path / "out", plugins=[plugin(descriptor)], **{selection: "bad"})
    assert not (tmp_path / "out").exists()


def test_a_clusterer_may_give_plain_lists(small):
    halves = Clusterer("halves", "", lambda *_: [Cluster([7, 5, 6, 4], 5), Cluster(range(4), 3)])
    result = analyze(small, plugins=[plugin(halves)], clusterer="halves")
    assert [cluster["ranks"] for cluster in result.summary()["clusters"]] == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_an_interruption_or_a_source_that_refuses_ends_the_job(small):
    with pytest.raises(Interrupted):
        analyze(small, plugins=[plugin(Annotator("slow", "", raising(Interrupted("SIGTERM"))))])
    with pytest.raises(InputError, match=r"^damaged$"):
        analyze(small, plugins=[plugin(Source("own", "", claim, raising(InputError("damaged")), order=1))])


def test_the_only_source_of_an_input_reports_its_crash(tmp_path):
    with pytest.raises(InputError, match="failed in its source own: KeyError"):
        analyze(tmp_path, plugins=[plugin(Source("own", "", claim, crash))])


def note_rank(state, batch):
    state.add(batch.rank)


def crash_late(state, batch):
    if batch.rank >= 290:
        raise KeyError(batch.rank)


def keep_lambda(state, batch):
    state.add(lambda: None)


def counting(collector):
    """A plugin whose default writer needs the collector."""

    def write(result, directory, context):
        (directory / "count").write_text(str(len(result.run.collected["ranks"])))

    return plugin(collector, Writer("count", "", write, collectors=("ranks",)))


RANKS = Collector("ranks", "", set, note_rank, set.union)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"start": crash}, "KeyError: 'boom'"),
        ({"add": crash_late}, "KeyError: 290"),
        ({"merge": crash}, "KeyError: 'boom'"),
        ({"add": keep_lambda}, "pickle|local object"),
    ],
)
@pytest.mark.slow
def test_a_failed_collector_costs_only_the_steps_that_need_it(wide, tmp_path, change, cause, jobs):
    theirs = counting(dataclasses.replace(RANKS, **change))
    with pytest.raises(SigclustError, match=cause):
        analyze(wide, tmp_path / "selected", plugins=[theirs], jobs=jobs, write="count")
    result = analyze(wide, tmp_path / "out", plugins=[theirs], jobs=jobs)
    (warning,) = result.warnings
    assert re.match(rf"plugin theirs \(local 1\) failed in its collector ranks: .*({cause})", warning)
    assert ("count" in result.files, "profile.cubex" in result.files, result.run.collected) == (
        False,
        True,
        {},
    )


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_sound_collector_reaches_its_step(wide, tmp_path, jobs):
    analyze(wide, tmp_path / "out", plugins=[counting(RANKS)], jobs=jobs)
    assert (tmp_path / "out/count").read_text() == "300"


def test_a_collector_that_cannot_travel_to_other_nodes_fails_there():
    collector = shielded_collector(
        dataclasses.replace(RANKS, start=lambda: set()), Origin("theirs", "local", "1")
    )
    assert collector.start().value == set()
    assert "failed in its collector ranks" in pickle.loads(pickle.dumps(collector)).start().failure


def test_builtins_work_as_anyone_elses_plugins(tmp_path, monkeypatch):
    analyze(EXAMPLE, tmp_path / "usual")
    monkeypatch.setattr("scorep_sigclust.plugin.registry.entry_points", lambda group: [])
    modules = [BUILTINS[name].load() for name in sorted(BUILTINS)]
    result = analyze(EXAMPLE, tmp_path / "local", plugins=modules)
    assert {plugin["distribution"] for plugin in result.plugins} == {"local"}
    assert result.warnings == summary(tmp_path / "usual")["warnings"]
    assert contents(tmp_path / "local") == contents(tmp_path / "usual")


PUBLIC = re.findall(r"`(scorep_sigclust[\w.]*?)(?:\.\*)?`", DOCS.partition("## Public API")[2])


def imports(module):
    base = REPOSITORY.joinpath(*module.split("."))
    path = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
    for node in ast.walk(ast.parse(path.read_text())) if path.exists() else ():
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            for alias in node.names:
                if REPOSITORY.joinpath(*node.module.split("."), f"{alias.name}.py").exists():
                    yield f"{node.module}.{alias.name}"


def test_the_example_uses_only_the_public_api():
    own = [
        name for name in imports("hooks.example-plugin.sigclust_message_sizes") if name.startswith("scorep")
    ]
    assert own
    assert all(name in PUBLIC or name.rpartition(".")[0] == "scorep_sigclust.model" for name in own)


def test_public_modules_exist():
    assert len([importlib.import_module(name) for name in PUBLIC]) == 8


@pytest.mark.parametrize("name", HOOKS)
def test_every_hook_has_a_doc_entry_with_its_fields(name):
    (catalogue,) = [catalogue for catalogue in Registry().catalogues if catalogue.hook == name]
    entry = re.search(rf"`{catalogue.descriptor_type.__name__}\((name, .*?)\)`", DOCS)
    assert entry, f"the reference has no entry for {name}"
    fields = ", ".join(field.name for field in dataclasses.fields(catalogue.descriptor_type))
    assert fields == entry[1] or (entry[1].endswith("...") and fields.startswith(entry[1][:-3]))


def test_no_doc_entry_lacks_a_hook():
    assert sorted(re.findall(r"^### `(sigclust_\w+)`", DOCS, re.M)) == HOOKS


def start_with_limit(limit):
    return {"limit": limit, "ranks": set()}


def add_below_limit(state, batch):
    state["ranks"].update([batch.rank] * (batch.rank < state["limit"]))


def merge_ranks(left, right):
    return {**left, "ranks": left["ranks"] | right["ranks"]}


class Configurable:
    def __init__(self, asked="limit"):
        self.asked = asked

    @hookimpl
    def sigclust_options(self):
        yield Option("limit", "", 2, int)

    @hookimpl
    def sigclust_collectors(self):
        yield Collector("low", "", start_with_limit, add_below_limit, merge_ranks, (self.asked,))

    @hookimpl
    def sigclust_signatures(self):
        def sign(run, limit):
            return [rank < limit for rank in range(run.rank_count)]

        yield Signature("low", "", sign, ("low",), ("limit",))


def test_collectors_and_signatures_get_their_options(wide):
    result = analyze(wide, plugins=[Configurable()], signature="low", limit="290", split="none", jobs=2)
    assert result.run.collected["low"]["ranks"] == set(range(290))
    assert [len(cluster.ranks) for cluster in result.clusters] == [290, 10]
    check_plugin(Configurable(), limit=3)


def test_a_step_cannot_ask_for_an_option_that_its_plugin_lacks():
    with pytest.raises(ValueError, match="collector 'low' asks for 'limt'"):
        Registry(plugins=[Configurable("limt")])


@pytest.mark.parametrize(
    ("annotate", "cause"),
    [
        (lambda result: result.annotations.update(latency={"mine": 1}), "'latency' would replace"),
        (lambda result: result.annotations["error"].update(time=9), "'error' would replace"),
        (lambda result: result.clusters[0].annotations.update(error=3), "'error' would replace"),
        (lambda result: result.findings.append({"kind": "a", "ranks": [999], "text": "b"}), "run's ranks"),
        (lambda result: result.series.append(3), "AttributeError"),
        (
            lambda result: result.series.append(Series("a", "b", "c", {0: ([0, 1], [5])})),
            "one value for each",
        ),
    ],
)
def test_an_annotator_cannot_spoil_the_builtin_outputs(small, tmp_path, annotate, cause):
    steps = [Annotator("mine", "", lambda result, context: annotate(result))]
    plugin = SimpleNamespace(sigclust_annotators=hookimpl(lambda: steps))
    clean, result = analyze(small, jobs=1), analyze(small, tmp_path / "out", plugins=[plugin], jobs=1)
    assert any(cause in warning for warning in result.warnings)
    assert (result.error, result.findings, result.series) == (clean.error, clean.findings, [])


@pytest.mark.parametrize(
    "slip",
    [{"occupancy": ("A",)}, {"requests": CounterEvent("B")}, {"cpus": "zen3"}, {"ticks": "cycles"}],
)
def test_a_malformed_counter_pair_is_refused_where_it_is_made(slip):
    sides = {"occupancy": (CounterEvent("A"),), "requests": (CounterEvent("B"),)}
    with pytest.raises(TypeError, match=f"`{next(iter(slip))}` of a CounterPair"):
        CounterPair("mine", "hbm", **sides | slip)


def test_a_switch_that_is_on_by_default_can_be_turned_off(install, small, tmp_path):
    source = """
@hookimpl
def sigclust_options():
    yield Option("greet", "", True)

@hookimpl
def sigclust_annotators():
    yield Annotator("greet", "", lambda result, context: print("greet is", context.settings["greet"]))
"""
    environment = install("greeter", f"from scorep_sigclust.plugin import *{source}")
    assert "greet is False" in cli(small, "-o", tmp_path / "out", "--no-greet", env=environment).stdout
