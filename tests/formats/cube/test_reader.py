"""The reader: real profiles against pycubexr and CubeLib, every variant of the format, and damage."""

import gzip
import re
import shutil
import struct
import tarfile
import zlib

import numpy as np
import pytest
from pycubexr import CubexParser
from support import EXAMPLE, need_shared
from support.cube_files import (
    cube_call_tree,
    cube_dump,
    exclusive_values,
    inclusive_values,
    is_cubelib_4_4,
    make_document,
    make_values,
    members_of,
    pack,
    run_cube,
)

from scorep_sigclust.errors import InputError
from scorep_sigclust.formats.cube import iterations, reader, rows, xml_stream
from scorep_sigclust.formats.cube.document import INCLUSIVE, Metric, Region
from scorep_sigclust.formats.cube.reader import CubeReader
from scorep_sigclust.formats.cube.writer import member_header, write_cube

PUBLIC = ["blast-64", "kripke-8", "bt-mz-2-bad-checksums", "deep-call-tree", "wrapped-counter"]
RECORDED = [
    "heat-quiet-36",
    "lulesh-8x2",
    "tiny-io-4",
    "tiny-pthreads-4",
    "tiny-omp-tasks-4x3",
    "tiny-user-4",
]
DOCUMENT = make_document()
EXCLUSIVE_VALUES = exclusive_values(DOCUMENT)

