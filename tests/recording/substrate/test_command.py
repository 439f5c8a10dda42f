"""`scorep-sigclust substrate`, the file of classes, and the source in distributions. No Score-P is needed."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from contextlib import nullcontext

import pytest
from support import EXAMPLE, REPOSITORY, cli, need_tool

from scorep_sigclust import InputError, analyze
from scorep_sigclust.model.classes import ClassTable
from scorep_sigclust.model.events import Kind
from scorep_sigclust.native import _core
from scorep_sigclust.readers.cube import CLASSES_FILE
from scorep_sigclust.readers.cube.substrate import load_classes
from scorep_sigclust.recording.substrate import build
from scorep_sigclust.testing import ArchiveBuilder, event_rows

SIDES = ClassTable.of((r // 6 in (0, 5)) + (r % 6 in (0, 5)) for r in range(36)).labels().tolist()


@pytest.fixture(scope="module")
def calls():
    run = analyze(EXAMPLE).run
    return [
        int(n) for slab in run.profile.slabs() for n in slab.by_rank("visits")[:, run.tree.mpi].sum(axis=1)
    ]


@pytest.fixture
def document(calls):
    """The example's classes, with one more: rank 35 has a pattern of its own."""
    kinds = [(0, 0), (1, 1), (7, 2), (35, 0)]
    classes = [
        {"calls": calls[rank], "sequence": f"{sequence:032x}", "pattern": f"{rank:032x}"}
        for rank, sequence in kinds
    ]
    return {"format": 1, "ranks": 36, "classes": classes, "labels": [*SIDES[:35], 3]}


@pytest.fixture
def experiment(tmp_path):
    def write(document):
        (tmp_path / "run").mkdir(exist_ok=True)
        shutil.copy(EXAMPLE / "profile.cubex", tmp_path / "run")
        content = document if isinstance(document, bytes) else json.dumps(document).encode()
        (tmp_path / "run" / CLASSES_FILE).write_bytes(content)
        return tmp_path / "run"

    return write


def test_no_file_is_no_error():
    assert load_classes(EXAMPLE, 36) is None


def test_main_job_uses_the_finest_level(experiment, document, tmp_path):
    directory = experiment(document)
    assert cli(directory, "-o", tmp_path / "out", "--split", "none").returncode == 0
    summary = json.loads((tmp_path / "out/clusters.json").read_text())
    assert (summary["signature"], summary["clusters"][-1]["ranks"]) == ("pattern", [35])
    assert analyze(directory, signature="sequence", split="none").labels.tolist() == SIDES
    with pytest.raises(InputError, match="choices are: paths, visits, sequence, pattern"):
        analyze(directory, signature="exact")


def test_another_profile_beside_the_file_is_on_its_own(experiment, document):
    directory = experiment(document)
    assert analyze((directory / "profile.cubex").rename(directory / "other.cubex")).signature == "visits"


def test_ranks_without_a_signature_stand_alone(experiment, document):
    del document["classes"][0]["pattern"]
    document["classes"][3] = {"fault": "memory"}
    result = analyze(experiment(document), split="none")
    assert (result.signature, result.labels.tolist()) == ("sequence", [*SIDES[:35], 3])
    assert len({result.run.classes["pattern"][rank] for rank in (0, 5, 30, 35)}) == 4
    assert any("several communicators or windows on ranks 0,5,30" in line for line in result.warnings)
    assert any("ran out of memory on rank 35" in line for line in result.warnings)


def test_an_editor_changes_nothing(experiment, document):
    saved = b"\xef\xbb\xbf" + json.dumps(document, indent=1).replace("\n", "\r\n").encode()
    assert load_classes(experiment(saved), 36).levels["sequence"].tolist() == SIDES


def test_stale_files(experiment, document):
    with pytest.raises(InputError, match="is from another run, of 36 ranks, not 16"):
        load_classes(experiment(document), 16)
    document["classes"][1]["calls"] += 1
    with pytest.raises(InputError, match="is from another run, in which rank 1 made"):
        analyze(experiment(document))


@pytest.mark.parametrize(("counted", "fits"), [(1, True), (4, True), (3, False)])
def test_a_file_may_count_the_polls_of_mpi_4(tmp_path, counted, fits):
    builder = ArchiveBuilder(tmp_path / "trace", 1)
    regions = map(builder.region, ["MPI_Parrived"] * 3 + ["MPI_Test", "MPI_Barrier"])
    events = [(kind, region) for region in regions for kind in (Kind.ENTER, Kind.LEAVE)]
    builder.add_rank(0, [event_rows((time, *event) for time, event in enumerate(events))])
    assert cli(builder.close(), "-o", tmp_path / "out").returncode == 0
    (tmp_path / "run").mkdir()
    shutil.copy(tmp_path / "out/profile.cubex", tmp_path / "run")
    classes = [{"calls": counted, "sequence": "0" * 32, "pattern": "0" * 32}]
    document = {"format": 1, "ranks": 1, "classes": classes, "labels": [0]}
    (tmp_path / "run" / CLASSES_FILE).write_text(json.dumps(document))
    with nullcontext() if fits else pytest.raises(InputError, match="made 3 MPI calls, not 1"):
        assert analyze(tmp_path / "run").signature == "pattern"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "has format 2"),
        ({"ranks": 35}, "one label per rank"),
        ({"labels": SIDES}, "do not number"),
        ({"labels": [*SIDES[:35], -1]}, "Expected `int`"),
        ({"labels": [*SIDES[:35], 3.0]}, "Expected `int`"),
        ({"classes": [{}] * 4}, "needs either calls and a sequence"),
        ({"classes": [{"calls": 1, "sequence": "12"}] * 4}, "matching regex"),
        ({"classes": [{"fault": []}] * 4}, "damaged"),
        ({"classes": None}, "damaged"),
    ],
)
def test_damage(experiment, document, change, message):
    with pytest.raises(InputError, match=f"{CLASSES_FILE}: .*{message}"):
        load_classes(experiment(document | change), 36)


