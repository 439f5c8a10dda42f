"""The names of regions as the programmer wrote them, without what compilers add."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache

from scorep_sigclust.text import readable, shorten

LONGEST_LABEL = 60

_DIRECTORIES = re.compile(r"@\S*/")
_DECORATION = re.compile(r"\s*\[(clone |abi:|with )[^\]]*\]|\(anonymous namespace\)::")
_CLONE = re.compile(
    r"(\.(constprop|isra|part|cold|clone|lto_priv|localalias|llvm|specialized|__uniq)[.0-9]*)+$"
)
# A Fortran module's procedure, as GCC, Intel, Flang and debug information spell it.
_IN_MODULE = re.compile(r"__(\w+?)_MOD_(\w+)|(\w+?)_mp_(\w+)_|_QM([a-z0-9_]+)P(\w+)|(\w+)\.(\w+)_")
_FORTRAN_PROCEDURE = re.compile(r"([a-z]\w*?|MAIN)__?|_QP(\w+)")
_OPERATOR = re.compile(r"\boperator(\(\)|\s*(?:<=>|<<=?|>>=?|->\*?|[<>]=?)|[^(<]*[^(<\w]\w*(?=[(<])|(?=\W))")
_QUALIFIERS = re.compile(r"\)( const| volatile| noexcept| &&?)+")
_SIGNATURE = re.compile(r"(?:.*[ *&])?([A-Za-z_~{\0][^ *&]*)\(\)")
_TEMPLATE_WITHOUT_ARGUMENTS = re.compile(r"[^(<]*\w<[^(]*>(::~?\w+)*")
_LAMBDA = re.compile(r"\{lambda\(\)#([0-9]+)\}")
_MANGLED_START = re.compile(r"_ZL?(NK?)?(?=[1-9])")


@lru_cache(maxsize=1 << 16)
def qualified_name(name: str) -> str:
    """Return the name with its class, namespace or Fortran module, but without types or arguments."""
    name = " ".join(readable(name).split())
    if "@" in name:
        return _DIRECTORIES.sub("@", name)
    name = _CLONE.sub("", _DECORATION.sub("", name))
    fortran = _IN_MODULE.fullmatch(name) or _FORTRAN_PROCEDURE.fullmatch(name)
    if fortran:
        return "::".join(filter(None, fortran.groups()))
    signature = f"{name}()" if _TEMPLATE_WITHOUT_ARGUMENTS.fullmatch(name) else name
    return _demangled(name) or _without_types(signature) or name


def written_name(name: str) -> str:
    """Return the name as it stands where the function is defined. That leaves out a Fortran module."""
    qualified = qualified_name(name)
    if _IN_MODULE.fullmatch(_CLONE.sub("", name)):
        return qualified.rpartition("::")[2]
    return qualified


def function_labels(names: Iterable[str]) -> dict[str, str]:
    """Give each name the shortest label that no other function has.

    Overloads and the instances of a template count as one function.
    """
    return _first_unique(set(names), _FUNCTION_SPELLINGS, qualified_name)


def exact_labels(names: Iterable[str]) -> dict[str, str]:
    """Give each name the shortest label that no other name has."""
    distinct = set(names)
    labels = _first_unique(distinct, (*_FUNCTION_SPELLINGS, _with_template, _with_types), readable)
    overloads: dict[str, list[str]] = {}
    for name in distinct:
        overloads.setdefault(qualified_name(name), []).append(name)
    for function, own in overloads.items():
        if len(own) > 1 and any(len(labels[name]) > LONGEST_LABEL for name in own):
            labels |= _abridged_overloads(function, own)
    return labels


def _abridged_overloads(function: str, names: list[str]) -> dict[str, str]:
    """Label overloads by the words in which they differ, as in `f(…int…)`, if those tell them all apart."""
    labels = {}
    for name, words in _telling_words(names).items():
        arguments = "…".join(["", *words, ""])
        labels[name] = f"{function}({arguments})"
    if len(set(labels.values())) < len(names):
        return {}
    return labels


def matching(typed: str, names: Collection[str]) -> set[str]:
    """Return the names that a typed one stands for, by the strictest spelling that finds any."""
    if "/" in typed and "@" not in typed:
        names = [name for name in names if "/" in name]
    for spell in (str, readable, qualified_name, *_FUNCTION_SPELLINGS, _with_template, _with_types):
        found = {name for name in names if spell(name) == typed}
        if found:
            return found
    if "…" in typed:
        return {name for name, label in exact_labels(names).items() if label == typed}
    # In any other text, a slash stands between a caller and what it calls.
    if "/" in _DIRECTORIES.sub("@", typed):
        return set()
    return _matching_loosely(typed, names)


def _matching_loosely(typed: str, names: Collection[str]) -> set[str]:
    """Match in any case. Failing that, ignore a construct's place in the source, and then the namespace."""
    wanted = _loose(typed)
    loose = {name: _loose(name) for name in names}
    found = {name for name in names if loose[name] == wanted}
    if not found:
        found = {name for name in names if loose[name].partition(" @")[0] == wanted}
    if not found:
        found = {name for name in names if loose[name].endswith(f"::{wanted}")}
    return found


