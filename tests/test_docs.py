"""Runs the examples of the manual, and follows its links."""

import re
import shlex
import subprocess
import sys

import pytest
from support import REPOSITORY, beyond_quick, cli

from scorep_sigclust.model.waiting import WaitKind

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if f"```{language}" in page.read_text()], ids=lambda page: page.name
    )


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    (tmp_path / "examples").symlink_to(REPOSITORY / "examples")
    return tmp_path


def missing_line(shown, printed):
    """The first line that is not printed in its place. `...` stands for any text."""
    lines = iter(" ".join(line.split()) for line in printed.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if pattern != ".*" and not any(re.fullmatch(pattern, one) for one in lines):
            return line
    return None


def test_a_wrong_or_misplaced_line_is_noticed():
    assert missing_line("a ...\n...\nc", "a  b\nc") is None
    assert missing_line("c\na b", "a b\nc") == "a b"


@pages_with("console")
@pytest.mark.slow
def test_commands_print_what_is_shown(page, checkout):
    for block in re.findall(r"```console\n(.*?)```", page.read_text(), re.S):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            program, *arguments = shlex.split(command, comments=True)
            assert program == "scorep-sigclust"
            done = cli(*arguments, cwd=checkout)
            assert done.returncode == 0 or "--fail-above" in arguments, done.stderr
            assert missing_line(shown, done.stdout) is None, done.stdout


@pages_with("python")
def test_python_examples_run(page, checkout):
    """A block is a module of its own if the text before it names one."""
    beyond_quick("starts a process")
    for before, code in re.findall(r"([^\n]*)\n\n```python\n(.*?)```", page.read_text(), re.S):
        named = re.search(r"`(\w+\.py)`", before)
        script = checkout / (named[1] if named else "example.py")
        script.write_text(code)
        done = subprocess.run(
            [sys.executable, script], cwd=checkout, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_every_kind_of_wait_is_listed():
    page = (REPOSITORY / "docs/wait-kinds.md").read_text()
    assert [kind.metric for kind in WaitKind if f"`{kind.metric}`" not in page] == []
