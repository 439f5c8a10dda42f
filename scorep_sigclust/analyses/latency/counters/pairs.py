"""Lists the built-in counter pairs."""

from dataclasses import replace
from functools import cache

from scorep_sigclust.model.counters import CounterEvent as Event
from scorep_sigclust.model.counters import CounterPair

_HASWELL = ("haswell", "broadwell")
_SKYLAKE = ("skylake", "cascadelake")
_RAPIDS = ("sapphirerapids", "emeraldrapids", "graniterapids")

_PERFMON = "Intel's event and metric files, github.com/intel/perfmon"
_LIBPFM = "the event tables of libpfm4 in PAPI 7.2"
_LINUX = "the vendor events and metrics of Linux perf"
_PPR = f"AMD's Processor Programming Reference 55901, and {_LINUX}"
_A64FX = "Fujitsu's A64FX Microarchitecture Manual 1.8.1 and PMU Events Errata 1.0"
_OUR_PAIRING = "The vendor does not publish this ratio; the pairing is ours."

_COUNTER_MASK_1 = 1 << 24

PROBE = CounterPair(
    "probe",
    "probe",
    (Event("probe_ns"),),  # as in hooks/probe/plugin.c
    (Event("probe_loads"),),
    clock="ns",
    scope="numa-domain",
    source="loads that a thread of ours times beside the program",
    caveat="The probe measures how slow the node's memory is while the program runs, "
    "not the program's own requests.",
)


def _pending(occupancy: Event, *names: str) -> Event:
    """Return the event that counts ticks with a request in flight: the occupancy with a mask of 1.

    libpfm4 may repeat the mask after a name that implies it.
    """
    assert occupancy.code is not None
    aliases = (*names, *(f"{name}:c=1" for name in names))
    return Event(f"{occupancy.name}:c=1", occupancy.code | _COUNTER_MASK_1, aliases)


def _offcore(
    name: str, level: str, cpus: tuple[str, ...], umask: str, codes: tuple[int, int], caveat: str
) -> CounterPair:
    """Return a pair of requests that leave an Intel core. `codes` are the occupancy and the requests."""
    outstanding = "OFFCORE_REQUESTS_OUTSTANDING"
    occupancy = Event(f"{outstanding}:{umask}", codes[0])
    return CounterPair(
        name,
        level,
        (occupancy,),
        (Event(f"OFFCORE_REQUESTS:{umask}", codes[1]),),
        pending=_pending(occupancy, f"{outstanding}:CYCLES_WITH_{umask}", f"{outstanding}:{umask}_CYCLES"),
        cpus=cpus,
        source=_PERFMON,
        caveat=caveat,
    )


def _intel_l1(name: str, cpus: tuple[str, ...], *requests: Event) -> CounterPair:
    occupancy = Event("L1D_PEND_MISS:PENDING", 0x148)
    return CounterPair(
        name,
        "l1-miss",
        (occupancy,),
        requests,
        pending=_pending(occupancy, "L1D_PEND_MISS:PENDING_CYCLES"),
        cpus=cpus,
        source=_PERFMON,
        caveat="Includes loads that L2 or L3 serves, and loads that join a miss already in flight.",
    )


def _intel_core() -> list[CounterPair]:
    l3_caveat = (
        "Demand reads only. The wait is counted from when the core learns of the miss, so it is below "
        "the load-to-use latency. Intel has deprecated the event on Ice Lake-SP."
    )
    l2_caveat = "Demand reads only, L3 hits included. Intel lists errata for it on Haswell and Broadwell."
    l3 = "L3_MISS_DEMAND_DATA_RD"
    l2 = "DEMAND_DATA_RD"
    skylake_on = (*_SKYLAKE, "icelake")
    return [
        _offcore("skylake-l3", "l3-miss", skylake_on, l3, (0x1060, 0x10B0), l3_caveat),
        _offcore("rapids-l3", "l3-miss", _RAPIDS, l3, (0x1020, 0x1021), l3_caveat),
        _offcore("haswell-l2", "l2-miss", _HASWELL + skylake_on, l2, (0x160, 0x1B0), l2_caveat),
        _offcore("rapids-l2", "l2-miss", _RAPIDS, l2, (0x120, 0x121), "Demand reads only, L3 hits included."),
        _intel_l1(
            "skylake-l1",
            skylake_on,
            Event("MEM_LOAD_RETIRED:L1_MISS", 0x8D1, ("MEM_LOAD_UOPS_RETIRED:L1_MISS",)),
            Event(
                "MEM_LOAD_RETIRED:FB_HIT",
                0x40D1,
                ("MEM_LOAD_RETIRED:HIT_LFB", "MEM_LOAD_UOPS_RETIRED:HIT_LFB"),
            ),
        ),
        _intel_l1("rapids-l1", _RAPIDS, Event("MEM_LOAD_COMPLETED:L1_MISS_ANY", 0xFD43)),
    ]


