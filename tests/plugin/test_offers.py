"""Typed products, and the hooks through which anybody reaches the outputs."""

import json
from dataclasses import dataclass, replace

import numpy as np
import pytest
from lxml import html
from pycubexr import CubexParser
from support import EXAMPLE
from support.plugins import crash, plugin
from support.report import section

from scorep_sigclust import InputError, SigclustError, analyze, load
from scorep_sigclust.analyses.efficiency.pop import Efficiency
from scorep_sigclust.cli import main
from scorep_sigclust.model.blocks import Bar, BarChart, Listing, Paragraph, TimeChart, TimeRow
from scorep_sigclust.model.definitions import Metric
from scorep_sigclust.model.metrics import Ratio, StoredMetric
from scorep_sigclust.model.products import Products
from scorep_sigclust.model.result import Cluster, Summary
from scorep_sigclust.model.table import Table
from scorep_sigclust.plugin import Analysis, Annotator, Clusterer, Command, Offer, Registry, Source
from scorep_sigclust.testing import ContractError, check_plugin, ring

HOSTILE = "<script>alert(1)</script>"


@dataclass
class Base:
    value: float


@dataclass
class Doubled:
    value: float


BASE = Analysis("base", "", lambda r, _: Base(r.products[Efficiency].block["parallel"]), Base, (Efficiency,))
DOUBLED = Analysis("doubled", "", lambda r, _: Doubled(2 * r.products[Base].value), Doubled, (Base,))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return ring(tmp_path_factory.mktemp("small") / "run").anchor


def offer(make, **fields):
    return [Offer("theirs", "Theirs", lambda result, context: make(result), **fields)]


def test_the_order_follows_from_the_needs(small):
    result = analyze(small, plugins=[plugin(analyses=[DOUBLED, BASE])])
    assert result.products[Doubled].value == 2 * result.annotations["efficiency"]["parallel"]


def test_what_needs_a_missing_product_is_skipped(small):
    theirs = plugin(analyses=[DOUBLED, BASE], findings=offer(crash, needs=(Doubled,)))
    result = analyze(small, plugins=[theirs], disable=["efficiency"])
    assert Doubled not in result.products and not result.warnings


@pytest.mark.parametrize(
    ("analyses", "cause"),
    [
        ([DOUBLED, replace(BASE, after=(Doubled,))], "need each other: (base, doubled|doubled, base)"),
        ([BASE, replace(BASE, name="twin")], "both make a Base"),
    ],
)
def test_analyses_without_an_order_are_refused(small, analyses, cause):
    with pytest.raises(SigclustError, match=cause):
        analyze(small, plugins=[plugin(analyses=analyses)])


def ranks_metric(result, name="theirs", value=1.0):
    values = np.zeros((result.run.rank_count, len(result.run.tree)))
    values[:, -1] = value * np.arange(len(values))
    return StoredMetric.of_ranks(Metric(name, "#", dtype="float64"), values)


def test_a_stranger_reaches_every_output(small, tmp_path):
    blocks = [
        Paragraph(HOSTILE),
        Listing([HOSTILE], [[0, HOSTILE]]),
        BarChart(HOSTILE, [Bar(HOSTILE, 2, HOSTILE), Bar(0, 1, "one")]),
        TimeChart([TimeRow(HOSTILE, [1, None, 2])], 3.0, 2.0),
    ]
    theirs = plugin(
        findings=offer(lambda _: [{"kind": "theirs", "ranks": [1], "seconds": 1e9, "text": "Look."}]),
        summaries=offer(lambda _: Summary({"Theirs": "a line"}, {"theirs": 1}, {0: {"theirs": 2}})),
        tables=offer(lambda _: Table({"rank": [0, 1]})),
        metrics=offer(lambda result: [ranks_metric(result), Ratio("per_visit", "", "theirs", "visits")]),
        sections=offer(lambda _: blocks),
    )
    result = analyze(small, tmp_path / "out", plugins=[theirs])
    summary = json.loads((result.output / "clusters.json").read_text())
    assert (summary["warnings"], summary["theirs"], summary["clusters"][0]["theirs"]) == ([], 1, 2)
    assert summary["findings"][0]["text"].startswith("Look.") and result.headlines["Theirs"] == "a line"
    assert result.tables["theirs"].to_pandas()["rank"].tolist() == [0, 1]
    page = html.parse(result.output / "report.html").getroot()
    assert section(page, "theirs").count(HOSTILE) == 7 and not page.xpath("//section//script")
    with CubexParser(result.output / "profile.cubex") as cube:
        values = cube.get_metric_values(cube.get_metric_by_name("theirs"))
        assert list(values.cnode_values(cube.all_cnodes()[-1])) == list(range(8))
    assert b"metric::theirs()" in (result.output / "clusters.cubex").read_bytes()


