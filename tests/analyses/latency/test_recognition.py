"""Finding pairs among recorded names."""

import otf2
import pytest
from support import EXAMPLE

from scorep_sigclust.analyses.latency.counters.formula import parse_pair
from scorep_sigclust.analyses.latency.counters.pairs import builtin_pairs
from scorep_sigclust.analyses.latency.counters.recognition import recognise
from scorep_sigclust.analyses.latency.estimates.proxies import find_proxies
from scorep_sigclust.errors import UsageError

PAIRS = builtin_pairs()
OCCUPANCY = "OFFCORE_REQUESTS_OUTSTANDING:L3_MISS_DEMAND_DATA_RD"
REQUESTS = "OFFCORE_REQUESTS:L3_MISS_DEMAND_DATA_RD"


def metric_names(directory):
    with otf2.reader.open(str(directory / "traces.otf2")) as archive:
        return [member.name for member in archive.definitions.metric_members]


def test_example_trace():
    names = metric_names(EXAMPLE)
    found = recognise(names, PAIRS)
    assert (found.best.occupancy_name, found.best.requests_name) == (OCCUPANCY, REQUESTS)
    assert (names[found.cycles], names[found.instructions]) == ("PAPI_TOT_CYC", "PAPI_TOT_INS")
    assert (len(found.matches), found.best.pair.level, found.messages) == (1, "l3-miss", ())


def value_of(proxy, totals):
    return proxy.of(totals[proxy.numerator], totals[proxy.denominator])


def test_presets_give_a_proxy_and_no_latency(trace):
    names = metric_names(trace("pipit-ping-pong-papi"))
    assert recognise(names, PAIRS).best is None
    (proxy,) = find_proxies(names)
    assert proxy.label == "L2 misses per 1000 cycles (proxy, not a latency)"
    assert value_of(proxy, [2000, 6, 99]) == 3


def test_proxies():
    proxies = find_proxies(["papi_tot_ins", "cycles", "PAPI_L3_TCM", "PAPI_RES_STL", "LLC-load-misses"])
    values = {proxy.name: value_of(proxy, [4000, 8000, 20, 2000, 7]) for proxy in proxies}
    assert values == {"l3-mpki": 5, "stall-percent": 25, "stall-per-miss": 100}
    assert all("proxy" in proxy.label and value_of(proxy, [0] * 5) is None for proxy in proxies)


@pytest.mark.parametrize(
    "spell",
    [
        str.lower,
        lambda name: name.replace(":", "."),
        "skx::{}".format,
        "perf_event:::ICX::{}:u=1:k=0".format,
        "{}:u".format,
        "{}:uk".format,
        "{}:c=0:i=0:period=100".format,
        " {} ".format,
        lambda name: f"cpu/{name.lower().replace(':', '.')}/u",
    ],
)
def test_spellings(spell):
    match = recognise(["x", spell(REQUESTS), spell(OCCUPANCY)], PAIRS).best
    assert (match.occupancy, match.requests) == ({2: 1}, {1: 1})


@pytest.mark.parametrize("modifier", [":c=1", ":c=6", ":cmask=2", ":e", ":i=1", ":t=1", ":k", "_GE_6"])
def test_modifiers_that_change_the_event_make_no_pair(modifier):
    found = recognise([OCCUPANCY + modifier, REQUESTS], PAIRS)
    assert found.best is None
    assert REQUESTS in found.messages[0]


def test_a_counter_mask_of_one_gives_the_pending_cycles():
    match = recognise([f"{OCCUPANCY}:c=1", OCCUPANCY, REQUESTS], PAIRS).best
    assert (match.pending, match.occupancy) == ({0: 1}, {1: 1})


@pytest.mark.parametrize(
    "names",
    [
        ["r1060", "r10b0"],
        ["r01060_occ", "r0x10B0"],
        ["cpu/event=0x60,umask=0x10/", "cpu/config=0x10b0,name=requests/"],
    ],
)
def test_raw_codes_need_the_cpu(names):
    unknown, right, wrong = (recognise(names, PAIRS, cpu) for cpu in (None, "icx", "spr"))
    assert right.best.occupancy == {0: 1}
    assert unknown.best is None and "give --cpu" in unknown.messages[0]
    assert wrong.best is None and "not on sapphirerapids" in wrong.messages[0]


def test_names_whose_scale_depends_on_the_cpu():
    names = ["ALLOC_MAB_COUNT", "MAB_ALLOCATION_BY_TYPE:ALL"]
    unknown = recognise(names, PAIRS)
    assert unknown.best is None and "--cpu (zen3, zen4, zen4c, zen5)" in unknown.messages[0]
    assert recognise(names, PAIRS, "zen4").best.occupancy == {0: 1}
    assert recognise(names, PAIRS, "zen5").best.occupancy == {0: 1}
    assert recognise([f"amd64_fam19h_zen4::{name}" for name in names], PAIRS).best.occupancy == {0: 1}