CUBE3 = """<?xml version="1.0" encoding="UTF-8"?>
<cube version="3.0">
<metrics>
<metric id="0"><disp_name>Time</disp_name><uniq_name>time</uniq_name><dtype>FLOAT</dtype><uom>sec</uom>
<url></url><descr></descr></metric>
<metric id="1"><disp_name>Visits</disp_name><uniq_name>visits</uniq_name><dtype>INTEGER</dtype><uom>occ</uom>
<url></url><descr></descr></metric>
</metrics>
<program>
<region id="0" mod="" begin="-1" end="-1"><name>main</name><url></url><descr></descr></region>
<region id="1" mod="" begin="-1" end="-1"><name>work</name><url></url><descr></descr></region>
<cnode id="1" calleeId="0"><cnode id="0" calleeId="1"></cnode></cnode>
</program>
<system><machine Id="0"><name>m</name><node Id="0"><name>n</name>
<process Id="0"><name>p</name><rank>0</rank>
<thread Id="1"><name>second</name><rank>1</rank></thread>
<thread Id="0"><name>first</name><rank>0</rank></thread>
</process></node></machine>
<topologies><cart ndims="1"><dim size="2" periodic="true"/><coord thrdId="1">0</coord></cart></topologies>
</system>
<severity>
<matrix metricId="0"><row cnodeId="0">0.5
1.5e1</row><row cnodeId="1">1 2</row></matrix>
<matrix metricId="1"><row cnodeId="0">3 4</row></matrix>
</severity>
</cube>
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.cubex"


@pytest.fixture
def members(path):
    write_cube(path, DOCUMENT, make_values(DOCUMENT))
    return members_of(path)


@pytest.fixture
def real(trace):
    return lambda name: (
        need_shared(f"profiles/{name}.cubex") if name in PUBLIC else trace(name) / "profile.cubex"
    )


def read_all(path):
    with CubeReader(path) as profile:
        return {name: profile.exclusive(name) for name in profile.metrics}


def assert_intact(path):
    with CubeReader(path) as profile:
        for name, scale in (("visits", 1), ("time", 4)):
            assert np.array_equal(profile.exclusive(name) * scale, EXCLUSIVE_VALUES)
            assert np.array_equal(
                profile.inclusive(name) * scale, inclusive_values(DOCUMENT, EXCLUSIVE_VALUES)
            )
            assert np.array_equal(profile.exclusive(name, range(1, 3)) * scale, EXCLUSIVE_VALUES[1:])
        assert not profile.warnings


def assert_refused(path, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_all(path)
    assert str(caught.value).startswith(f"{path}: ") and "\n" not in str(caught.value)


def assert_same_as_cubelib(path, order=None):
    with CubeReader(path) as profile:
        for flavour, read in (("excl", profile.exclusive), ("incl", profile.inclusive)):
            expected = cube_dump(path, ["all"], flavour, order=order)
            assert set(expected) == set(profile.metrics)
            for name, values in expected.items():
                np.testing.assert_allclose(read(name), values, rtol=1e-5, atol=1e-12, err_msg=name)


def edit(members, name, old, new):
    assert old in members[name]
    members[name] = members[name].replace(old, new)


def compress(members, order="<"):
    for name in ("0.data", "1.data"):
        streams = [zlib.compress(members[name][10 + 24 * row :][:24]) for row in range(9)]
        offsets = np.cumsum([0, *map(len, streams)])
        table = [struct.pack(order + "3Q", 24 * row, offsets[row], len(streams[row])) for row in range(9)]
        members[name] = b"".join([b"ZCUBEX.DATA", struct.pack(order + "Q", 9), *table, *streams])


def big_endian(members):
    for stem in "01":
        members[f"{stem}.index"] = b"CUBEX.INDEX" + struct.pack(">IHBI9I", 1, 0, 1, 9, *range(9))
        members[f"{stem}.data"] = (
            b"CUBEX.DATA" + np.frombuffer(members[f"{stem}.data"][10:], "u8").byteswap().tobytes()
        )


def big_endian_compressed(members):
    big_endian(members)
    compress(members, ">")


def dense(members):
    members["0.index"] = members["1.index"] = b"CUBEX.INDEX" + struct.pack("<IHB", 1, 0, 3)


def gzip_anchor(members):
    members["anchor.xml"] = gzip.compress(members["anchor.xml"])


def narrow_integers(members):
    edit(members, "anchor.xml", b"UINT64", b"UINT16")
    members["0.data"] = b"CUBEX.DATA" + EXCLUSIVE_VALUES.T.astype("<u2").tobytes()


def ghost(members):
    edit(members, "anchor.xml", b'type="INCLUSIVE"', b'type="INCLUSIVE" viztype="GHOST"')
    members["ghost_1.data"], members["ghost_1.index"] = members.pop("1.data"), members.pop("1.index")


def other_ids(members):
    anchor = re.sub(
        rb'cnode id="(\d)"', lambda found: b'cnode id="%d"' % (8 - int(found[1])), members["anchor.xml"]
    )
    members["anchor.xml"] = anchor.replace(b'metric id="1"', b'metric id="40"')
    members["40.data"], members["40.index"] = members.pop("1.data"), members.pop("1.index")


def huge_ids(members):
    members["anchor.xml"] = re.sub(
        rb'(region id|calleeId|cnode id)="', rb'\1="99999999999', members["anchor.xml"]
    )


def saved_on_windows(members):
    members["anchor.xml"] = b"\xef\xbb\xbf" + members["anchor.xml"].replace(b"\n", b"\r\n")


@pytest.mark.parametrize(
    "variant",
    [
        compress,
        big_endian,
        big_endian_compressed,
        dense,
        gzip_anchor,
        narrow_integers,
        ghost,
        other_ids,
        huge_ids,
        saved_on_windows,
    ],
)
def test_variants_of_the_format_give_the_same_values(path, members, variant):
    variant(members)
    assert_intact(pack(path, members))


@pytest.mark.parametrize(
    "variant", [compress, big_endian, big_endian_compressed, dense, gzip_anchor, narrow_integers, other_ids]
)
def test_cubelib_agrees_on_the_variants(path, members, variant):
    variant(members)
    assert_same_as_cubelib(pack(path, members), list(cube_call_tree(path)))


def test_bad_checksums_spare_blocks_and_any_member_order(path, members):
    with path.open("wb") as file:
        for name, content in reversed(members.items()):
            header = member_header(name, len(content))
            file.write(
                header[:148] + b"0000000\0" + header[156:] + content + bytes(-len(content) % 512 + 512)
            )
    assert_intact(path)


@pytest.mark.parametrize("magic", [b"CUBEX.DATA", b"ZCUBEX.DATA"])
def test_an_index_without_a_count_has_no_rows(path, members, magic):
    members["0.index"] = members["0.index"][:18]
    assert_refused(pack(path, members), "0 rows")
    members["0.data"] = magic
    assert not read_all(pack(path, members))["visits"].any()


def test_a_member_of_8_gib_is_stepped_over(path, members):
    rest = path.read_bytes()
    with path.open("wb") as file:
        file.write(member_header("large", 8**11 + 2))
        file.seek(8**11 + 512, 1)  # a hole, which takes no space
        file.write(rest)
    assert_intact(path)
    assert np.array_equal(read_all(pack(path, members, tarfile.GNU_FORMAT))["visits"], EXCLUSIVE_VALUES)


def test_locations_come_in_the_order_of_their_ids(path, members):
    members["anchor.xml"] = re.sub(
        rb'location Id="(\d)"',
        lambda found: b'location Id="%d"' % ((int(found[1]) + 1) % 3),
        members["anchor.xml"],
    )
    assert_intact(pack(path, members))
    with CubeReader(path) as profile:
        assert [location.group for location in profile.document.locations] == [2, 0, 1]


def test_names_that_are_not_valid_xml_text_are_spelled_out(path, members):
    edit(members, "anchor.xml", b"<name>a1<", b"<name>caf\xe9\x01<")
    with CubeReader(pack(path, members)) as profile:
        assert profile.document.regions[2].name == r"caf\xe9\x01"


@pytest.mark.parametrize("dtype", [b"RATE", b"TAU_ATOMIC", b"NDOUBLES(3)", b"HISTOGRAM(4)", b"NEW"])
def test_a_metric_that_is_not_plain_numbers_is_skipped_by_name(path, members, dtype):
    edit(members, "anchor.xml", b"UINT64", dtype)
    with CubeReader(pack(path, members)) as profile:
        assert list(profile.metrics) == ["time"]
        (warning,) = profile.warnings
        assert "'visits'" in warning and dtype.decode() in warning
        with pytest.raises(InputError, match="no stored metric 'visits'"):
            profile.exclusive("visits")


def test_a_negative_count_is_zero_and_warned_of(path):
    document = make_document([-1, 0, 0], ranks=2)
    document.metrics = [Metric("misses", kind=INCLUSIVE, dtype="UINT64")]
    write_cube(path, document, {"misses": np.array([[10, 2**64 - 5, 3], [1, 5000, 0]], np.uint64)})
    with CubeReader(path) as profile:
        assert profile.exclusive("misses").tolist() == [[12, 0, 3], [0, 5000, 0]]
        (warning,) = profile.warnings
        assert "'misses' is negative" in warning


def test_extremes_ignore_call_paths_without_a_row(path):
    document = make_document([-1, 0, 0], ranks=1)
    document.metrics = [Metric("low", dtype="MINDOUBLE"), Metric("high", dtype="MAXDOUBLE")]
    write_cube(path, document, {"low": [[5, 0, 3]], "high": [[5, 0, 7]]})
    with CubeReader(path) as profile:
        assert profile.inclusive("low").tolist() == [[3, 0, 3]]
        assert profile.inclusive("high").tolist() == [[7, 0, 7]]
    if shutil.which("cube_dump"):
        assert_same_as_cubelib(path)


def test_tasks_are_not_part_of_the_root(path):
    document = make_document([-1, 0, 0, 2], ranks=1)
    document.regions[2] = Region("TASKS", role="artificial")
    write_cube(path, document, {"time": [[10, 8, 6, 6]], "visits": [[1, 1, 0, 5]]})
    with CubeReader(path) as profile:
        assert profile.exclusive("time").tolist() == [[2, 8, 0, 6]]
        assert profile.inclusive("visits").tolist() == [[2, 1, 5, 5]]


@pytest.fixture
def clustered(path):
    """A loop of three iterations in two clusters: rank 0 has A, A, B and rank 1 has A, B, B."""
    document = make_document([-1, 0, 1, 2, 1, 4, 4, 0], ranks=2)
    document.regions[2].name, document.regions[4].name = "instance=1", "instance=2"
    document.call_nodes[6].region = 3  # both clusters call f3
    document.attributes = {"CLUSTERING": "SOON", "CLUSTER ROOT CNODE ID": "1", "CLUSTER ITERATION COUNT": "3"}
    document.attributes |= {f"CLUSTER MAPPING {n}": ids for n, ids in enumerate(["2,2", "2,4", "4,4"])}
    visits = np.array([[1, 0, 2, 8, 1, 3, 5, 1], [1, 0, 1, 7, 2, 6, 4, 1]])
    write_cube(path, document, {"visits": visits, "time": inclusive_values(document, visits) / 4})
    members = members_of(path)
    edit(members, "anchor.xml", b"SOON", b"ON")
    return pack(path, members)


def test_clustered_iterations_are_expanded(clustered):
    with CubeReader(clustered) as profile:
        names = [profile.document.regions[node.region].name for node in profile.document.call_nodes]
        assert " ".join(names) == "f0 f1 iteration=0 f3 iteration=1 f3 f5 iteration=2 f5 f3 f7"
        expected = [[1, 0, 1, 4, 1, 4, 0, 1, 3, 5, 1], [1, 0, 1, 7, 1, 2, 3, 1, 3, 2, 1]]
        assert profile.exclusive("visits").tolist() == (profile.exclusive("time") * 4).tolist() == expected
        assert profile.exclusive("visits", range(1, 2)).tolist() == expected[1:]
    with CubeReader(clustered, expand_iterations=False) as profile:
        assert len(profile.document.call_nodes) == 8


def test_cubelib_agrees_on_clustered_iterations(clustered):
    assert_same_as_cubelib(clustered, list(cube_call_tree(clustered)))


@pytest.mark.parametrize(
    ("old", "new", "limit", "cause"),
    [
        (b'value="3"', b'value="999999999999"', 100, "incomplete"),
        (b"2,4", b"2,7", 100, "not iterations"),
        (b"<rank>1<", b"<rank>2<", 100, "every rank"),
        (b"2,4", b"2,4", 5, "limit of 5 call paths"),
    ],
)
def test_iterations_that_cannot_be_expanded_stay_as_stored(clustered, monkeypatch, old, new, limit, cause):
    monkeypatch.setattr(iterations, "MAX_EXPANDED_CALL_NODES", limit)
    members = members_of(clustered)
    edit(members, "anchor.xml", old, new)
    with CubeReader(pack(clustered, members)) as profile:
        assert profile.exclusive("visits").sum() == 43 and len(profile.document.call_nodes) == 8
        assert cause in profile.warnings[0]


@pytest.mark.parametrize(("name", "encode"), [("old.cube", bytes), ("old.cube.gz", gzip.compress)])
def test_cube3(tmp_path, name, encode):
    (tmp_path / name).write_bytes(encode(CUBE3.encode()))
    with CubeReader(tmp_path / name) as profile:
        assert profile.exclusive("time").tolist() == [[1, 0.5], [2, 15]]
        assert profile.inclusive("visits", range(1, 2)).tolist() == [[4, 4]]
        assert [location.name for location in profile.document.locations] == ["first", "second"]
        assert [node.kind for node in profile.document.system_nodes] == ["machine", "node"]
        assert profile.document.topologies[0].coordinates == {1: (0,)}


def test_cube3_from_cubelib(tmp_path):
    run_cube("cube4to3", "-o", tmp_path / "old.cube", EXAMPLE / "profile.cubex")
    old, new = read_all(next(tmp_path.glob("old.cube*"))), read_all(EXAMPLE / "profile.cubex")
    for name in ("time", "visits", "bytes_sent"):
        np.testing.assert_allclose(old[name], new[name], rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("name", [*PUBLIC, "heat-quiet-36", "lulesh-8x2", "tiny-memory-4"])
@pytest.mark.filterwarnings("ignore:Detected invalid checksum")
def test_real_profiles_equal_pycubexr(real, name):
    with CubeReader(real(name)) as ours, CubexParser(real(name)) as theirs:
        nodes = theirs.all_cnodes()
        document = ours.document
        assert [document.regions[n.region].name for n in document.call_nodes] == [
            n.region.name for n in nodes
        ]
        summed = [
            m for m in ours.metrics.values() if ours.has_values(m.name) and m.dtype[:3] not in ("MIN", "MAX")
        ]
        assert len(summed) >= 2
        for metric in summed:
            values = theirs.get_metric_values(theirs.get_metric_by_name(metric.name))
            read = ours.inclusive if metric.kind == INCLUSIVE else ours.exclusive
            in_slabs = np.vstack([read(metric.name, locations) for locations in ours.slabs(20_000)])
            assert np.array_equal(in_slabs.T, [values.cnode_values(node) for node in nodes])


@pytest.mark.parametrize("name", PUBLIC + RECORDED)
def test_real_profiles_equal_cubelib(real, name):
    if "tasks" in name and is_cubelib_4_4():
        pytest.skip("CubeLib 4.4 subtracts TASKS from the root, which can give it a negative time")
    tree = cube_call_tree(real(name))
    with CubeReader(real(name)) as profile:
        order = profile.call_node_ids or list(tree)
        document = profile.document
        assert [document.regions[node.region].name for node in document.call_nodes] == [
            tree[n] for n in order
        ]
    assert_same_as_cubelib(real(name), order)


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("0.index", b"CUBEX", b"CUBEY", r"0\.index does not start with"),
        ("0.index", b"\0\0\1\x09\0\0\0", b"\0\0\1\xff\xff\xff\xff", "4294967295 rows for 9 call paths"),
        ("0.index", b"\0\0\1\x09", b"\0\0\2\x09", "unknown format 2"),
        ("0.index", b"\x07\0\0\0\x08", b"\x08\0\0\0\x07", "not ascending"),
        ("0.index", b"\x08", b"\x09", "not ascending"),
        ("0.index", b"\x08\0\0\0", b"", r"0\.index is cut short"),
        ("0.data", b"CUBEX", b"CUBEY", r"0\.data does not start with"),
        ("0.data", struct.pack("<Q", 27), b"", "has 218 bytes, but 9 rows of 3 locations take 226"),
        ("anchor.xml", b"</cube>", b"", r"anchor\.xml is cut short"),
        ("anchor.xml", b'calleeId="3"', b'calleeId="30"', r"line \d+ of anchor\.xml.*calleeId 30"),
        ("anchor.xml", b'cnode id="3"', b'cnode id="2"', "two <cnode> have the id 2"),
        ("anchor.xml", b'cnode id="3"', b'cnode id="x"', "no whole number as its id"),
        ("anchor.xml", b'metric id="1"', b'metric id="0"', "two metrics"),
        ("anchor.xml", b'location Id="1"', b'location Id="4000000000"', "none has the id 1"),
        ("anchor.xml", b"<cube ", b'<!DOCTYPE cube [<!ENTITY e SYSTEM "secret.txt">]><cube ', "DOCTYPE"),
    ],
)
def test_damaged_members_are_refused(path, members, name, old, new, cause):
    edit(members, name, old, new)
    assert_refused(pack(path, members), cause)


@pytest.mark.parametrize("name", ["anchor.xml", "1.data", "1.index"])
def test_a_missing_member_is_refused(path, members, name):
    del members[name]
    assert_refused(pack(path, members), name)


@pytest.mark.parametrize("anchor_first", [False, True])
def test_a_file_cut_anywhere_is_refused(path, members, anchor_first):
    whole = pack(path, dict(reversed(members.items())) if anchor_first else members).read_bytes()
    for size in range(256, len(whole.rstrip(b"\0")), 256):
        path.write_bytes(whole[:size])
        assert_refused(path, "cut short")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"just text", "not CUBE's XML"),
        (b"<html></html>", "not a CUBE profile"),
        (b'<cube version="3.0"></cube>', "defines no metrics"),
        (gzip.compress(CUBE3.encode(), mtime=0)[:-30], "gzip data"),
        (gzip.compress(member_header("anchor.xml", 0), mtime=0), "gunzip"),
        (CUBE3.replace("3 4", "3").encode(), "1 values for 2 threads"),
        (CUBE3.replace("0.5", "0,5").encode(), "not a number"),
        (CUBE3.replace("3 4", "3 1e30").encode(), "64-bit"),
        (
            re.sub("(?s)<severity>.*</severity>", "", CUBE3).replace('"3.0"', '"4.4"').encode(),
            "only the anchor",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_refused(path, content, cause):
    path.write_bytes(content)
    assert_refused(path, cause)


def test_a_missing_file_or_a_directory_is_refused(path):
    assert_refused(path, "No such file")
    assert_refused(path.parent, "not a regular file")


def test_a_compressed_row_of_the_wrong_size_is_refused(path, members):
    members["0.data"] = members["0.data"][:-8]
    compress(members)
    assert_refused(pack(path, members), r"row 8 of 0\.data does not unpack to 24 bytes")


@pytest.mark.parametrize(
    ("module", "limit"),
    [
        (xml_stream, "MAX_GZIPPED_XML_BYTES"),
        (xml_stream, "MAX_XML_DEPTH"),
        (rows, "MAX_UNPACKED_METRIC_BYTES"),
        (reader, "MAX_VALUES_PER_READ"),
    ],
)
def test_limits_are_stated(path, members, monkeypatch, module, limit):
    compress(members)
    gzip_anchor(members)
    monkeypatch.setattr(module, limit, 5)
    assert_refused(pack(path, members), "the limit of 5")


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.slow
def test_random_damage_never_gives_a_traceback(path, members, compressed):
    if compressed:
        compress(members)
    whole = pack(path, members).read_bytes()
    random, refused = np.random.default_rng(1), 0
    for place in random.choice(np.flatnonzero(np.frombuffer(whole, "u1")), 400):
        path.write_bytes(whole[:place] + bytes([random.choice(list(b"09-<x \0\xff"))]) + whole[place + 1 :])
        try:
            read_all(path)
        except InputError:
            refused += 1
    assert refused > 100
