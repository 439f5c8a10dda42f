"""The table of pairs, the CPUs, formulas, and the advice on what to record."""

import ctypes.util
import json
import os
import re
import subprocess
import sys

import pytest
from support import missing
from support.latency import latency_command as main

from scorep_sigclust.analyses.latency.counters.advice import pairs_to_record, what_to_record
from scorep_sigclust.analyses.latency.counters.cpus import CPUS, identify_cpu, resolve_cpu
from scorep_sigclust.analyses.latency.counters.formula import parse_pair
from scorep_sigclust.analyses.latency.counters.pairs import builtin_pairs
from scorep_sigclust.analyses.latency.counters.recognition import recognise
from scorep_sigclust.analyses.latency.live.perf_session import perf_events
from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.counters import CounterEvent, CounterPair

PAIRS = builtin_pairs()

ENCODE = """
import ctypes, json, sys
library = ctypes.CDLL(sys.argv[1])
library.pfm_initialize()
def encode(name):
    codes, full = ctypes.POINTER(ctypes.c_uint64)(), ctypes.c_char_p()
    index, count = ctypes.c_int(), ctypes.c_int()
    outputs = map(ctypes.byref, (full, index, codes, count))
    assert library.pfm_get_event_encoding(name.encode(), 8, *outputs) == 0, name
    return codes[0] & ~0x530000, full.value.decode()  # without the enable and mode bits
print(json.dumps([encode(name) for name in sys.argv[2:]]))
"""


def test_names_are_unique_and_refer_to_known_things():
    names = [pair.name for pair in PAIRS]
    assert len(set(names)) == len(names)
    for pair in PAIRS:
        assert pair.source and pair.caveat and (pair.cpus or pair.is_probe)
        assert set(pair.cpus) <= {cpu.name for cpu in CPUS}
        assert pair.variant_of in ("", *names)


@pytest.mark.parametrize(
    ("pmu", "name"),
    [
        ("hsw_ep", "haswell-l2"),
        ("skx", "skylake-l3"),
        ("skx", "skylake-l1"),
        ("icx", "skylake-l3"),
        ("icx", "haswell-l2"),
        ("spr", "rapids-l1"),
        ("amd64_fam19h_zen3", "zen3-l1"),
    ],
)
def test_libpfm_gives_the_same_codes_and_we_read_its_spelling(pmu, name):
    library = ctypes.util.find_library("pfm") or missing("libpfm4 is not installed")
    if os.uname().machine != "x86_64":
        missing("libpfm4 has the x86 tables only on x86")
    pair = parse_pair(name, PAIRS)
    events = [*pair.events, *filter(None, [pair.pending])]
    command = [sys.executable, "-c", ENCODE, library, *(event.name for event in events)]
    encoded = json.loads(subprocess.check_output(command, env=os.environ | {"LIBPFM_FORCE_PMU": pmu}))
    assert [code for code, _ in encoded] == [event.code for event in events]
    match = recognise([full for _, full in encoded], PAIRS, chosen=pair if pair.doubt else None).best
    assert (match.pair, bool(match.pending)) == (pair, bool(pair.pending))


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: pair.name)
def test_every_pair_is_found_by_its_names_and_by_what_we_ask_perf_for(pair):
    by_name = [event.name for event in pair.events]
    asked = perf_events(pair).replace("{", "").replace("}", "").replace(",config1", ";config1")
    by_code = [name.replace(";", ",") for name in asked.split(",")]
    for cpu in pair.cpus:
        for names in (by_name, by_code):
            found = recognise(names, PAIRS, cpu, pair if pair.doubt else None)
            assert (found.best.pair, found.messages) == (pair, ())
        assert bool(found.best.ticks) == bool(pair.per_thread or pair.ticks)


@pytest.mark.parametrize("cpu", [cpu.name for cpu in CPUS])
def test_printed_settings_can_be_sourced_and_are_recognised(cpu, capsys):
    assert main(["counters", "--cpu", cpu]) == 0
    script = capsys.readouterr().out + '\necho "$SCOREP_METRIC_PERF"'
    names = subprocess.check_output(["sh", "-ec", script], text=True).strip().split(",")
    found = recognise(names, PAIRS, cpu)
    assert [match.pair for match in found.matches] == pairs_to_record(cpu, PAIRS)
    assert None not in (found.cycles, found.instructions)


