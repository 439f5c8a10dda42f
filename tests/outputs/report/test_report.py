import re

import numpy as np
import pytest
from support import EXAMPLE, cli
from support.report import ROOT, SEND, WORK, make_result, make_run, page_of, rendered, section, text_of

from scorep_sigclust import analyze
from scorep_sigclust.analyses.efficiency.pop import Efficiency, pop_efficiency
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.model.profile import Profile, Slab
from scorep_sigclust.model.run import Estimate
from scorep_sigclust.outputs.report.cluster_table import rank_times
from scorep_sigclust.outputs.report.elements import tag
from scorep_sigclust.outputs.report.prose import Names
from scorep_sigclust.text import moment, parse_ranks, percent, seconds


@pytest.fixture(scope="module")
def heat():
    return analyze(EXAMPLE, jobs=1)


def rows_of(page, name):
    return [[text_of(cell) for cell in row] for row in page.get_element_by_id(name).iter("tr")]


def test_findings_come_first_and_every_cluster_has_its_reason(heat):
    page = page_of(heat)
    assert [element.get("id") for element in page.iter("section")][:2] == ["verdict", "findings"]
    items = page.xpath("//*[@id='findings']//li")
    assert len(items) == len(heat.findings) > 0
    for item, finding in zip(items, heat.findings, strict=True):
        assert finding["text"] in item.text_content()
        assert [page.get_element_by_id(link[1:]) for link in item.xpath(".//a/@href")]
    assert [row[2] for row in rows_of(page, "clusters")[1:]] == [cluster.reason for cluster in heat.clusters]


def test_the_verdict_has_the_figures_of_the_summary(heat):
    summary, verdict = heat.summary(), section(page_of(heat), "verdict")
    times = [own for own in summary["breakdown"].values() if own > 1e-3]
    saving = sum(finding["seconds"] for finding in summary["findings"])
    assert [
        own for own in (*times, sum(summary["breakdown"].values()), saving) if seconds(own) not in verdict
    ] == []


def test_hot_spots_and_findings_give_file_and_line(heat):
    page, first = page_of(heat), heat.summary()["hot_spots"][0]
    assert rows_of(page, "hot-spots")[1][:3] == ["stencil", "heat.c:12", seconds(first["seconds"])]
    assert "heat.c:13" in section(page, "findings")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("There are 24 in advance, typically 1 s", ["advance"]),
        ("More in step/MPI_Send and advance/.../step.", ["step/MPI_Send", "advance/.../step"]),
        ("From step to step, ranks advance.", []),
    ],
)
def test_function_names_are_set_apart(text, names):
    sentence = tag("p", Names(["advance", "step", "MPI_Send"]).set_apart(text))
    assert ([code.text for code in sentence], "".join(sentence.itertext())) == (names, text)


@pytest.mark.parametrize(("name", "function"), [("comd-2-unfiltered", "eamForce"), ("locks-2x4", "push")])
def test_a_function_has_the_share_of_its_call_paths(trace, name, function):
    page = page_of(analyze(trace(name), jobs=1))
    (row,) = [row for row in rows_of(page, "hot-spots") if row[0] == function]
    panels = [text_of(panel) for panel in page.xpath(f"//*[@id='time']//*[h4='{function}']")]
    shares = [float(re.search("([0-9.]+)% of all time", panel)[1]) for panel in panels]
    assert sum(shares) == pytest.approx(float(row[3].rstrip("%")), abs=0.6)


def test_the_clusters_times_add_up_to_the_breakdown(trace):
    result = analyze(trace("meetings-8"), jobs=1)
    parts = result.summary()["breakdown"]
    mpi = parts["waiting"] + parts["transfer"] + parts["mpi"]
    expected = [sum(parts.values()), parts["computation"], mpi, parts["io"]]
    assert [own.mean() for own in rank_times(result)] == pytest.approx(expected)


def test_a_cut_list_of_ranks_opens_whole():
    page = page_of(make_result(make_run([ROOT, WORK], np.ones((3000, 2))), np.arange(3000) % 2))
    (listed,) = page.xpath("//tr[@id='cluster-1']//details/p/text()")
    assert parse_ranks(listed) == list(range(1, 3000, 2))