def _cha(
    name: str, cpus: tuple[str, ...], umask: str, ticks: int, variants: dict[str, tuple[int, int]]
) -> list[CounterPair]:
    """Return the pairs of Intel's caching agent.

    `variants` gives the bits beside the event number, and the filter, of each share of the requests.
    """
    pairs = []
    for variant, (bits, filter_) in variants.items():
        suffix = f"{umask}_{variant.upper()}" if variant else umask
        pairs.append(
            CounterPair(
                f"{name}-{variant}" if variant else name,
                "l3-miss",
                (Event(f"UNC_CHA_TOR_OCCUPANCY:{suffix}", bits | 0x36, filter=filter_),),
                (Event(f"UNC_CHA_TOR_INSERTS:{suffix}", bits | 0x35, filter=filter_),),
                clock="uncore",
                scope="socket",
                cpus=cpus,
                source=_PERFMON,
                caveat="Demand reads only, timed in the caching agent: the way to the core is left out.",
                pmu="uncore_cha",
                ticks=Event("UNC_CHA_CLOCKTICKS", ticks),
                variant=variant,
                variant_of=name if variant else "",
            )
        )
    return pairs


def _imc(name: str, cpus: tuple[str, ...], channels: dict[str, tuple[int, int]], ticks: int) -> CounterPair:
    """Return the pair of Intel's memory controller, from the two codes of each pseudo-channel."""
    occupancy = []
    requests = []
    for channel, (occupancy_code, insert_code) in channels.items():
        occupancy.append(Event(f"UNC_M_RPQ_OCCUPANCY_{channel}".rstrip("_"), occupancy_code))
        requests.append(Event(f"UNC_M_RPQ_INSERTS:{channel}".rstrip(":"), insert_code))
    return CounterPair(
        name,
        "memory-queue",
        tuple(occupancy),
        tuple(requests),
        clock="uncore",
        scope="socket",
        cpus=cpus,
        source=_PERFMON,
        caveat="Only the time in the read queue of the memory controller.",
        pmu="uncore_imc",
        ticks=Event("UNC_M_CLOCKTICKS", ticks),
    )


def _intel_uncore() -> list[CounterPair]:
    # Skylake has no names for the local and remote filters, so only their raw codes get recorded.
    filters = {"": 0x40433, "local": 0x40432, "remote": 0x40431}
    extensions = {"": 0xC817FE, "local": 0xC816FE, "remote": 0xC8177E, "ddr": 0xC81786}
    filtered = {variant: (0x2100, bits << 32) for variant, bits in filters.items()}
    extended = {variant: (bits << 32 | 0x100, 0) for variant, bits in extensions.items()}
    two_channels = {"PCH0": (0x80, 0x110), "PCH1": (0x81, 0x210)}
    four_channels = {
        "SCH0_PCH0": (0x80, 0x1010),
        "SCH0_PCH1": (0x81, 0x2010),
        "SCH1_PCH0": (0x82, 0x4010),
        "SCH1_PCH1": (0x83, 0x8010),
    }
    return [
        *_cha("skylake-cha", _SKYLAKE, "IA_MISS_DRD", 0x00, filtered),
        *_cha("icelake-cha", ("icelake",), "IA_MISS_DRD", 0x00, extended),
        *_cha("rapids-cha", _RAPIDS, "IA_MISS_DRD", 0x01, extended),
        *_cha(
            "sierraforest-cha", ("sierraforest",), "IA_MISS_DRD_OPT", 0x01, {"": (0xC827FE << 32 | 0x100, 0)}
        ),
        _imc("skylake-imc", _SKYLAKE, {"": (0x80, 0x10)}, 0x00),
        _imc("icelake-imc", ("icelake",), two_channels, 0x00),
        _imc("rapids-imc", ("sapphirerapids", "emeraldrapids"), two_channels, 0x101),
        _imc("graniterapids-imc", ("graniterapids", "sierraforest"), four_channels, 0x101),
    ]


