"""Lists the CPU families that have counter pairs, and finds out which of them this machine has."""

import re
from collections.abc import Container, Iterable
from pathlib import Path

from scorep_sigclust.errors import UsageError
from scorep_sigclust.model.counters import CounterPair
from scorep_sigclust.records import dataclass

PMU_DIRECTORY = Path("/sys/bus/event_source/devices")
CACHES = Path("/sys/devices/system/cpu/cpu0/cache")


@dataclass(frozen=True)
class Cpu:
    """A CPU family, and how /proc/cpuinfo identifies it."""

    name: str
    aliases: tuple[str, ...]
    """Short names, and the PMU prefixes of libpfm4."""
    maker: str
    """Vendor and family on x86, implementer on Arm."""
    models: Container[int]
    steppings: Container[int] = range(256)


_INTEL = "GenuineIntel-6"
_ARM = "0x41"
_FUJITSU = "0x46"

CPUS = (
    Cpu("haswell", ("hsw", "hsx", "hsw_ep", "hswep"), _INTEL, (0x3C, 0x3F, 0x45, 0x46)),
    Cpu("broadwell", ("bdw", "bdx", "bdw_ep"), _INTEL, (0x3D, 0x47, 0x4F, 0x56)),
    # Shares its model number with Skylake-SP, so it has to come first.
    Cpu("cascadelake", ("clx",), _INTEL, (0x55,), range(5, 16)),
    Cpu("skylake", ("skl", "skx", "skylake-sp"), _INTEL, (0x4E, 0x55, 0x5E, 0x8E, 0x9E, 0xA5, 0xA6)),
    Cpu("icelake", ("icl", "icx", "icelake-sp"), _INTEL, (0x6A, 0x6C, 0x7D, 0x7E)),
    Cpu("sapphirerapids", ("spr",), _INTEL, (0x8F,)),
    Cpu("emeraldrapids", ("emr",), _INTEL, (0xCF,)),
    Cpu("graniterapids", ("gnr",), _INTEL, (0xAD, 0xAE)),
    Cpu("sierraforest", ("srf",), _INTEL, (0xAF,)),
    Cpu("zen2", ("rome", "amd64_fam17h_zen2"), "AuthenticAMD-23", range(0x30, 0x100)),
    Cpu("zen3", ("milan", "amd64_fam19h_zen3"), "AuthenticAMD-25", (*range(0x10), *range(0x20, 0x60))),
    Cpu("zen4", ("genoa", "amd64_fam19h_zen4"), "AuthenticAMD-25", (*range(0x10, 0x20), *range(0x60, 0x100))),
    # A Zen 4 with less than 32 MB of L3 per core complex, which its model number does not tell.
    Cpu("zen4c", ("bergamo", "siena"), "AuthenticAMD-25", ()),
    Cpu("zen5", ("turin", "amd64_fam1ah_zen5"), "AuthenticAMD-26", (*range(0x50), *range(0x60, 0x80))),
    Cpu("a64fx", ("arm_a64fx",), _FUJITSU, (0x001,)),
    Cpu("monaka", ("arm_monaka",), _FUJITSU, (0x003,)),
    Cpu("neoverse-n1", ("n1", "arm_n1"), _ARM, (0xD0C,)),
    Cpu("neoverse-v1", ("v1", "arm_v1"), _ARM, (0xD40,)),
    Cpu("neoverse-v2", ("v2",), _ARM, (0xD4F,)),
    Cpu("neoverse-v3", ("v3", "arm_v3"), _ARM, (0xD84,)),
    # A Neoverse V2 that only its fabric PMU tells apart.
    Cpu("grace", (), _ARM, ()),
)


def _normalised(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower())


def _families_by_spelling() -> dict[str, str]:
    families = {}
    for cpu in CPUS:
        for spelling in (cpu.name, *cpu.aliases):
            families[_normalised(spelling)] = cpu.name
    return families


_BY_SPELLING = _families_by_spelling()


def resolve_cpu(text: str, pairs: Iterable[CounterPair] = ()) -> str:
    """Return the family that `--cpu TEXT` means. Pairs from plugins may bring families of their own."""
    known: dict[str, str] = {}
    for pair in pairs:
        known |= {_normalised(cpu): cpu for cpu in pair.cpus}
    known |= _BY_SPELLING
    if _normalised(text) not in known:
        raise UsageError(f"unknown CPU {text!r}; choose from {', '.join(sorted(set(known.values())))}")
    return known[_normalised(text)]


def cpu_of_prefix(prefix: str) -> str | None:
    """Return the family that a libpfm4 prefix such as "skx" or "spr_unc_cha0" names."""
    return _BY_SPELLING.get(_normalised(re.sub(r"_(unc_.*|l3)$", "", prefix)))


def identify_cpu(cpuinfo: str, pmus: Iterable[str] = (), small_l3: bool = False) -> str | None:
    """Return the family of the first processor in the text of /proc/cpuinfo, or None if it is unknown."""
    fields: dict[str, str] = {}
    for line in cpuinfo.splitlines():
        key, _, value = line.partition(":")
        fields.setdefault(key.strip(), value.strip())
    try:
        if "CPU implementer" in fields:
            maker = fields["CPU implementer"]
            model = int(fields["CPU part"], 16)
            stepping = 0
        else:
            maker = f"{fields['vendor_id']}-{fields['cpu family']}"
            model = int(fields["model"])
            stepping = int(fields["stepping"])
    except (KeyError, ValueError):
        return None
    for cpu in CPUS:
        if cpu.maker == maker and model in cpu.models and stepping in cpu.steppings:
            if cpu.name == "zen4" and small_l3:
                return "zen4c"
            is_grace = cpu.name == "neoverse-v2" and any(pmu.startswith("nvidia_scf_pmu") for pmu in pmus)
            return "grace" if is_grace else cpu.name
    return None


def detect_cpu() -> str | None:
    """Return the family of this machine, which need not be the one that recorded a trace."""
    try:
        cpuinfo = Path("/proc/cpuinfo").read_text()
    except OSError:
        return None
    small_l3 = any(int(size.read_text().rstrip("K\n")) < 32 << 10 for size in CACHES.glob("index3/size"))
    return identify_cpu(cpuinfo, (path.name for path in PMU_DIRECTORY.glob("*")), small_l3)