def test_small_maps_name_the_cluster_of_every_rank_in_text(heat):
    maps = page_of(heat).xpath("//svg[@class='map']")
    assert len(maps) == 2
    for drawing in maps:
        cells = [[int(text.text) for text in cell.iter("text")] for cell in drawing.iter("g")]
        assert cells == [[label, rank] for rank, label in enumerate(heat.labels)]
    heights = [cell.get("transform").split()[1] for cell in maps[1].iter("g")]
    assert (
        len({(heat.run.system.host_of(rank), y) for rank, y in enumerate(heights)}) == len(set(heights)) == 4
    )


def test_latency_is_shown_per_path_and_over_time(heat):
    page = page_of(heat)
    assert "225 cycles" in section(page, "latency") and "400 cycles" in section(page, "latency")
    charts = page.xpath("//div[@class='timeline']//svg")
    assert page.xpath("//div[@class='timeline']/span/text()") == ["node01", "node02", "node03", "node04"]
    assert [len(chart.findall("rect")) for chart in charts] == [0, 0, 1, 0]


def test_time_and_traffic_have_the_values_of_the_run():
    time = [[0, 1, 0], [0, 2, 0], [0, 6, 0], [0, 8, 1]]
    run = make_run(
        [ROOT, WORK, SEND], time, pairs=[(0, 1, 300), (1, 3, 200), (2, 3, 400), (3, 0, 100), (3, -1, 9)]
    )
    page = page_of(make_result(run, [0, 0, 0, 1]))
    assert text_of(page.find_class("bars")[0]) == "0 3.00 s 1.00\N{EN DASH}6.00 1 8.00 s"
    assert rows_of(page, "traffic")[1:] == [["0", "300 B", "600 B", "300 B"], ["1", "100 B", "", "100 B"]]
    assert "70% of it" in section(page, "traffic") and "another 1 message" in section(page, "traffic")


@pytest.mark.parametrize(("ranks", "marks"), [(8, ["1!", "2m"]), (2000, ["damaged", "muted"])])
def test_damaged_and_muted_ranks_are_marked(ranks, marks):
    run = make_run([ROOT, WORK], np.ones((ranks, 2)), damaged={1: "its file ends early"}, muted=[2, 3])
    page = page_of(make_result(run, [0, 1, 2, 2] + [0] * (ranks - 4)))
    assert [mark.text for mark in page.iter("mark")] == ["1 damaged", "2 muted"]
    assert set(marks) <= {label.text for label in page.get_element_by_id("maps").iter("text", "b")}
    assert "Rank 1 is damaged: its file ends early" in section(page, "warnings")


def test_an_estimate_says_so():
    result = make_result(make_run([ROOT, WORK], np.ones((2, 2))), [0, 0])
    result.products.add(Efficiency(pop_efficiency(result.run)))
    assert "estimate" not in text_of(page_of(result).body).lower()
    result.run.estimate = Estimate("One rank stands for two.", [1], None)
    result.products[Efficiency].block["estimated"] = True
    page = page_of(result)
    assert "Estimate. One rank stands for two." in section(page, "doubts")
    assert rows_of(page, "efficiency")[1][0] == "In the window (estimate)"
    assert "1 estimated" in section(page, "clusters") and "0e" in section(page, "maps")


def test_clusters_beyond_the_page_are_pooled_and_counted():
    page = page_of(make_result(make_run([ROOT, WORK], np.ones((100, 2))), np.arange(100)))
    assert rows_of(page, "clusters")[-1][:3] == [
        "+",
        "36 ranks 36%",
        "36 smaller clusters, listed in clusters.json",
    ]