def test_every_truncation_is_noticed(experiment, document):
    whole = json.dumps(document).encode()
    for content in [*(whole[:end] for end in range(0, len(whole), 7)), b"[" * 100_000, b"\xff" * 9, b"[]"]:
        with pytest.raises(InputError, match="is damaged"):
            load_classes(experiment(content), 36)


def test_show_serves_a_run_without_a_profile(experiment, document, tmp_path):
    directory = experiment(document)
    (directory / "profile.cubex").unlink()
    refused = cli(directory, "-o", tmp_path / "out")
    assert refused.returncode == 1
    assert "no profile; list them with `scorep-sigclust substrate show`" in refused.stderr
    shown = cli("substrate", "show", directory, "--signature", "sequence").stdout.splitlines()
    assert shown[0] == "36 ranks: 3 classes by signature sequence"
    assert shown[3].split() == ["0", "4", str(document["classes"][0]["calls"]), "0,5,30,35"]
    assert f"holds no {CLASSES_FILE}" in cli("substrate", "show", tmp_path).stderr


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def config(tmp_path):
    """A scorep-config without headers, whose compiler lists the files that it is given."""
    listing = 'for last; do :; done\nfor a; do case $a in *.c) ls "$a" || exit 1;; esac; done > "$last"'
    compiler = script(tmp_path / "lister", listing)
    return script(
        tmp_path / "scorep-config", f"case $1 in --cc) echo {compiler};; *) echo -I{tmp_path};; esac"
    )


def test_settings_extend_the_environment(config, tmp_path):
    built = cli("substrate", "build", "--scorep-config", config, "-o", "a b'`c`", cwd=tmp_path)
    library = tmp_path / "a b'`c`" / build.LIBRARY
    assert list(library.parent.iterdir()) == [library]
    command = ["/bin/sh", "-euc", built.stdout + 'echo "$SCOREP_SUBSTRATE_PLUGINS $LD_LIBRARY_PATH"']
    assert subprocess.check_output(command, env={}, text=True) == f"sigclust {library.parent}\n"
    earlier = {"SCOREP_SUBSTRATE_PLUGINS": "x", "LD_LIBRARY_PATH": "/y"}
    assert subprocess.check_output(command, env=earlier, text=True) == f"sigclust,x {library.parent}:/y\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--scorep-config", "./absent"], 1, "./absent: No such file or directory; load your Score-P"),
        (["--cc", "./absent"], 1, "give GCC or Clang with --cc"),
        (["--cc", "cc -nostdinc"], 1, "cc failed: "),
        (["--cc", "'cc"], 2, "is not a command line"),
        (["-o", "a:b"], 2, "LD_LIBRARY_PATH cannot name"),
    ],
)
def test_failed_builds_say_why(config, tmp_path, arguments, status, message):
    need_tool("cc")
    done = cli("substrate", "build", "--scorep-config", config, *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert message in done.stderr
    assert not list(tmp_path.rglob("*.so"))


@pytest.mark.slow
def test_a_wheel_from_the_sdist_has_every_source(config, tmp_path):
    checkout = tmp_path / "checkout"
    for name in ("scorep_sigclust", "hooks"):
        shutil.copytree(
            REPOSITORY / name, checkout / name, ignore=shutil.ignore_patterns("*.so", "__pycache__")
        )
    for name in ("pyproject.toml", "setup.py", "MANIFEST.in", "README.md"):
        shutil.copy(REPOSITORY / name, checkout)

    def make(kind, directory):
        code = f"from setuptools import build_meta; build_meta.build_{kind}({str(tmp_path / kind)!r})"
        # The C core is not under test here, and takes long to compile.
        environment = dict(
            os.environ, CC="true", LDSHARED=str(script(tmp_path / "link", 'for a; do :; done; : > "$a"'))
        )
        subprocess.run([sys.executable, "-c", code], cwd=directory, env=environment, check=True)
        return next((tmp_path / kind).iterdir())

    with tarfile.open(make("sdist", checkout)) as sdist:
        sdist.extractall(tmp_path / "unpacked", filter="data")
    with zipfile.ZipFile(make("wheel", next((tmp_path / "unpacked").iterdir()))) as wheel:
        wheel.extractall(tmp_path / "site")
    installed = tmp_path / "site/scorep_sigclust"
    shutil.copy(_core.__file__, installed / "native")
    done = cli(
        "substrate", "build", "--scorep-config", config, "-o", tmp_path, cwd=tmp_path / "site", env=os.environ
    )
    assert done.returncode == 0, done.stderr
    compiled = (tmp_path / build.LIBRARY).read_text().splitlines()
    assert [os.path.basename(path) for path in compiled] == [path.name for path in build.sources()]
    assert all(path.startswith(str(installed)) for path in compiled)
    for path in (REPOSITORY / "hooks/scorep").glob("*.[ch]"):
        assert (installed / "recording/substrate/source" / path.name).read_bytes() == path.read_bytes()
    for path in (REPOSITORY / "hooks/probe").glob("*.[ch]"):
        assert (installed / "analyses/latency/probe/source" / path.name).read_bytes() == path.read_bytes()
    assert {"base.h", "map.h", "signature.h", "probe.c", "probe.h"} <= {
        path.name for path in (installed / "native").glob("*/*")
    }
