import base64
import os
import shutil

import numpy as np
import pytest
from support import EXAMPLE
from support.report import ROOT, Browser, make_result, make_run, rendered

from scorep_sigclust import analyze
from scorep_sigclust.analyses.iterations.product import Timeline
from scorep_sigclust.model.definitions import Region
from scorep_sigclust.text import parse_ranks, seconds

NAMES = [
    "operator<<",
    "</script><script>document.title='ran'</script>",
    '"><img src=missing.png onerror=document.title=1>',
    "</style></title></svg><!--",
    "{{ 7 * 7 }} &amp; größe",
    "std::vector<" * 160 + "int" + ">" * 160,
]
OPEN_ALL = "document.querySelectorAll('details').forEach(d => d.open = true)"
HIDING_COLUMNS = """[...document.querySelectorAll('.scroll')]
    .filter(box => box.scrollWidth > box.clientWidth + 1 && box.offsetHeight === box.clientHeight)
    .map(box => box.innerText)"""  # without a scroll bar to say so
LOOK_UP = """(async () => {
    while (lookup.hidden) await new Promise(requestAnimationFrame);
    lookup.querySelector('input').select();
    document.execCommand('insertText', false, '%d');
    return lookup.querySelector('output').textContent;
})()"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def heat(tmp_path_factory):
    return analyze(EXAMPLE, tmp_path_factory.mktemp("heat") / "out", write="report", jobs=1)


@pytest.fixture(scope="module")
def pages(tmp_path_factory, heat):
    directory = tmp_path_factory.mktemp("pages")
    damaged = shutil.copytree(EXAMPLE, directory / "cut")
    os.truncate(damaged / "traces/5.evt", 3000)
    paths = {"heat": heat.output / "report.html"}
    for name, source, options in (
        ("profile", EXAMPLE / "profile.cubex", {}),
        ("focus", EXAMPLE, {"focus": "2.5:3"}),
        ("damaged", damaged, {"salvage": True}),
    ):
        result = analyze(source, directory / name, write="report", jobs=1, **options)
        assert not [warning for warning in result.warnings if "section" in warning]
        paths[name] = result.output / "report.html"
    regions = [ROOT, *map(Region, NAMES), Region("a\x00b\u202ec\udcff")]
    for name, ranks, clusters in (("nasty", 8, 2), ("large", 30_000, 64)):
        pairs = [(rank, (rank + 1) % ranks, 8) for rank in range(ranks)]
        run = make_run(regions, np.ones((ranks, len(regions))), node_name=NAMES[2], pairs=pairs)
        result = make_result(run, np.arange(ranks) % clusters, reason=" ".join(NAMES))
        result.warnings = NAMES
        result.findings = [{"kind": text, "ranks": [0], "text": text} for text in NAMES]
        paths[name] = directory / f"{name}.html"
        paths[name].write_text(rendered(result), encoding="utf-8")
    return paths


def test_the_browser_notices_a_request(browser, tmp_path):
    (tmp_path / "page.html").write_text("<img src=other.png>")
    browser.open(tmp_path / "page.html")
    assert (tmp_path / "other.png").as_uri() in browser.requests


@pytest.mark.parametrize("name", ["heat", "profile", "focus", "damaged", "nasty", "large"])
def test_the_page_loads_nothing_else_and_fits_the_window(browser, pages, name):
    check_page(browser, pages[name])


def test_a_page_with_gpus(browser, trace, tmp_path):
    result = analyze(
        trace("casita-cloverleaf-oaccregions-cudafull"), tmp_path / "out", write="report", jobs=1
    )
    check_page(browser, result.output / "report.html")
    assert "kernels" in browser.evaluate("document.getElementById('timeline').innerText")


def check_page(browser, path):
    browser.open(path)
    browser.evaluate(OPEN_ALL)
    for width in (1200, 800, 390):
        browser.resize(width)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
    assert browser.evaluate(HIDING_COLUMNS) == []
    assert browser.requests == [path.as_uri()]
    assert browser.seen("Log.entryAdded") == []  # a blocked request or a bad SVG attribute would be here
    assert browser.seen("Runtime.exceptionThrown") == []


def test_pointing_tells_the_iteration_and_dragging_zooms_into_it(browser, pages, heat):
    timeline, pane = heat.products[Timeline], "#timeline .pane"
    start, end = (timeline.iterations.edges[[10, 12]] - timeline.start) / timeline.seconds
    browser.open(pages["heat"])
    browser.mouse("Pressed", pane, start + 0.002)
    browser.mouse("Moved", pane, end - 0.002)
    browser.mouse("Released", pane, end - 0.002)
    for chart, share, iteration in ((pane, 0.2, 10), (pane, 0.8, 11), ("#iterations .pane", 0.8, 11)):
        browser.mouse("Moved", chart, share)
        tip = browser.evaluate("document.querySelector('.tip').textContent")
        assert tip.startswith(f"iteration {iteration},")
    assert tip.endswith(seconds(timeline.iterations.overall.seconds[11]))


def test_a_rank_can_be_looked_up(browser, pages):
    browser.open(pages["large"])
    assert browser.evaluate(LOOK_UP % 9_999).startswith(f"Rank 9999 is in cluster {9_999 % 64}, on ")
    assert browser.evaluate("document.querySelector('.found').id") == f"cluster-{9_999 % 64}"
    assert "0 to 29999" in browser.evaluate(LOOK_UP % 30_000)


def test_a_list_of_ranks_opens_even_if_the_file_has_no_room_for_it(browser, pages):
    browser.open(pages["large"])
    browser.evaluate(LOOK_UP % 0)
    listed = browser.evaluate(
        """new Promise(resolve => {
            const list = document.querySelector('#cluster-63 .unlisted');
            list.parentNode.addEventListener('toggle', () => resolve(list.innerText));
            list.parentNode.open = true;
        })"""
    )
    assert parse_ranks(listed) == list(range(63, 30_000, 64))


def test_the_policy_lets_no_other_script_run(browser, pages, tmp_path):
    page = pages["heat"].read_text().replace("<body>", "<body><script>document.title = 'ran'</script>")
    (tmp_path / "page.html").write_text(page)
    browser.open(tmp_path / "page.html")
    assert browser.evaluate("document.title") != "ran"
    assert browser.evaluate("document.querySelectorAll('.controls').length") > 0


def test_the_page_is_complete_without_scripts(browser, pages):
    drawn = "document.querySelectorAll('path, td, .axis:not(:empty)').length"
    browser.open(pages["heat"])
    expected = browser.evaluate(drawn)
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    browser.open(pages["heat"])
    browser.call("Emulation.setScriptExecutionDisabled", value=False)
    assert browser.evaluate(drawn) == expected
    assert browser.evaluate("document.querySelectorAll('button, #lookup:not([hidden])').length") == 0


def test_the_dark_theme_is_only_for_the_screen(browser, pages):
    browser.open(pages["profile"])
    colours = {}
    for media, scheme in (("screen", "dark"), ("print", "dark"), ("", "light")):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.call("Emulation.setEmulatedMedia", media=media, features=features)
        colours[media] = browser.evaluate("getComputedStyle(document.body).backgroundColor")
    assert colours["screen"] != colours["print"] == colours[""] == "rgb(255, 255, 255)"


def test_names_stay_text(browser, pages):
    browser.open(pages["nasty"])
    browser.evaluate(OPEN_ALL)
    assert browser.evaluate("document.querySelectorAll('section script, img, [onerror]').length") == 0
    for section in ("findings", "clusters", "time", "warnings"):
        shown = browser.evaluate(f"document.getElementById('{section}').innerText")
        assert [name for name in NAMES if name not in shown] == []
    assert r"a\x00b\u202ec\udcff" in browser.evaluate("document.body.innerText")


def test_the_page_prints_on_a_few_sheets(browser, pages):
    browser.open(pages["heat"])
    assert 1 <= base64.b64decode(browser.call("Page.printToPDF")["data"]).count(b"/Type /Page\n") <= 8


def test_no_sheet_ends_between_a_heading_and_its_content(browser, pages):
    browser.open(pages["heat"])
    breaks = browser.evaluate(
        "[...document.querySelectorAll('h2, h2 + div:empty')].map(one => getComputedStyle(one).breakAfter)"
    )
    assert set(breaks) == {"avoid"}


def test_a_key_stays_beside_its_label(browser, pages):
    browser.open(pages["heat"], width=390)
    lines = (
        "[...document.querySelectorAll('.clusters th i')].map(key => key.parentNode.getClientRects().length)"
    )
    assert set(browser.evaluate(lines)) == {1}