@pytest.mark.parametrize(
    ("hook", "make", "cause"),
    [
        *((hook, crash, "KeyError") for hook in ("findings", "summaries", "tables", "metrics", "sections")),
        ("findings", lambda _: [{"kind": "a"}], "a finding needs"),
        ("summaries", lambda _: Summary(annotations={"error": 1}), "'error' would replace"),
        ("tables", lambda _: {"a": [1]}, "not a Table"),
        ("metrics", lambda result: [ranks_metric(result, "time")], "'time' is taken"),
        ("metrics", lambda result: [ranks_metric(result, value=np.nan)], "a number per location"),
        ("metrics", lambda _: [Ratio("a", "", "absent", "time")], "must be stored metrics"),
        ("sections", lambda _: [Paragraph("half"), "text"], "no block"),
    ],
)
@pytest.mark.slow
def test_a_faulty_offer_costs_only_itself(small, tmp_path, hook, make, cause):
    clean = analyze(small, tmp_path / "clean")
    result = analyze(small, tmp_path / "out", plugins=[plugin(**{hook: offer(make)})])
    (warning,) = result.warnings
    assert "plugin theirs (local 1) failed" in warning and cause in warning
    assert (result.files, result.findings, result.error) == (clean.files, clean.findings, clean.error)
    for name in ("profile.cubex", "clusters.cubex"):
        assert (result.output / name).read_bytes() == (clean.output / name).read_bytes()
    assert 'id="theirs"' not in (result.output / "report.html").read_text()


def test_an_analysis_that_gives_another_type_is_a_warning(small):
    result = analyze(small, plugins=[plugin(analyses=[replace(BASE, compute=lambda *_: 3), DOUBLED])])
    assert ["gave a int, not a Base" in warning for warning in result.warnings] == [True]


def test_a_plugins_key_named_estimate_makes_no_estimate(small, tmp_path, capsys):
    theirs = plugin(Annotator("cost", "", lambda result, _: result.annotations.update(estimate="3 EUR")))
    result = analyze(small, tmp_path / "out", plugins=[theirs])
    assert result.summary()["estimate"] == "3 EUR"
    assert "estimate" not in (result.output / "report.html").read_text().lower()
    assert main(["verify", str(small), str(result.output)]) == 0
    assert "not checked" not in capsys.readouterr().out


def test_a_strangers_trace_source_gets_the_outputs_that_need_no_archive(small, tmp_path):
    def read(path, context):
        return replace(context.registry.sources["otf2"].read(path, context), products=Products())

    theirs = plugin(Source("theirs", "", lambda path, _: path, read, order=1))
    result = analyze(small, tmp_path / "out", plugins=[theirs])
    assert "report.html" in result.files and "traces.otf2" not in result.files
    with pytest.raises(InputError, match="'trace' needs an OTF2 archive"):
        analyze(small, tmp_path / "other", plugins=[theirs], write="trace")


def test_limits_hold_for_anybodys_clusterer():
    alone = Clusterer("alone", "", lambda run, *_: [Cluster([rank], rank) for rank in range(run.rank_count)])
    one = Clusterer("one", "", lambda run, *_: [Cluster(range(run.rank_count), 0, "all")])
    capped = analyze(EXAMPLE, plugins=[plugin(alone)], clusterer="alone", max_clusters=5)
    assert len(capped.clusters) == 5 and "merged 36 clusters into 5" in capped.warnings[0]
    bounded = analyze(EXAMPLE, plugins=[plugin(one)], clusterer="one", tolerance=1)
    assert bounded.error["useful_time"] <= 0.01 and not all(cluster.exact for cluster in bounded.clusters)


def test_a_plugin_adds_a_command(monkeypatch, capsys):
    theirs = plugin(Command("count", "counts its arguments", lambda arguments, registry: len(arguments)))
    monkeypatch.setattr("scorep_sigclust.cli.Registry", lambda disable: Registry(disable, [theirs]))
    assert main(["count", "a", "--b"]) == 2
    with pytest.raises(SystemExit):
        main(["--help"])
    assert "counts its arguments" in capsys.readouterr().out