def _loose(name: str) -> str:
    return qualified_name(name).casefold().rstrip("_")


@lru_cache(maxsize=1 << 16)
def _with_types(name: str) -> str:
    """Return a C++ signature from the function's name on, which leaves out the return type."""
    function = qualified_name(name)
    if function != name:
        found = re.search(rf"(?<![\w:<]){re.escape(function)}[<(]", name)
        if found:
            return readable(name[found.start() :])
    return readable(name)


def _with_template(name: str) -> str:
    """Return a C++ function with its template arguments, but without its own."""
    start = _with_types(name).partition("(")[0]
    return start if start.endswith(">") else qualified_name(name)


_FUNCTION_SPELLINGS = (
    lambda name: shorten(written_name(name), LONGEST_LABEL),
    written_name,
    qualified_name,
)


def _first_unique(
    names: set[str], spellings: Iterable[Callable[[str], str]], identity: Callable[[str], str]
) -> dict[str, str]:
    """Label each name with the first spelling that it shares with no name of another identity."""
    labels: dict[str, str] = {}
    for spell in spellings:
        spelled = {name: spell(name) for name in names}
        owners: dict[str, set[str]] = {}
        for name, label in spelled.items():
            owners.setdefault(label, set()).add(identity(name))
        unique = {name: label for name, label in spelled.items() if len(owners[label]) == 1}
        labels = unique | labels
        if len(labels) == len(names):
            return labels
    return {name: identity(name) for name in names} | labels


def _telling_words(names: list[str]) -> dict[str, list[str]]:
    """Return for each name the words at which it parts from the others."""
    words = {name: re.findall(r"\w+|[*&]", _with_types(name)) for name in names}
    telling: dict[str, list[str]] = {name: [] for name in names}
    groups = [(names, 0)]
    while groups:
        group, place = groups.pop()
        branches: dict[str, list[str]] = {}
        for name in group:
            word = words[name][place] if place < len(words[name]) else ""
            branches.setdefault(word, []).append(name)
        for word, branch in branches.items():
            if word and len(branches) > 1:
                for name in branch:
                    telling[name].append(word)
            if word and len(branch) > 1:
                groups.append((branch, place + 1))
    return telling


def _without_types(signature: str) -> str:
    """Return the function of a C++ signature, or nothing if the text is not one."""
    operators = [found[0].rstrip() for found in _OPERATOR.finditer(signature)]
    numbers = iter(range(len(operators)))
    # An operator's own brackets and spaces must not be taken for those around types.
    bare = _OPERATOR.sub(lambda _: f"\0{next(numbers)}\0", signature).replace("\0 <", "\0<")
    bare = _outside_brackets(bare.replace("->", ""))
    bare = _QUALIFIERS.sub(")", bare)
    bare = _LAMBDA.sub(r"lambda#\1", bare)
    bare = bare.replace("()::", "::")
    function = _SIGNATURE.fullmatch(bare)
    if not function:
        return ""
    return re.sub("\0([0-9]+)\0", lambda place: operators[int(place[1])], function[1])


def _outside_brackets(text: str) -> str:
    """Drop template arguments, and what stands between parentheses."""
    kept = []
    depth = 0
    for piece in re.split(r"([<>()])", text):
        if piece in (">", ")"):
            depth -= 1
        if depth <= 0 and piece not in ("<", ">"):
            kept.append(piece)
        if piece in ("<", "("):
            depth += 1
    return "".join(kept)


def _demangled(symbol: str) -> str:
    """Return the function of a C++ symbol that was recorded as the linker sees it, as CUDA kernels can be."""
    start = _MANGLED_START.match(symbol)
    if not start:
        return ""
    parts: list[str] = []
    rest = symbol[start.end() :]
    is_nested = bool(start[1])
    # Each part of the name is its length, followed by its characters. Only a nested name has several.
    while is_nested or not parts:
        length = re.match("[0-9]{1,4}", rest)
        if not length:
            break
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:]
    if is_nested and not re.match("E|I[a-z]+EE", rest):
        return ""  # constructors, operators and members of templates need a real demangler
    return "::".join(parts)
