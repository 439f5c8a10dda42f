"""Takes a counter's name apart, however PAPI, libpfm4, Score-P or perf let the user spell it."""

import re
from functools import cache

from scorep_sigclust.analyses.latency.counters.cpus import cpu_of_prefix
from scorep_sigclust.records import dataclass

# Score-P reads hex digits up to the first other character, so users can append a label.
_RAW = re.compile(r"r(?:0x)?([0-9a-f]{1,16})(?:[_-].*)?")
_PERF_TERMS = re.compile(r"(\w+)/(.*)/(\w*)")
_PERF_UNMERGED = re.compile(r"(.*?)\s+\[(\w+)\]")
_PERF_FLAGS = re.compile(r"[ukhpgsdwb]+")
_CORE_PMU = re.compile(r"cpu(_core)?|armv\d\w*|software|")

_SYNONYMS = {"cmask": "c", "inv": "i", "edge": "e", "any": "t"}
_SWITCHES = {"e", "i", "t", "intx", "intxcp", "excl", "pinned", "precise", "mg", "mh"}
# These change how an event is scheduled or sampled, not what it counts.
_NEUTRAL = {"excl", "pinned", "precise", "period", "freq", "mg", "mh", "h", "name", "hw_smpl", "metric-id"}
_BIT_OF = {"config": 0, "e": 18, "t": 21, "i": 23, "c": 24}
_BIT_OF |= {"enallslices": 46, "enallcores": 47, "sliceid": 48, "threadmask": 56}  # AMD's L3


@dataclass(frozen=True)
class Spelling:
    """What a counter's name says, in a form that does not depend on its spelling."""

    event: str
    """Equal for two spellings of one event. Modifiers that change what is counted are part of it."""
    unit: str = ""
    """Which of several like uncore units counted; empty for the core."""
    privilege: str = ""
    """"u", "k" or "ku"; empty where the name does not say."""
    cpu: str | None = None
    """The CPU family, where a prefix names it."""


def raw_event(code: int, pmu: str = "", filter_: int = 0) -> str:
    """Return the `Spelling.event` of a raw code."""
    # Intel's files give the filter of a caching agent without the 32 bits that precede it in config1.
    filter_ = filter_ if filter_ & 0xFFFFFFFF else filter_ >> 32
    return f"{pmu}/r{code:x}" + (f":filter={filter_}" if filter_ else "")


@cache
def parse_spelling(name: str) -> Spelling:
    """Return the event, unit, privilege and CPU family that a recorded name stands for."""
    prefix, rest = _split_prefix(name.strip().removeprefix("!").lower())
    words, modifiers = _split_modifiers(rest)
    in_kernel = modifiers.pop("k", 0)
    in_user_mode = modifiers.pop("u", 0)
    privilege = ("k" if in_kernel else "") + ("u" if in_user_mode else "")
    on_cpu = modifiers.pop("cpu", None)
    is_uncore = "_unc_" in prefix or prefix.endswith("_l3") or prefix.startswith(("uncore", "nvidia"))
    unit = ""
    if is_uncore:
        unit = f"{prefix}@" if on_cpu is None else f"{prefix}@{on_cpu}"
    pmu = re.sub(r"_\d+$", "", prefix) if "/" in name and not _CORE_PMU.fullmatch(prefix) else ""

    raw = _RAW.fullmatch(":".join(words))
    if raw:
        modifiers["config"] = int(raw[1], 16)
        words = []
    if words:
        # An uncore unit's "cycles" are not the core's.
        event = f"{pmu}/cycles" if pmu and words == ["cycles"] else "_".join(words)
        # A profile of Score-P 9 has "_" for every "-" and "." of a name.
        event = event.replace("-", "_")
    else:
        event = raw_event(_take_code(modifiers), pmu, modifiers.pop("config1", 0))
    event += "".join(f":{key}={value}" for key, value in sorted(modifiers.items()) if value)
    return Spelling(event, unit, privilege, cpu_of_prefix(prefix))


def _split_prefix(name: str) -> tuple[str, str]:
    """Return the PMU prefix, and the rest of the name with colons between its parts."""
    unmerged = _PERF_UNMERGED.fullmatch(name)
    if unmerged:
        return unmerged[2], unmerged[1]
    terms = _PERF_TERMS.fullmatch(name)
    if terms:
        return terms[1], f"{terms[2].replace(',', ':')}:{terms[3]}"
    without_component = name.rpartition(":::")[2]
    prefix, _, rest = without_component.rpartition("::")
    return prefix, rest


def _split_modifiers(name: str) -> tuple[list[str], dict[str, int]]:
    """Return the words of the event's name, and its modifiers."""
    words: list[str] = []
    modifiers: dict[str, int] = {}
    name = re.sub(r"\bname=[^:]*", "", name)
    for position, token in enumerate(filter(None, re.split(r"[.:]", name))):
        key, is_assignment, value = token.partition("=")
        key = _SYNONYMS.get(key, key) if is_assignment else key
        if is_assignment and key in _NEUTRAL:
            continue
        number = _number(value)
        if number is not None:
            modifiers[key] = number
        elif position and key in _SWITCHES:
            modifiers[key] = int(key not in _NEUTRAL)
        elif position and _PERF_FLAGS.fullmatch(token):
            modifiers.update({level: 1 for level in "ku" if level in token})
        else:
            words.append(token)
    return words, modifiers


def _number(text: str) -> int | None:
    if re.fullmatch(r"0x[0-9a-f]{1,16}|[0-9]{1,20}", text):
        return int(text, 16 if "x" in text else 10)
    return {"y": 1, "n": 0}.get(text)


def _take_code(modifiers: dict[str, int]) -> int:
    """Assemble perf's `config` from terms such as event=, umask= and cmask=, and remove those."""
    umask = modifiers.pop("umask", 0)
    code = modifiers.pop("event", 0) | (umask & 0xFF) << 8 | umask >> 8 << 32
    for key, bit in _BIT_OF.items():
        code |= modifiers.pop(key, 0) << bit
    return code