def test_a_scale_in_doubt_needs_the_name_of_its_pair():
    found = recognise(["r5f", "r7f41"], PAIRS, "zen3")
    assert found.best is None and len(found.messages) == 1 and "--pair zen3-l1" in found.messages[0]
    assert recognise(["r5f", "r7f41"], PAIRS, "zen3", parse_pair("zen3-l1", PAIRS)).best.occupancy == {0: 4}


def test_names_as_a_profile_of_scorep_9_has_them():
    typed = ["cache-misses", "cache-references", "stalled-cycles-backend", "cpu-cycles", "task-clock"]
    typed += [
        "inst_retired.any",
        "l1d_pend_miss.pending",
        "mem_load_retired.l1_miss",
        "mem_load_retired.fb_hit",
    ]
    stored = [name.replace("-", "_").replace(".", "_") for name in typed]
    assert len(find_proxies(stored)) == 4 and find_proxies(stored) == find_proxies(typed)
    found = recognise(stored, PAIRS)
    assert (found.best.pair.name, found.cycles, found.task_clock, found.instructions) == (
        "skylake-l1",
        3,
        4,
        5,
    )
    assert recognise(stored, PAIRS, chosen=parse_pair("task-clock/cache-misses")).best.requests == {0: 1}


def test_partial_pair_says_what_is_missing():
    found = recognise(["L1D_PEND_MISS.PENDING", "MEM_LOAD_RETIRED.L1_MISS"], PAIRS)
    (message,) = found.messages
    assert found.best is None and message.endswith("also needs MEM_LOAD_RETIRED:FB_HIT")


def test_an_event_recorded_twice_counts_once():
    match = recognise([OCCUPANCY, "r1060", REQUESTS, "cycles", "PAPI_TOT_CYC"], PAIRS, "skx").best
    assert (match.occupancy, match.ticks) == ({0: 1}, {3: 1})


def test_reference_cycles_are_not_cycles():
    assert recognise(["ref-cycles", "PAPI_REF_CYC", "cycles:k", "arm_cmn/cycles/"], PAIRS).cycles is None


def cha(number, event):
    return f"spr_unc_cha{number}::UNC_CHA_{event}:cpu=0"


def test_caching_agents_are_summed_where_both_sides_were_recorded():
    events = ["TOR_OCCUPANCY:IA_MISS_DRD", "TOR_INSERTS:IA_MISS_DRD", "CLOCKTICKS"]
    names = [cha(number, event) for number in (0, 1) for event in events] + [cha(2, events[0])]
    found = recognise(names, PAIRS)
    assert (found.best.occupancy, found.best.requests) == ({0: 1, 3: 1}, {1: 1, 4: 1})
    assert found.best.ticks == {2: 0.5, 5: 0.5}
    assert not found.best.pair.per_thread
    assert names[6] in found.messages[0]


def test_order_and_variants():
    shared = [
        cha(0, f"TOR_{side}:IA_MISS_DRD{share}")
        for share in ("_REMOTE", "_LOCAL", "")
        for side in ("OCCUPANCY", "INSERTS")
    ]
    matches = recognise([*shared, "r120", "r121", "r1020", "r1021"], PAIRS, "spr").matches
    assert [match.pair.name for match in matches] == ["rapids-l3", "rapids-l2", "rapids-cha"]
    assert {name: part.occupancy for name, part in matches[2].variants.items()} == {
        "remote": {0: 1},
        "local": {2: 1},
    }


def test_chosen_pair_comes_first_and_needs_no_cpu():
    names = [OCCUPANCY, REQUESTS, "r160", "r1b0"]
    for text in ("2*r160/r1B0", "haswell-l2"):
        found = recognise(names, PAIRS, chosen=parse_pair(text, PAIRS))
        assert [match.counters for match in found.matches] == [{2, 3}, {0, 1}]
        assert found.messages == ()


def test_chosen_pair_has_to_be_recorded():
    with pytest.raises(UsageError, match="b not recorded; the counters are a, c"):
        recognise(["a", "c"], PAIRS, chosen=parse_pair("a/b"))


def test_terms_of_the_amd_l3_give_the_sampled_pair():
    terms = "umask=0x3f,enallcores=0x1,enallslices=0x1,sliceid=0x3,threadmask=0x3"
    names = [f"amd_l3/event={event},{terms}/" for event in ("0xac", "0xad")]
    assert recognise(names, PAIRS, "zen5").best.pair.name == "zen4-l3"


def test_a_scale_that_would_overflow_is_refused():
    with pytest.raises(UsageError, match="must be between"):
        parse_pair("1e308*A/B")
