"""The estimator, against public readings and against a queue whose waits are known."""

import numpy as np
import pytest

from scorep_sigclust.analyses.latency.counters.pairs import builtin_pairs
from scorep_sigclust.analyses.latency.counters.recognition import recognise
from scorep_sigclust.analyses.latency.estimates.estimate import estimate


def match_of(names, cpu=None):
    return recognise(list(names), builtin_pairs(), cpu).best


def estimate_of(counts, cpu=None, **options):
    return estimate(match_of(counts, cpu), list(counts.values()), **options)


def test_l1_reading_from_the_linux_mailing_list():
    # lkml.kernel.org/r/20181120050635.4215-1-andi@firstfloor.org, where perf prints 14.0
    counts = {
        "l1d_pend_miss.pending": 279204,
        "mem_load_retired.l1_miss": 4784,
        "mem_load_retired.fb_hit": 15188,
    }
    assert round(estimate_of(counts).cycles, 1) == 14.0


def test_zen4_reading_from_linux_commit_498d3486376b():
    counts = {"l3_xi_sampled_latency.all": 921446, "l3_xi_sampled_latency_requests.all": 54210}
    result = estimate_of(counts, "genoa")
    assert (round(result.ns, 1), result.cycles) == (170.0, None)
    assert estimate_of(counts, "bergamo").ns == pytest.approx(3 * result.ns)
    assert match_of(counts) is None, "the scale depends on the size of the L3"


def test_zen4_reading_from_gapbs():
    # bench/RESULTS.md of github.com/nekronos/gapbs: 17.66 a cycle, and never 32 misses in flight
    match = match_of(["ls_alloc_mab_count", "ls_mab_alloc.all_allocations"], "zen4")
    assert 16 < match.occupancy[0] * 17.66 < 32


def test_caching_agent_reading_from_perfspect_issue_37():
    event = "uncore_cha_0/event={},umask=0x21,config1=0x4043200000000/".format
    counts = {event("0x36"): 121654771, event("0x35"): 590030, "cycles": 10**9}
    result = estimate_of(counts, "cascadelake")
    assert match_of(counts, "cascadelake").pair.variant == "local"
    assert round(result.cycles, 1) == 206.2
    assert not match_of(counts, "cascadelake").ticks, "core cycles are not the clock of a caching agent"


def test_a64fx_subtracts_what_it_overcounts():
    assert estimate_of({"r308": 60000, "r309": 400, "r396": 70, "r370": 30}, "a64fx").cycles == 200


def test_cycles_to_ns():
    counts = {"r1060": 450_000, "r10b0": 2000, "cycles": 5 * 10**9}
    assert estimate_of(counts, "skx", hertz=1e9).ns == pytest.approx(225)
    assert estimate_of(counts, "skx").ns is None


@pytest.mark.parametrize(
    ("occupancy", "requests", "problem"),
    [
        (500, 0, "no requests"),
        (0, 500, "did not count"),
        (np.uint64(2**64 - 5), 500, "wrapped"),
        (100, 500, "that fast"),
        (10**12, 500, "that long"),
        (500, -1, "wrapped"),
        (float("nan"), 500, "no value"),
    ],
)
def test_no_number_from_bad_counts(occupancy, requests, problem):
    result = estimate_of({"r1060": occupancy, "r10b0": requests}, "skx", hertz=1e9)
    assert result.latency is None and problem in result.problem


def test_few_requests_are_flagged():
    flags = [estimate_of({"r1060": 10**6, "r10b0": n}, "skx").few_requests for n in (999, 1000)]
    assert flags == [True, False]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_bursty_queue_with_requests_that_cross_region_borders(seed):
    """Bursts queue at four banks. Regions A and B alternate; A's larger bursts wait longer."""
    random = np.random.default_rng(seed)
    span, regions = 100_000, 20
    free_at, issued, done = [0] * 4, [], []
    for time in np.sort(random.integers(0, span * regions, 2500)):
        for _ in range(random.integers(1, 4 if time // span % 2 else 16)):
            bank = random.integers(4)
            free_at[bank] = max(free_at[bank], time) + random.integers(40, 120)
            issued.append(time)
            done.append(free_at[bank] + 100)
    issued, done = np.array(issued), np.array(done)

    # What the hardware does: add the number in flight, every cycle.
    cycles = done.max() + 1
    starts = np.bincount(issued, minlength=cycles)
    in_flight = np.cumsum(starts - np.bincount(done, minlength=cycles))
    match = match_of(["r1060", "r10b0", "r1001060"], "skx")
    for region in (0, 1):
        inside = np.arange(cycles) // span % 2 == region
        result = estimate(match, [counter[inside].sum() for counter in (in_flight, starts, in_flight > 0)])
        assert result.cycles == pytest.approx((done - issued)[issued // span % 2 == region].mean(), rel=0.02)
        assert result.parallelism == pytest.approx(in_flight[inside & (in_flight > 0)].mean())