def _amd() -> list[CounterPair]:
    allocations = Event("MAB_ALLOCATION_BY_TYPE:ALL", 0x7F41, ("ls_mab_alloc.all_allocations",))
    zen4_l1 = CounterPair(
        "zen4-l1",
        "l1-miss",
        (Event("ALLOC_MAB_COUNT", 0x5F, ("ls_alloc_mab_count",)),),
        (allocations,),
        cpus=("zen4", "zen4c"),
        # Not libpfm4, which repeats Zen 3's divisor for Zen 4. Published readings show that there is none.
        source=_LINUX,
        caveat=f"Includes prefetches, and misses that L2 or L3 serves. {_OUR_PAIRING}",
    )
    zen3_l1 = replace(
        zen4_l1,
        name="zen3-l1",
        scale=4,
        cpus=("zen3",),
        doubt="Zen 3 is documented to divide the misses in flight by 4 and round down each cycle, "
        "so the figure can be far too low",
    )
    zen5_l1 = replace(zen4_l1, name="zen5-l1", requests=(replace(allocations, code=0xF41),), cpus=("zen5",))
    zen2_l3 = CounterPair(
        "zen2-l3",
        "l3-miss",
        (Event("UNC_L3_MISS_LATENCY", 0x90, ("xi_sys_fill_latency",)),),
        (Event("UNC_L3_MISSES", 0x3F9A, ("xi_ccx_sdp_req1", "xi_ccx_sdp_req1.all_l3_miss_req_typs")),),
        scale=16,
        scope="core-complex",
        cpus=("zen2",),
        source=_LINUX,
        caveat="Counts the misses of all cores that share the L3.",
        pmu="amd_l3",
    )
    zen3_l3 = replace(
        zen2_l3, name="zen3-l3", requests=(replace(zen2_l3.requests[0], code=0xFF9A),), cpus=("zen3",)
    )
    zen4_l3 = _amd_sampled_l3("zen4-l3", 10, ("zen4", "zen5"))
    zen4c_l3 = _amd_sampled_l3("zen4c-l3", 30, ("zen4c",))
    return [zen3_l1, zen4_l1, zen5_l1, zen2_l3, zen3_l3, *zen4_l3, *zen4c_l3]


def _amd_sampled_l3(name: str, scale: int, cpus: tuple[str, ...]) -> list[CounterPair]:
    """Return the pairs of the L3 from Zen 4 on: for all misses, for local ones and for remote ones."""
    # All cores, all slices, slice id 3 and both threads: with another slice id the events read zero.
    everything = 0x0303C000 << 32
    shares = (("", "all", 0x3F00), ("local", "dram_near", 0x100), ("remote", "dram_far", 0x200))
    return [
        CounterPair(
            f"{name}-{variant}" if variant else name,
            "l3-miss",
            (Event(f"l3_xi_sampled_latency.{umask}", everything | bits | 0xAC),),
            (Event(f"l3_xi_sampled_latency_requests.{umask}", everything | bits | 0xAD),),
            scale=scale,
            clock="ns",
            scope="core-complex",
            cpus=cpus,
            source=_PPR,
            caveat="A sample of the misses. On Zen 4 the scale is 10 with 32 MB or more of L3 "
            "per core complex, and 30 with less.",
            pmu="amd_l3",
            variant=variant,
            variant_of=name if variant else "",
        )
        for variant, umask, bits in shares
    ]


def _arm() -> list[CounterPair]:
    return [
        CounterPair(
            "a64fx-l1",
            "l1-miss",
            (Event("L1_MISS_WAIT", 0x208),),
            (Event("L1D_CACHE_REFILL", 0x3),),
            cpus=("a64fx",),
            source=_A64FX,
            caveat="Includes prefetches, and misses that L2 serves.",
        ),
        CounterPair(
            "a64fx-l2",
            "l2-miss",
            (Event("L2_MISS_WAIT", 0x308),),
            (
                Event("L2_MISS_COUNT", 0x309),
                Event("L2D_CACHE_SWAP_LOCAL", 0x396, weight=-1),
                Event("L2_PIPE_COMP_PF_L2MIB_MCH", 0x370, weight=-1),
            ),
            scope="core-group",
            cpus=("a64fx",),
            source=_A64FX,
            caveat="The CPU overcounts L2 misses, hence the subtraction. The manual divides by "
            "L2D_CACHE_REFILL; we take the counter that covers the same cores as the occupancy.",
        ),
        CounterPair(
            "monaka-l2",
            "l2-miss",
            (Event("L2D_CACHE_REFILL_PERCYC", 0x8321),),
            (Event("L2D_CACHE_REFILL", 0x17),),
            cpus=("monaka",),
            source=_LIBPFM,
            caveat=_OUR_PAIRING,
        ),
        CounterPair(
            "neoverse-v3-load",
            "load",
            (Event("MEM_ACCESS_RD_PERCYC", 0x8121),),
            (Event("MEM_ACCESS_RD", 0x66),),
            cpus=("neoverse-v3",),
            source=_LIBPFM,
            caveat=f"Covers all loads, so cache hits dominate the mean. {_OUR_PAIRING}",
        ),
        CounterPair(
            "grace-fabric",
            "memory",
            (Event("cmem_rd_outstanding", 0x1A7),),
            (Event("cmem_rd_access", 0x1A6),),
            clock="uncore",
            scope="socket",
            cpus=("grace",),
            source="the NVIDIA CoreSight PMU driver of Linux",
            caveat="Reads of the CPU's own memory, timed inside the fabric.",
            pmu="nvidia_scf_pmu",
            ticks=Event("nvidia_scf_pmu/cycles/", 1 << 32),
        ),
    ]


@cache
def builtin_pairs() -> tuple[CounterPair, ...]:
    return (*_intel_core(), *_intel_uncore(), *_amd(), *_arm(), PROBE)