@pytest.mark.parametrize("cpu", [cpu.name for cpu in CPUS])
def test_printed_settings_leave_a_counter_to_the_nmi_watchdog(cpu, capsys):
    """With hyper-threading, Intel has four counters up to Cascade Lake, and eight from Ice Lake."""
    main(["counters", "--cpu", cpu])
    settings = re.findall(r"export SCOREP_METRIC_\w+=(.*)", capsys.readouterr().out)
    counters = 4 + 2 if cpu in ("haswell", "broadwell", "skylake", "cascadelake") else 6
    counters = 8 + 2 if cpu == "icelake" or cpu.endswith("rapids") else counters  # and two fixed ones
    assert settings and all(len(setting.split(",")) < counters for setting in settings)


def test_a_zen4_with_a_small_l3_is_told_apart():
    assert identify_cpu(x86("AuthenticAMD", 25, 0xA0), small_l3=True) == "zen4c"


def test_advice_names_the_setting():
    assert "SCOREP_METRIC_PERF=cycles,r1060,r10b0,instructions" in what_to_record(PAIRS, "Cascade Lake")
    assert "SCOREP_METRIC_PERF=cycles,r1020,r1021,r120,r121" in what_to_record(PAIRS, "SPR")
    assert "no reliable per-thread" in what_to_record(PAIRS, "zen2")
    assert "OFFCORE_REQUESTS:L3_MISS_DEMAND_DATA_RD" in what_to_record(PAIRS)


def x86(vendor, family, model, stepping=0):
    return f"vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nstepping\t: {stepping}\n"


@pytest.mark.parametrize(
    ("cpuinfo", "pmus", "expected"),
    [
        (x86("GenuineIntel", 6, 85, 4), [], "skylake"),
        (x86("GenuineIntel", 6, 85, 7), [], "cascadelake"),
        (x86("GenuineIntel", 6, 143, 8), [], "sapphirerapids"),
        (x86("GenuineIntel", 6, 151), [], None),
        (x86("AuthenticAMD", 23, 1), [], None),
        (x86("AuthenticAMD", 23, 49), [], "zen2"),
        (x86("AuthenticAMD", 25, 1), [], "zen3"),
        (x86("AuthenticAMD", 25, 17), [], "zen4"),
        (x86("AuthenticAMD", 25, 0xB0), [], "zen4"),
        (x86("AuthenticAMD", 26, 2), [], "zen5"),
        (x86("AuthenticAMD", 26, 0x50), [], None),
        ("CPU implementer\t: 0x46\nCPU part\t: 0x001\n", [], "a64fx"),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n", [], "neoverse-v2"),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xd4f\n", ["nvidia_scf_pmu_0"], "grace"),
        ("cpu\t: POWER9\n", [], None),
    ],
)
def test_cpu_is_identified(cpuinfo, pmus, expected):
    assert identify_cpu(cpuinfo, pmus) == expected


def test_unknown_cpu_lists_the_known_ones():
    with pytest.raises(UsageError, match=r"'pentium'.*icelake"):
        resolve_cpu("pentium")


def test_a_plugin_brings_its_own_pair_and_cpu():
    own = CounterPair("hbm", "hbm", (CounterEvent("WAIT", 0x77),), (CounterEvent("N", 0x78),), cpus=("rhea",))
    assert recognise(["n", "wait"], [*PAIRS, own]).best.pair is own
    assert recognise(["r77", "r78"], [*PAIRS, own], "Rhea").best.pair is own
    assert "r77,r78" in what_to_record([*PAIRS, own], "rhea")


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("a/b", "a / b"),
        (" 4 * A:x.y / ( b+c - d-e ) ", "4 * A:x.y / (b + c - d-e)"),
        ("task-clock/page-faults, clock=NS", "task-clock / page-faults"),
        (
            "cpu/event=0x60,umask=1/ / cpu/event=0xb0/u,level=l2-miss",
            "cpu/event=0x60,umask=1/ / cpu/event=0xb0/u",
        ),
        ("Zen3-L1", "4 * ALLOC_MAB_COUNT / MAB_ALLOCATION_BY_TYPE:ALL"),
    ],
)
def test_formula(text, formula):
    assert parse_pair(text, PAIRS).formula == formula


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a",
        "a,b",
        "a/",
        "a/b/c",
        "a/b+c",
        "0*a/b",
        "-1*a/b",
        "1,5*a/b",
        "a/b*2",
        "a/b,clock=x",
        "a/b,lvl=x",
    ],
)
def test_bad_formula(text):
    with pytest.raises(UsageError, match="counter pair"):
        parse_pair(text, PAIRS)


def test_the_main_job_imports_nothing_heavy():
    modules = ", ".join(
        f"scorep_sigclust.analyses.latency.{name}"
        for name in ("counters.advice", "counters.pairs", "counters.formula")
    )
    script = f"""
import sys, scorep_sigclust.model
before = set(sys.modules)
import {modules}
print(*{{"numpy", "subprocess", "argparse"}} & (set(sys.modules) - before))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