def test_disabling_a_builtin_leaves_its_commands():
    assert "verify" in Registry(["messages"]).commands


def test_the_contract_check_draws_a_plugins_section():
    with pytest.raises(ContractError, match="section theirs: KeyError"):
        check_plugin(plugin(sections=offer(crash)))


def test_the_ranks_of_a_finding_may_be_a_tuple(tmp_path):
    found = offer(lambda result: [{"kind": "theirs", "ranks": (1, 2), "text": "t", "start": 2.0, "end": 3.0}])
    result = analyze(EXAMPLE, tmp_path / "out", plugins=[plugin(findings=found)], jobs=1)
    assert [one["ranks"] for one in result.findings if one["kind"] == "theirs"] == [[1, 2]]


@pytest.mark.parametrize("value", [0.7, -1, np.nan])
def test_values_that_a_metric_cannot_hold_are_refused(value):
    with pytest.raises(ValueError, match='give it dtype="float64"'):
        StoredMetric.of_ranks(Metric("m", "sec"), np.full((2, 3), value))


def test_a_span_is_refused_where_a_source_has_not_applied_it(small):
    run = analyze(small).run
    source = Source("theirs", "", lambda path, settings: path, lambda path, context: run, order=1)
    with pytest.raises(SigclustError, match="cannot read a span of time"):
        analyze(small, plugins=[plugin(sources=[source])], focus="0:1")


def test_a_slab_of_the_window_is_not_narrowed_twice(tmp_path):
    result = analyze(EXAMPLE, tmp_path / "out", focus="2:3", jobs=1)
    run, expected = result.run, result.tables["ranks"].columns["useful_seconds"].sum()
    assert sum(run.useful_time(slab).sum() for slab in run.window.slabs()) == pytest.approx(expected)
    with pytest.raises(KeyError, match="mpi_latesender was not measured"):
        load(result.output).run.profile.by_rank("mpi_latesender")


@pytest.mark.parametrize("name", [0, None, "", ("a", "b"), "\udcff"])
def test_a_column_without_a_proper_name_costs_only_its_table(small, tmp_path, name):
    offer = Offer("mine", "", lambda result, context: Table({name: [1.0]}))
    result = analyze(small, tmp_path / "out", plugins=[plugin(tables=[offer])])
    (warning,) = result.warnings
    assert "name of a column" in warning and "mine" not in load(result.output).tables


def test_a_table_with_many_columns_can_be_loaded(small, tmp_path):
    columns = {f"cluster {number}": [number] for number in range(1000)}
    offer = Offer("mine", "", lambda result, context: Table(columns))
    result = analyze(small, tmp_path / "out", plugins=[plugin(tables=[offer])])
    assert load(result.output).tables["mine"].columns.keys() == columns.keys()


@pytest.mark.parametrize("feeds", [False, True])
def test_a_trace_source_that_feeds_no_collectors_is_told_what_it_misses(small, feeds):
    def read(path, context):
        return context.registry.sources["otf2"].read(
            path, context if feeds else replace(context, collectors=())
        )

    result = analyze(small, plugins=[plugin(Source("theirs", "", lambda path, _: path, read, order=1))])
    told = [text for text in result.warnings if "context.collectors" in text]
    assert ["waits" in text for text in told] == ([] if feeds else [True])
    assert (result.annotations["waits"] is not None) == feeds


def test_the_analyses_leave_the_run_as_it_was_read():
    seen = []

    def look(result, context):
        seen.append((set(result.run.collected), result.run.detach.__module__))

    result = analyze(EXAMPLE, plugins=[plugin(Annotator("looker", "looks", look))], jobs=1)
    ((collected, detached_by),) = seen
    assert {"waits", "time-log"} <= collected and ".analyses." not in detached_by
    assert not {"waits", "time-log"} & result.run.collected.keys()


def test_a_number_that_is_no_cluster_does_not_silently_drop_its_row(small, tmp_path):
    theirs = plugin(sections=offer(lambda _: [Listing(["rank", "bytes"], [[0, 4096]])]))
    result = analyze(small, tmp_path / "out", plugins=[theirs])
    assert any("4096" in warning for warning in result.warnings)
