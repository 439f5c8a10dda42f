"""Sets function names apart in sentences, and writes lists of ranks that can be opened."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from scorep_sigclust.model.run import Run, once_per_run
from scorep_sigclust.outputs.report.elements import LONGEST_TEXT, Content, Element, tag
from scorep_sigclust.paths import SUMMARY_NAME
from scorep_sigclust.text import format_ranks, shorten

SHORT_LIST = 24  # characters
_WORD = re.compile(r"[\w!$~]+")
# A command between backticks, or an environment variable with its value
_TO_TYPE = re.compile(r"`(scorep-sigclust [^`]*)`|\b(SCOREP_\w+=[^\s;]*[^\s;.,])")
_CALLS = re.compile(r"( \(depth [0-9]+\))?(/(\.\.\./)?| > )")
# A name that is also an English word, such as `advance`, is taken for one only after these.
_LEADS_TO_NAME = re.compile(
    r"(\b(in|for|with|without|of|no|more|less|is|Even|even out|up|as|halving) |\(|, )$"
)
_ENGLISH = frozenset(
    {"all", "each", "it", "that", "the", "time", "turn", "which", "rank", "ranks", "waiting"}
)


class Names:
    """The names of a run's functions. Sentences come as plain text, so the names are found in them again."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self._by_first_word: dict[str, list[str]] = {}
        for name in sorted(set(names), key=len, reverse=True):
            word = _WORD.match(name)
            if word:
                self._by_first_word.setdefault(word[0], []).append(name)

    def set_apart(self, text: str) -> Content:
        """Return a text in which functions, call paths, commands and settings are `code` elements."""
        text = shorten(text, LONGEST_TEXT)
        parts: list[Content] = []
        done = 0
        for found in _TO_TYPE.finditer(text):
            parts += [self._with_names(text[done : found.start()]), tag("code", found[1] or found[2])]
            done = found.end()
        return [*parts, self._with_names(text[done:])]

    def _with_names(self, text: str) -> Content:
        """Return a text in which the names of functions and call paths are `code` elements."""
        parts: list[Content] = []
        done = 0
        for start, end in self._spans(text):
            parts += [text[done:start], tag("code", text[start:end])]
            done = end
        return [*parts, text[done:]]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Yield the start and the end of each name or call path in a text."""
        done = 0
        for word in _WORD.finditer(text):
            start = word.start()
            if start < done:
                continue
            end = self._end_of_path(text, start)
            if end and _reads_as_name(text, start, end):
                yield start, end
                done = end

    def _end_of_path(self, text: str, start: int) -> int:
        """Return the end of a name and of any callees that follow it, or 0 if no name begins there."""
        end = self._end_of_name(text, start)
        while end:
            separator = _CALLS.match(text, end)
            further = self._end_of_name(text, separator.end()) if separator else 0
            if not further:
                break
            end = further
        return end

    def _end_of_name(self, text: str, start: int) -> int:
        """Return the end of the longest name that begins there, or 0 if none does."""
        word = _WORD.match(text, start)
        if not word:
            return 0
        for name in self._by_first_word.get(word[0], ()):
            if text.startswith(name, start) and not _WORD.match(text, start + len(name)):
                return start + len(name)
        return 0


NO_NAMES = Names()


@once_per_run
def names_of(run: Run) -> Names:
    """Return the names of a run's functions, in the spellings that sentences use."""
    regions, _ = run.tree.region_table
    names = [region.name for region in regions if region.role != "artificial"]
    labels = run.tree.labels
    short = [labels.functions[name] for name in names]
    exact = [labels.exact[name] for name in names]
    return Names(short + exact)


def _reads_as_name(text: str, start: int, end: int) -> bool:
    """Tell whether a function's name stands for that function here, and is not a plain word."""
    name = text[start:end]
    if name == text or not re.fullmatch("[A-Z]?[a-z]+|MPI|[0-9]+", name):
        return True
    return name not in _ENGLISH and name != "MPI" and bool(_LEADS_TO_NAME.search(text[:start]))


class RankLists:
    """Long lists start folded. They are whole as long as the page has `room` characters left for them."""

    def __init__(self, room: int) -> None:
        self._room = room

    def of(self, ranks: Sequence[int]) -> Element:
        """Return a list of ascending ranks. One that does not fit points to the summary instead."""
        listed = format_ranks(ranks, max(self._room, SHORT_LIST))
        if len(listed) <= SHORT_LIST and not listed.endswith("..."):
            return tag("span.ranks", listed.replace(",", ", "))
        summary = tag("summary", format_ranks(ranks, SHORT_LIST).replace(",", ", "))
        if listed.endswith("..."):
            return tag(
                "details", summary, tag("p.unlisted", f"{SUMMARY_NAME} lists these {len(ranks):,} ranks.")
            )
        self._room -= len(listed)
        whole = tag("p.ranks")
        whole.text = listed.replace(",", " ")  # `tag` would cut it
        return tag("details", summary, whole)