@pytest.mark.slow
def test_the_page_stays_under_1_mb_in_the_worst_case():
    """This run has no events. The charts that need them take up to 350 kB, for any number of ranks."""
    ranks, paths, random = 65_536, 200, np.random.default_rng(3)
    regions = [ROOT, *(Region(f"f{n}" + "x" * 2000) for n in range(1, paths))]
    pairs = [(rank, int(peer), 8) for rank, peer in enumerate(random.permutation(ranks))]
    run = make_run(regions, np.ones((ranks, 1)), per_node=1, node_name="<" * 200, pairs=pairs)
    run.muted = list(range(0, ranks, 2))
    block, starts = random.random((1024, paths)), range(0, ranks, 1024)
    slabs = [Slab(range(n, n + 1024), range(n, n + 1024), np.arange(1024), lambda _: block) for n in starts]
    run.profile = Profile(run.profile.metrics, {"time": np.ones(paths, bool)}, lambda: iter(slabs))
    result = make_result(run, random.integers(64, size=ranks), reason="r" * 200)
    result.warnings = ["w" * 300] * 1000
    result.findings = [{"kind": "extra-work", "ranks": run.muted, "text": "t" * 500}] * 1000
    assert len(rendered(result).encode()) < 650_000


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("casita-scorep-ompt-host-nested", "The run has one rank"),
        ("casita-cuda-simple", "128 MB into the GPUs"),
        ("lulesh-8x2", "multiplicative model"),
        ("heat-muted-16", "Not known: ranks 2-4,6-15 recorded nothing"),
    ],
)
def test_real_runs(trace, name, said):
    assert said in text_of(page_of(analyze(trace(name), jobs=1)).body)


def test_a_profile_gets_a_page_that_says_what_it_lacks():
    page = page_of(analyze(EXAMPLE / "profile.cubex"))
    assert "A profile does not record who sends" in section(page, "traffic")
    assert "wrapped in order" in section(page, "maps") and "node03" in section(page, "latency")


def test_the_command_writes_the_same_page_with_any_number_of_workers(tmp_path):
    for jobs in "12":
        assert cli(EXAMPLE, "-o", tmp_path / jobs, "--write", "report", "--jobs", jobs).returncode == 0
    assert (tmp_path / "1/report.html").read_bytes() == (tmp_path / "2/report.html").read_bytes()


def test_rounding_never_claims_nothing_or_everything():
    assert [percent(x) for x in (0, 1e-7, 0.0014, 0.028, 0.51, 0.999, 1)] == [
        "0%", "<0.01%", "0.14%", "2.8%", "51%", ">99%", "100%",
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("options", "by_signature"), [({"tolerance": 0}, False), ({"signature": "exact"}, True)]
)
def test_the_signature_is_blamed_for_lone_ranks_only_if_it_parts_them(trace, options, by_signature):
    result = analyze(trace("npb-cg-S-16"), jobs=1, **options)
    assert len(result.clusters) == 16
    assert ("at the signature level" in section(page_of(result), "clusters")) == by_signature


def test_ranks_are_not_called_alike_beside_a_large_error():
    result = make_result(make_run([ROOT, WORK], np.ones((2, 2))), [0, 0])
    assert "behave alike" in section(page_of(result), "clusters")
    result.annotations["error"] = {"useful_time": 0.54}
    text = section(page_of(result), "clusters")
    assert "alike" not in text and "off by 54%" in text


def test_long_findings_and_warnings_are_counted_once_the_page_is_full():
    result = make_result(make_run([ROOT, Region("f1")], np.ones((4, 2))), [0] * 4)
    result.findings = [{"kind": "extra-work", "ranks": [0], "text": "f1 & " * 600}] * 60
    result.warnings = ["&" * 3000] * 40
    page = page_of(result)
    findings, warnings = (page.xpath(f"//*[@id='{name}']//li") for name in ("findings", "warnings"))
    assert 900_000 < len(rendered(result).encode()) < 1_000_000
    assert re.findall("[0-9]+", page.xpath("//*[@id='findings']/p")[0].text) == [str(60 - len(findings))]
    assert len(warnings) < 40 and "40" in page.xpath("//*[@id='warnings']/p")[0].text


def test_commands_and_settings_are_set_apart_without_backticks():
    text = "Set SCOREP_METRIC_PAPI=A,B:C. Or run `scorep-sigclust latency probe` in step."
    sentence = tag("p", Names(["step", "latency"]).set_apart(text))
    expected = ["SCOREP_METRIC_PAPI=A,B:C", "scorep-sigclust latency probe", "step"]
    assert [code.text for code in sentence] == expected
    assert "".join(sentence.itertext()) == text.replace("`", "")


@pytest.mark.parametrize(
    ("value", "window", "text"),
    [(135.884, 1.38, "135.88 s"), (2.741, 5.15, "2.74 s"), (0.3971, 0.232, "397 ms")],
)
def test_a_moment_can_be_found_in_a_short_window_after_a_long_start(value, window, text):
    assert moment(value, window) == text
