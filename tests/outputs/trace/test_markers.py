"""Markers, as otf2-marker writes and reads them."""

import re
import shutil
import subprocess

import pytest
from support import EXAMPLE, need_tool

from scorep_sigclust import SigclustError, analyze
from scorep_sigclust.message_commands.expand.expansion import expand


def tool(name, *arguments):
    done = subprocess.run([need_tool(name), *map(str, arguments)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def definitions(directory):
    return tool("otf2-print", "-G", directory / "traces.otf2")


def mark(directory, scope, text):
    start = re.search(r"Global Offset: (\d+)", definitions(directory))[1]
    tool("otf2-marker", "--add", "notes", "slow", f"{start}+5", scope, text, directory / "traces.otf2")


def markers(directory):
    return tool("otf2-marker", directory / "traces.otf2")


def scopes(directory):
    """What each marker is attached to, by name, under its text."""
    printed, found = definitions(directory), {}
    for kind, number, text in re.findall(r'Scope: (\w+):?(\d*), Text: "(.*)"', markers(directory)):
        name = 'Group: "(.*?)"' if kind == "LOCATION" else 'Name: "(.*?)"'
        found[text] = re.search(rf"^{kind} +{number} .*?{name}", printed, re.M)[1] if number else kind
    return found


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    run = shutil.copytree(EXAMPLE, tmp_path_factory.mktemp("marked") / "run")
    tool("otf2-marker", "--add-def", "notes", "slow", "HIGH", run / "traces.otf2")
    printed = definitions(run)
    mark(run, "GLOBAL", "all é")
    mark(run, "COMM:" + re.search(r'^COMM +(\d+) +Name: "MPI_COMM_WORLD', printed, re.M)[1], "world")
    for rank in range(36):
        mark(run, f"LOCATION:{rank}", f"thread {rank}")
        mark(run, f"LOCATION_GROUP:{rank}", f"process {rank}")
    for node in re.findall(r"^SYSTEM_TREE_NODE +(\d+)", printed, re.M):
        mark(run, f"SYSTEM_TREE_NODE:{node}", f"node {node}")
    return run


@pytest.mark.parametrize("keep_numbering", [False, True])
def test_markers_follow_their_ranks_and_come_back_in_an_expansion(marked, tmp_path, keep_numbering):
    result = analyze(marked, tmp_path / "out", keep_numbering=keep_numbering, max_clusters=1)
    before, after = scopes(marked), scopes(result.output)
    assert len(after) == len(before) and not any("marker" in line for line in result.warnings)
    assert (after["all é"], after["world"]) == ("GLOBAL", "MPI_COMM_WORLD")
    for rank in range(36):
        for text in (f"thread {rank}", f"process {rank}"):
            if keep_numbering or rank in result.kept:
                assert after[text].startswith(f"MPI Rank {rank} (")
            else:
                assert after[f"rank {rank}: {text}"] == f"{36 - len(result.kept)} dropped ranks"
    nodes = [text for text in before if text.startswith("node")]
    assert all(after[text] == before[text] for text in nodes if text in after)
    gone = [text for text in nodes if text not in after]
    assert bool(gone) != keep_numbering
    assert all(after[f"{text} of the original trace: {text}"] == "GLOBAL" for text in gone)

    expand(result.output, tmp_path / "all")
    assert markers(tmp_path / "all") == markers(marked)


def test_markers_that_fill_several_chunks(tmp_path):
    run = shutil.copytree(EXAMPLE, tmp_path / "run")
    tool("otf2-marker", "--add-def", "notes", "slow", "LOW", run / "traces.otf2")
    for letter in "abcd":
        mark(run, "GLOBAL", letter * 100_000)
    assert markers(analyze(run, tmp_path / "out", write="trace").output) == markers(run)


def test_force_does_not_replace_markers_that_the_user_added(marked, tmp_path):
    for _ in range(2):
        out = analyze(marked, tmp_path / "out", write="trace", force=True).output
    mark(out, "GLOBAL", "mine")
    with pytest.raises(SigclustError, match=r"traces\.marker: .* move it away"):
        analyze(marked, out, write="trace", force=True)
    assert "mine" in scopes(out)


def test_damaged_markers_cost_only_themselves(marked, tmp_path):
    run = shutil.copytree(marked, tmp_path / "run")
    (run / "traces.marker").write_bytes((run / "traces.marker").read_bytes()[:50])
    result = analyze(run, tmp_path / "out")
    assert any("traces.marker" in line and "left out" in line for line in result.warnings)
    assert expand(result.output, tmp_path / "all").ranks == 36
