"""--scratch, and what a job says when its scratch files find no room."""

import errno
import os

import pytest
from support import cli, tree_bytes
from support.plugins import plugin

from scorep_sigclust import SigclustError, analyze
from scorep_sigclust.engine.serial import SerialEngine
from scorep_sigclust.errors import Interrupted
from scorep_sigclust.paths import LocalScratch
from scorep_sigclust.plugin import Annotator
from scorep_sigclust.readers.otf2.spill import Spill
from scorep_sigclust.testing import ring


@pytest.fixture(scope="module")
def anchor(tmp_path_factory):
    return ring(tmp_path_factory.mktemp("scratch") / "run", 4, steps=3).anchor


def looking(seen, error=None):
    """A plugin that notes the finished tasks and the local directory, and may then end the job."""

    def look(result, context):
        done = {path: path.stat().st_mtime_ns for path in context.scratch.glob("*.done")}
        seen.append((done, context.local_scratch.create()))
        if error:
            raise error

    return [plugin(Annotator("look", "", look))]


@pytest.mark.parametrize("output", ["out", None])
@pytest.mark.parametrize("spans_hosts", [False, True])
def test_only_files_that_need_no_sharing_go_to_a_disk_of_each_host(anchor, tmp_path, output, spans_hosts):
    """An engine that is passed in, as the MPI engine is, may span hosts."""
    seen, disk = [], tmp_path / "new" / "disk"
    engine = SerialEngine() if spans_hosts else "serial"
    analyze(anchor, output and tmp_path / output, scratch=disk, engine=engine, plugins=looking(seen))
    (((done,), local),) = seen
    assert local.is_relative_to(disk) and done.is_relative_to(disk) != spans_hosts
    assert not list(disk.iterdir()) and not list(tmp_path.glob(".*"))


def test_the_result_is_the_same(anchor, tmp_path):
    assert cli(anchor, "-o", "moved", "--scratch", "disk", "--jobs", 1, cwd=tmp_path).returncode == 0
    assert tree_bytes(tmp_path / "moved") == tree_bytes(analyze(anchor, tmp_path / "usual", jobs=1).output)


@pytest.mark.parametrize(
    ("first", "second", "resume", "goes_on"),
    [
        ("a", "a", True, True),
        ("a", "a", False, False),
        ("a", "b", True, False),
        ("a", None, True, False),
        (None, "a", True, False),
    ],
)
def test_a_job_resumes_in_the_same_place_and_leaves_nothing(anchor, tmp_path, first, second, resume, goes_on):
    seen, out = [], tmp_path / "out"
    with pytest.raises(Interrupted):
        analyze(anchor, out, scratch=first and tmp_path / first, jobs=1, plugins=looking(seen, Interrupted()))
    analyze(anchor, out, scratch=second and tmp_path / second, resume=resume, jobs=1, plugins=looking(seen))
    assert (seen[0] == seen[1]) == goes_on
    assert not [*tmp_path.glob("[ab]/*"), *tmp_path.glob(".*")]


@pytest.mark.parametrize(
    ("place", "cause"), [("out/inside", "lies in the result"), ("file/x", "cannot write")]
)
def test_a_place_that_will_not_do_is_named(anchor, tmp_path, place, cause):
    (tmp_path / "file").touch()
    with pytest.raises(SigclustError, match=f"^{tmp_path / place}: {cause}.*--scratch"):
        analyze(anchor, tmp_path / "out", scratch=tmp_path / place)
    assert os.listdir(tmp_path) == ["file"]


def test_a_link_is_not_taken_for_the_jobs_directory(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(SigclustError, match="own directory"):
        LocalScratch(tmp_path / "link").create()


@pytest.mark.parametrize(("disk", "disable"), [(None, []), ("disk", []), ("disk", ["waits"])])
def test_without_room_the_remedies_are_named(anchor, tmp_path, monkeypatch, disk, disable):
    def write(path, arrays):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Spill, "write", write)
    with pytest.raises(SigclustError, match=f"^{tmp_path / (disk or 'out')}: .*--scratch DIR") as caught:
        analyze(anchor, tmp_path / "out", scratch=disk and tmp_path / disk, disable=disable, jobs=1)
    assert ("--disable waits" in str(caught.value)) == (not disable)
    assert not tree_bytes(tmp_path)
