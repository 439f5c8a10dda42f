"""messages.zip: its size, its format, and what damage to it does."""

import json
import random
import shutil
import zipfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from support import EXAMPLE, REPOSITORY, cli, need_tool
from support.archives import analyze, ring
from support.messages import Printed, edit_summary, lost_events, rewrite

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.messages.store import open_store
from scorep_sigclust.formats.stored import load_summary
from scorep_sigclust.message_commands.expand.expansion import expand
from scorep_sigclust.message_commands.verify.verification import verify

FORMAT_1 = REPOSITORY / "tests/data/result-format-1"
"""Made from tiny-comms-8 with `--signature visits --write trace,messages`. Never make it again."""


@pytest.fixture
def result(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "result")


def test_a_result_of_format_1_still_opens(trace, tmp_path):
    need_tool("otf2-print")
    assert cli("expand", FORMAT_1, "-o", tmp_path / "full").returncode == 0
    assert lost_events(Printed(trace("tiny-comms-8")), Printed(tmp_path / "full", strict=True)) == (2028, 0)
    checks = verify(trace("tiny-comms-8"), FORMAT_1, 1)
    # Its errors are over the whole run, and today's over the window.
    assert {check.name: check.outcome for check in checks if check.outcome != "ok"} == {
        "times": "not checked",
        "errors": "not checked",
    }
    assert "8 ranks" in cli("explain", FORMAT_1).stdout
    assert "MPI event" in cli("explain", FORMAT_1, 0, 1).stdout


@pytest.mark.parametrize(("name", "factor"), [("sweep3d-256", 15), ("npb-cg-S-16", 6), ("npb-bt-W-16", 6)])
def test_the_result_is_much_smaller_than_the_trace(trace, tmp_path, name, factor):
    """Of the 16 ranks, two are kept: the representative and the slowest."""
    run = analyze(trace(name), tmp_path / "result", split="auto", write="trace,messages").run
    assert factor * sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) <= run.size


def test_every_engine_and_reader_writes_the_same_store(tmp_path):
    ring(300).write(tmp_path / "in")  # more than one frame
    stores = set()
    for number, options in enumerate([{}, {"engine": "processes", "jobs": 2}, {"reader": "otf2"}]):
        analyze(tmp_path / "in", tmp_path / str(number), write="trace,messages", **options)
        stores.add((tmp_path / str(number) / "messages.zip").read_bytes())
    assert len(stores) == 1
    assert "scripts/1.zst" in zipfile.ZipFile(tmp_path / "0/messages.zip").namelist()
    assert {check.outcome for check in verify(tmp_path / "in", tmp_path / "0", 1)} == {"ok"}


def test_the_script_is_encoded_as_documented(tmp_path):
    run = ring(2, steps=1)
    run.write(tmp_path / "in")
    analyze(tmp_path / "in", tmp_path / "result", write="messages")
    with zipfile.ZipFile(tmp_path / "result/messages.zip") as store:
        script = zstandard.ZstdDecompressor().stream_reader(store.read("scripts/0.zst")).read()
    assert [run.region(name) for name in ("main", "MPI_Send")] == [0, 2]
    assert script.startswith(bytes.fromhex("01 00 00 ff  01 0101 0102 ff  0c 0102  0e 0102 00 0107 0164  0d"))


@pytest.mark.slow
def test_a_changed_or_missing_byte_is_refused_or_harmless(result, tmp_path):
    def contents():
        with open_store(result, summary) as store:
            scripts = [span.piece(0) for rank in range(8) for span in store.scripts.of(rank)]
            return scripts, store.archive.definitions.records, store.locations(store.kept[0]), store.kept

    summary, whole, choose = load_summary(result), (result / "messages.zip").read_bytes(), random.Random(0)
    expected, refused = contents(), 0
    directory = whole.index(b"PK\1\2")
    places = [*choose.sample(range(directory), 60), *choose.sample(range(directory, len(whole)), 200)]
    changed = [whole[:at] + bytes([whole[at] ^ 1 << choose.randrange(8)]) + whole[at + 1 :] for at in places]
    for data in [*changed, *(whole[:at] for at in (0, 1, 100, directory, len(whole) - 1))]:
        (result / "messages.zip").write_bytes(data)
        try:
            assert contents() == expected
        except InputError as error:
            assert str(error).startswith(f"{result / 'messages.zip'}: is damaged (")
            refused += 1
    assert refused > 100


