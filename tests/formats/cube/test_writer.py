"""The writer. Most mistakes in a .cubex make CubeLib show wrong numbers with exit status 0, so each is pinned
on the bytes; the tests at the end ask pycubexr and CubeLib themselves."""

import errno
import os
import re
import resource
import struct
import tarfile
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycubexr import CubexParser
from support.cube_files import (
    NAMES,
    cube_call_tree,
    cube_dump,
    exclusive_values,
    inclusive_values,
    is_cubelib_4_4,
    make_document,
    make_values,
    members_of,
    run_cube,
)

from scorep_sigclust.formats.cube import matrix
from scorep_sigclust.formats.cube import writer as writer_module
from scorep_sigclust.formats.cube.document import (
    INCLUSIVE,
    POSTDERIVED,
    Location,
    LocationGroup,
    Metric,
    Parameter,
    SystemNode,
)
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.formats.cube.writer import CubeWriter, member_header, write_cube

AWKWARD = {
    "operator<<(a&, b)": "operator<<(a&, b)",
    "</name> &amp; \"q\" 'r' ]]>": "</name> &amp; \"q\" 'r' ]]>",
    "größe→😀": "größe→😀",
    "two\r\nlines\there": "two  lines here",
    "nul\0esc\x1b\x85": r"nul\x00esc\x1b\x85",
    b"latin\xe9".decode(errors="surrogateescape"): r"latin\xe9",
    "\ud800\uffff": r"\ud800\uffff",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.cubex"


def written(path, document=None, members=None):
    document = document or make_document()
    write_cube(path, document, make_values(document), members)
    return members_of(path)


def rich_document():
    """Has every kind of element."""
    document = make_document()
    document.attributes = {"Creator": "test"}
    document.mirrors = ["file:///doc/"]
    document.metrics[0].children = [Metric("part", "Part", attributes={"k": "v"})]
    document.regions[1].attributes = {"k": "v"}
    node = document.call_nodes[2]
    node.parameters = (Parameter("n", -3), Parameter("x", 0.5), Parameter("side", "odd"))
    node.file, node.line, node.attributes = "a.c", 7, {"k": "v"}
    document.system_nodes.append(SystemNode("spare", "node", 0, "has no ranks", {"k": "v"}))
    document.groups[0].attributes = document.locations[1].attributes = {"k": "v"}
    return document


def with_text(text):
    document = make_document()
    document.attributes = {"note": text}
    document.regions[1].name = document.regions[1].file = document.call_nodes[1].file = text
    document.call_nodes[2].parameters = (Parameter(text, text),)
    document.groups[0].name = document.topologies[0].name = document.metrics[0].description = text
    return document


def round_robin(ranks=3):
    document = make_document(ranks=ranks)
    document.system_nodes.append(SystemNode("other", "node", 0))
    for group in document.groups[1::2]:
        group.node = 2
    return document


def mixed_locations():
    document = make_document()
    document.groups[0] = LocationGroup("meters", 0, 1, "metrics")
    document.groups[2] = LocationGroup("context", 0, 1, "accelerator")
    document.locations = [
        Location("meter", 0, 0, "metric"),
        Location("counter", 2, 1, "metric"),
        Location("t0", 0, 1),
        Location("t1", 1, 1),
        Location("stream", 0, 2, "accelerator stream"),
    ]
    return document


def test_container_is_plain_ustar_with_the_anchor_last(path):
    written(path, members={"notes.txt": b"x"})
    with tarfile.open(path) as archive:
        infos = archive.getmembers()
    assert [info.name for info in infos] == [
        "0.index",
        "0.data",
        "1.index",
        "1.data",
        "notes.txt",
        "anchor.xml",
    ]
    assert all(info.offset_data == info.offset + 512 and not info.pax_headers for info in infos)
    content = path.read_bytes()
    assert content[257:262] == b"ustar" and content.endswith(bytes(1024))


def test_bytes_do_not_depend_on_the_clock_or_the_user(path):
    written(path)
    with tarfile.open(path) as archive:
        assert {(info.mtime, info.uid, info.uname) for info in archive} == {(0, 0, "")}


def test_no_member_has_a_size_that_is_a_multiple_of_512(path):
    document = make_document()
    document.attributes["pad"] = ""
    document.attributes["pad"] = "x" * (-len(written(path, document)["anchor.xml"]) % 512)
    members = written(path, document, {"notes.txt": b"x" * 1024})
    assert len(members["anchor.xml"]) % 512 == len(members["notes.txt"]) % 512 == 1
    assert all(len(content) % 4 == 2 for name, content in members.items() if name[0].isdigit())


def test_only_a_member_of_8_gib_gets_a_pax_header_and_it_holds_just_the_size():
    assert len(member_header("0.data", 8**11 - 1)) == 512
    header = member_header("0.data", 8**11 + 2)
    assert header[156:157] == b"x"
    assert header[512:1024].rstrip(b"\0") == b"19 size=8589934594\n"
    assert header[1024 + 124] != 0x80  # not GNU's base 256


@pytest.mark.parametrize(
    ("metric", "stem", "code", "order"),
    [("visits", "0", "<u8", "r a a1 x y a2 b b1 c"), ("time", "1", "<f8", "r a b c a1 a2 x y b1")],
)
def test_row_order_follows_the_kind_of_metric(path, metric, stem, code, order):
    data = written(path)[f"{stem}.data"]
    expected = make_values(make_document())[metric][:, [NAMES.index(name) for name in order.split()]]
    assert data == b"CUBEX.DATA" + expected.T.astype(code).tobytes()


def test_each_tree_is_finished_before_the_next_root(path):
    document = make_document([-1, 0, 1, 0, -1, 4], ranks=1)
    write_cube(path, document, {"time": [[1, 2, 3, 4, 5, 6]]})
    assert np.frombuffer(members_of(path)["1.data"][10:]).tolist() == [1, 2, 4, 3, 5, 6]


def test_index_is_sparse_and_ascending_whatever_the_order_of_the_columns(path):
    with CubeWriter(
        path, make_document(ranks=1), {"time": [NAMES.index(n) for n in ("x", "c", "r")]}
    ) as writer:
        writer.write("time", 0, [[1.0, 2.0, 3.0]])
    members = members_of(path)
    assert members["1.index"] == b"CUBEX.INDEX" + struct.pack("<IHBI3I", 1, 0, 1, 3, 0, 3, 6)
    assert np.frombuffer(members["1.data"][10:]).tolist() == [3, 2, 1]


def test_a_metric_without_rows_has_no_members(path):
    write_cube(path, make_document(), {"visits": np.zeros((3, 9))})
    assert list(members_of(path)) == ["anchor.xml"]


def test_ghost_members_have_their_prefix(path):
    document = make_document()
    document.metrics[1].ghost = True
    assert {"ghost_1.data", "ghost_1.index"} < set(written(path, document))


def test_anchor_keeps_to_cubelibs_grammar(path):
    anchor = written(path, rich_document())["anchor.xml"].decode()
    assert anchor.startswith('<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.4">')
    assert set(re.findall(r"<(\w+)[^<>]*/>", anchor)) == {"attr", "dim", "parameter"}
    assert not re.search(r"</(attr|dim|parameter)>|<!|xmlns|\r", anchor)
    keys = {(tag, *re.findall(r'(\w+)="', rest)) for tag, rest in re.findall(r"<(\w+) ([^<>]*)>", anchor)}
    assert keys == {
        ("cube", "version"),
        ("attr", "key", "value"),
        ("metric", "id", "type"),
        ("region", "id", "mod", "begin", "end"),
        ("cnode", "id", "calleeId"),
        ("cnode", "id", "line", "mod", "calleeId"),
        ("parameter", "partype", "parkey", "parvalue"),
        ("systemtreenode", "Id"),
        ("locationgroup", "Id"),
        ("location", "Id"),
        ("cart", "name", "ndims"),
        ("dim", "name", "size", "periodic"),
        ("coord", "locId"),
    }


def test_ids_count_up_in_document_order_and_values_follow_their_location(path):
    document = round_robin()
    members = written(path, document)
    anchor = members["anchor.xml"].decode()

    def ids(tag):
        return [int(number) for number in re.findall(rf'<{tag} [iI]d="(\d+)"', anchor)]

    assert ids("cnode") == ids("region") == list(range(9))
    assert ids("systemtreenode") == ids("locationgroup") == ids("location") == [0, 1, 2]
    assert re.findall(r"MPI Rank (\d)", anchor) == ["0", "2", "1"]
    assert members["0.data"][10:] == exclusive_values(document)[[0, 2, 1]].T.astype("<u8").tobytes()
    assert '<coord locId="2">1<' in anchor and '<coord locId="1">2<' in anchor


def test_threads_come_first_and_types_are_those_of_cubelib_46(path):
    document = mixed_locations()
    members = written(path, document)
    anchor = members["anchor.xml"].decode()
    assert set(re.findall("<type>(.*?)<", anchor)) == {"process", "metrics", "thread", "gpu", "metric"}
    assert re.findall(r'<location Id="\d"><name>(\w+)', anchor) == ["t0", "t1", "counter", "meter", "stream"]
    assert members["0.data"][10:] == exclusive_values(document)[[2, 3, 1, 0, 4]].T.astype("<u8").tobytes()


@pytest.mark.parametrize(("text", "shown"), AWKWARD.items(), ids=range(len(AWKWARD)))
def test_any_text_stays_readable_without_numeric_references(path, text, shown):
    assert b"&#" not in written(path, with_text(text))["anchor.xml"]
    with CubexParser(path) as profile:
        assert profile.get_root_cnodes()[0].get_children()[0].region.name == shown
    with CubeReader(path) as profile:
        assert profile.document == with_text(shown)


@pytest.mark.parametrize(
    ("part", "index", "changes", "message"),
    [
        ("metrics", 1, {"name": "visits"}, "2 metrics are named"),
        ("metrics", 1, {"dtype": "MINDOUBLE"}, "must be EXCLUSIVE"),
        ("metrics", 0, {"dtype": "UINT8"}, "cannot be written"),
        ("metrics", 0, {"kind": "SIMPLE"}, "unknown kind"),
        ("metrics", 0, {"kind": POSTDERIVED}, "expression"),
        ("call_nodes", 8, {"parent": 2}, "pre-order"),
        ("call_nodes", 1, {"parent": 5}, "after its parent"),
        ("call_nodes", 1, {"region": 9}, "no region 9"),
        ("groups", 0, {"node": -1}, "no system node"),
        ("groups", 0, {"rank": -1}, "negative"),
        ("locations", 2, {"group": 0}, "needs a location"),
        ("locations", 2, {"kind": "fibre"}, "choose from"),
        ("topologies", 0, {"coordinates": {0: (3,)}}, "outside its grid"),
        ("topologies", 0, {"coordinates": {3: (0,)}}, "no location 3"),
    ],
)
def test_a_document_that_cubelib_would_misread_is_refused(path, part, index, changes, message):
    document = make_document()
    for name, value in changes.items():
        setattr(getattr(document, part)[index], name, value)
    with pytest.raises(ValueError, match=message):
        write_cube(path, document, {})
    assert not list(path.parent.iterdir())


def test_names_that_cubelib_gives_a_meaning_are_refused(path):
    document = make_document()
    with pytest.raises(ValueError, match=r"ends in \.cubex"):
        written(path.with_suffix(".cube"))
    for name in ("./spec", "anchor.xml", "7.data", "ü"):
        with pytest.raises(ValueError, match="extra member"):
            written(path, members={name: b"x"})
    document.attributes["CLUSTERING"] = "ON"
    with pytest.raises(ValueError, match="CLUSTERING"):
        written(path, document)


@pytest.mark.parametrize(
    ("slabs", "message"),
    [
        ([(0, [[1], [2]])], "no values for location 2"),
        ([(0, [[1], [2]]), (1, [[1], [2]])], "location 1 twice"),
        ([(2, [[1], [2]])], "does not fit"),
        ([(0, [[1, 2]])], "does not fit"),
        ([(0, [[-1]])], "cannot hold"),
        ([(0, [[0.5]])], "cannot hold"),
        ([(0, [[np.nan]])], "cannot hold"),
    ],
)
def test_wrong_slabs_are_refused(path, slabs, message):
    with (
        pytest.raises(ValueError, match=message),
        CubeWriter(path, make_document(), {"visits": [0]}) as writer,
    ):
        for first, slab in slabs:
            writer.write("visits", first, slab)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("build", [lambda: make_document(ranks=300), lambda: round_robin(300)])
@settings(max_examples=10)
@given(
    columns=st.permutations(range(9)),
    buffered=st.integers(1, 200),
    slabs=st.sets(st.integers(1, 299), max_size=20).flatmap(
        lambda cuts: st.permutations(np.split(np.arange(300), sorted(cuts)))
    ),
)
@pytest.mark.slow
def test_slabs_in_any_order_and_size_give_the_same_bytes(path, build, columns, buffered, slabs):
    document = build()
    written(path, document)
    expected, values = path.read_bytes(), make_values(document)
    with (
        mock.patch.object(writer_module, "BUFFER_BYTES", 8 * 18 * buffered),
        mock.patch.multiple(matrix, _SHORTEST_WRITE=8 * (buffered // 2 * 2) + 1, _BLOCK_BYTES=100),
        CubeWriter(path, document, dict.fromkeys(values, columns)) as writer,
    ):
        for slab in slabs:
            for name, array in values.items():
                writer.write(name, slab[0], array[slab][:, columns])
    assert path.read_bytes() == expected


def test_running_out_of_space_is_an_oserror_and_keeps_the_old_profile(path):
    path.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            written(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert caught.value.errno == errno.EFBIG
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == b"earlier"


def test_short_writes_lose_nothing(path, monkeypatch):
    expected, pwrite = written(path), os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, data, offset: pwrite(file, data[:7], offset))
    assert written(path) == expected


@pytest.mark.slow
def test_a_call_tree_10000_deep_is_written_and_read(path):
    document = make_document(list(range(-1, 9999)), ranks=1)
    written(path, document)
    with CubeReader(path) as profile:
        assert profile.document == document
        assert np.array_equal(profile.exclusive("time"), exclusive_values(document) / 4)


def test_the_whole_document_reads_back(path):
    document = rich_document()
    document.metrics.append(
        Metric(
            "d",
            "D",
            POSTDERIVED,
            expression="1 < 2",
            init_expression="{}",
            aggregations={"aggr": "arg1"},
            ghost=True,
            convertible=False,
            cacheable=False,
        )
    )
    written(path, document)
    with CubeReader(path) as profile:
        assert profile.document == document


def test_pycubexr_reads_the_values(path):
    document = rich_document()
    written(path, document)
    with CubexParser(path) as profile:
        for name, scale in (("visits", 1), ("time", 4)):
            values = profile.get_metric_values(profile.get_metric_by_name(name))
            rows = [values.cnode_values(profile.get_cnode(n), convert_to_exclusive=True) for n in range(9)]
            assert np.array_equal(np.transpose(rows) * scale, exclusive_values(document))


@pytest.mark.parametrize("build", [rich_document, lambda: make_document([-1, 0, 1, 0, -1, 4, 5, 4])])
def test_cubelib_reads_the_values(path, build):
    document = build()
    written(path, document, {"notes.txt": b"x" * 512})
    exclusive = exclusive_values(document)
    for flavour, expected in (("excl", exclusive), ("incl", inclusive_values(document, exclusive))):
        found = cube_dump(path, ["visits", "time"], flavour)
        assert np.array_equal(found["visits"], expected) and np.array_equal(found["time"] * 4, expected)


def test_cubelib_takes_a_document_that_starts_with_a_metric_location(path):
    document = mixed_locations()
    written(path, document)
    shown = [2, 3, 1, 0, 4] if is_cubelib_4_4() else [2, 3]  # later versions print only threads
    assert np.array_equal(cube_dump(path, ["visits"])["visits"], exclusive_values(document)[shown])


@pytest.mark.parametrize(("text", "shown"), [*AWKWARD.items(), ("", "")], ids=range(len(AWKWARD) + 1))
def test_cubelib_shows_any_text(path, text, shown):
    if not shown.isascii() and is_cubelib_4_4():
        pytest.skip("CubeLib 4.4 garbles the names of regions that are not ASCII")
    written(path, with_text(text))
    assert cube_call_tree(path)[1].split() == shown.split()


def test_cubelib_evaluates_a_derived_metric_over_a_ghost(path):
    document = make_document()
    document.metrics += [
        Metric("hidden", kind=INCLUSIVE, ghost=True),
        Metric(
            "twice",
            kind=POSTDERIVED,
            expression="{ ${r} = 0; if ( 1 < 2 ) { ${r} = 2 * metric::hidden(); }; return ${r}; }",
        ),
    ]
    write_cube(path, document, {"hidden": make_values(document)["time"]})
    assert np.array_equal(cube_dump(path, ["twice"])["twice"], exclusive_values(document) / 2)


@pytest.mark.parametrize("tool", ["cube_stat", "cube_info"])
def test_other_cubelib_tools_find_the_total(path, tool):
    written(path, rich_document())
    assert re.search(r"\b378\b", run_cube(tool, "-m", "visits", path))
