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
            if word := _WORD.match(name):
                self._by_first_word.setdefault(word[0], []).append(name)

    def set_apart(self, text: str) -> Content:
        text = shorten(text, LONGEST_TEXT)
        parts: list[Content] = []
        done = 0
        for start, end in self._spans(text):
            parts += [text[done:start], tag("code", text[start:end])]
            done = end
        return [*parts, text[done:]]

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        done = 0
        for word in _WORD.finditer(text):
            start = word.start()
            if start < done or not (end := self._end_of_name(text, start)):
                continue
            while (call := _CALLS.match(text, end)) and (further := self._end_of_name(text, call.end())):
                end = further
            if _reads_as_name(text, start, end):
                yield start, end
                done = end

    def _end_of_name(self, text: str, start: int) -> int:
        """Return 0 if no name begins there."""
        word = _WORD.match(text, start)
        for name in self._by_first_word.get(word[0], ()) if word else ():
            if text.startswith(name, start) and not _WORD.match(text, start + len(name)):
                return start + len(name)
        return 0


NO_NAMES = Names()


@once_per_run
def names_of(run: Run) -> Names:
    regions, _ = run.tree.region_table
    names = [region.name for region in regions if region.role != "artificial"]
    labels = run.tree.labels
    return Names(spelled[name] for spelled in (labels.functions, labels.exact) for name in names)


def _reads_as_name(text: str, start: int, end: int) -> bool:
    name = text[start:end]
    if name == text or not re.fullmatch("[A-Z]?[a-z]+|MPI|[0-9]+", name):
        return True
    return name not in _ENGLISH and name != "MPI" and bool(_LEADS_TO_NAME.search(text[:start]))


class RankLists:
    """Long lists start folded. They are whole as long as the page has `room` characters left for them."""

    def __init__(self, room: int) -> None:
        self._room = room

    def of(self, ranks: Sequence[int]) -> Element:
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