@pytest.mark.parametrize(
    ("member", "change"),
    [
        ("manifest.json", lambda data: b"[]"),
        ("manifest.json", lambda data: json.dumps(json.loads(data) | {"frames": [3]}).encode()),
        ("events", lambda data: data[:-8]),
        ("script_sizes", lambda data: bytes([data[0] ^ 1]) + data[1:]),
        ("original.def", lambda data: data[:-50]),
        ("scripts/0.zst", lambda data: data[:-30]),
        ("scripts/0.zst", lambda data: b"not zstd"),
        ("scripts/0.zst", lambda data: None),
    ],
)
def test_members_that_do_not_fit_are_refused(result, tmp_path, member, change):
    rewrite(result, member, change)
    with pytest.raises(InputError, match=r"messages\.zip: is damaged"):
        expand(result, tmp_path / "full")


@settings(max_examples=30)
@given(data=st.data())
@pytest.mark.slow
def test_a_wrong_script_gives_an_error_or_an_archive_but_no_crash(result, tmp_path, data):
    def scramble(frame):
        script = bytearray(zstandard.ZstdDecompressor().stream_reader(frame).read())
        for place in data.draw(st.sets(st.integers(0, len(script) - 1), min_size=1, max_size=2)):
            script[place] = data.draw(st.sampled_from((0, 1, 12, 13, 14, 200, 255)))
        return zstandard.compress(bytes(script))

    result = shutil.copytree(result, tmp_path / "scrambled", dirs_exist_ok=True)
    rewrite(result, "scripts/0.zst", scramble)
    try:
        assert expand(result, tmp_path / "full", force=True).events > 3000
    except InputError as error:
        assert "messages.zip" in str(error)


@pytest.mark.parametrize("command", ["expand", "verify", "explain"])
def test_each_command_names_a_damaged_store_in_one_line(result, tmp_path, command):
    (result / "messages.zip").write_bytes((result / "messages.zip").read_bytes()[:2000])
    arguments = {
        "expand": (result, "-o", tmp_path / "full"),
        "verify": (EXAMPLE, result),
        "explain": (result, 0, 1),
    }
    done = cli(command, *arguments[command])
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "messages.zip: is damaged" in done.stderr


def test_a_newer_format_asks_for_an_upgrade(result, tmp_path):
    rewrite(result, "manifest.json", lambda data: b'{"format": 2}')
    with pytest.raises(InputError, match="has format 2; upgrade"):
        expand(result, tmp_path / "full")


def test_parts_of_different_jobs_are_refused(result, tmp_path):
    analyze(EXAMPLE, tmp_path / "other", write="trace,messages")
    shutil.copy(result / "traces.otf2", tmp_path / "other")
    with pytest.raises(InputError, match="from different jobs"):
        expand(tmp_path / "other", tmp_path / "full")
    shutil.copy(tmp_path / "other/messages.zip", result)
    with pytest.raises(InputError, match="differ in ranks, events or kept ranks"):
        expand(result, tmp_path / "full")


@pytest.mark.parametrize("key", ["files", "input", "signature", "damaged", "events"])
def test_a_summary_that_lacks_a_key_is_refused(result, tmp_path, key):
    edit_summary(result, lambda summary: summary.pop(key))
    with pytest.raises(InputError, match=r"clusters\.json: is damaged"):
        expand(result, tmp_path / "full")
