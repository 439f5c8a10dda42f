"""Short labels for call paths, and the call paths that a label stands for.

A label is a function, after as few of its callers as tell it from the other paths to that function.
In `a/b`, a calls b. In `a/.../b`, other calls may lie between them.
`a (depth 2)` is a call of a inside another call of a.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scorep_sigclust.model.arrays import Ints
from scorep_sigclust.model.names import exact_labels, function_labels

# Weighing callers takes time, and those further up than this mean little to a reader.
_MOST_CALLERS = 48


class Step(NamedTuple):
    """One function of a label."""

    paths: Ints  # all that end in it, ascending
    is_direct: bool  # the step before calls it itself


class _Choice(NamedTuple):
    """A way to name one function on a call path."""

    height: int  # calls above the end of the path
    text: str
    paths: Ints


class Labels:
    """The labels of a call tree, whose paths are in pre-order.

    `callers` passes over nodes that only divide a function by a parameter's value.
    Paths with the same entry in `variants` share a label.
    """

    def __init__(self, names: Sequence[str], callers: Ints, variants: Ints) -> None:
        self._names = names
        self._callers = callers
        self._variants = variants
        self._known: dict[int, str] = {}
        self._paths_by_name: dict[str, list[int]] = {}
        for path, name in enumerate(names):
            self._paths_by_name.setdefault(name, []).append(path)
        self.functions = function_labels(self._paths_by_name)
        """Per region name, its label without callers."""

    def of(self, path: int) -> str:
        """Return the label of a call path."""
        if path not in self._known:
            self._known[path] = _text(self._shortest(path))
        return self._known[path]

    def ending_in(self, names: Collection[str], depth: int | None = None) -> Ints:
        """Return the paths that end in one of these regions, at some depth of recursion or at any."""
        found: list[int] = []
        for name in names:
            found += self._paths_by_name[name]
        paths = np.array(sorted(found), np.int64)
        if depth is not None:
            paths = paths[self._depths(paths) == depth]
        return paths

    def select(self, steps: Sequence[Step]) -> Ints:
        """Return the paths that end in the last step and pass through the others in order."""
        found = steps[0].paths
        for paths, is_direct in steps[1:]:
            if not len(found):
                break
            if is_direct:
                callers = self._callers[paths]
                nearest = found.searchsorted(callers).clip(max=len(found) - 1)
                found = paths[found[nearest] == callers]
            else:
                # In pre-order, a path lies below an earlier one if it comes before that one's end.
                earlier = found.searchsorted(paths)
                furthest_ends = np.maximum.accumulate(self._ends[found])
                found = paths[(earlier > 0) & (furthest_ends[earlier - 1] > paths)]
        return found

    def _shortest(self, path: int) -> list[_Choice]:
        """Add the caller that rules out most other paths until none is left, then drop what is not needed."""

        def rivals(label: list[_Choice]) -> int:
            """Count the other paths that a label also stands for."""
            selected = self.select(_steps(label))
            return int(np.count_nonzero(self._variants[selected] != self._variants[path]))

        label = [next(self._choices(path, 0, with_types=False))]
        left = rivals(label)
        # Types are the last resort: they tell apart overloads that have the same callers.
        for with_types in (False, True):
            if not left:
                break
            choices = list(self._all_choices(path, with_types))
            while left:
                longer = min(_extensions(label, choices), key=lambda own: (rivals(own), len(_text(own))))
                if rivals(longer) >= left:
                    longer = _with_all_callers(label, choices)
                fewest = rivals(longer)
                if fewest >= left:
                    break
                label = longer
                left = fewest
        for choice in label[:-1]:
            shorter = [other for other in label if other is not choice]
            if rivals(shorter) <= left:
                label = shorter
        return label

    def _all_choices(self, path: int, with_types: bool) -> Iterator[_Choice]:
        """Yield the ways to name the nearest and the outermost functions of a path."""
        chain = [path]
        while chain[-1]:
            chain.append(int(self._callers[chain[-1]]))
        for height, caller in enumerate(chain):
            if min(height, len(chain) - height) <= _MOST_CALLERS // 2:
                yield from self._choices(caller, height, with_types)

    def _choices(self, path: int, height: int, with_types: bool) -> Iterator[_Choice]:
        """Yield the ways to name the function that a path ends in, with and without its depth."""
        name = self._names[path]
        function = self.functions[name]
        spellings = [(function, self._paths_by_function[function])]
        if with_types:
            spellings.append((self.exact[name], self.ending_in([name])))
        for text, paths in spellings:
            yield _Choice(height, text, paths)
            depths = self._depths(paths)
            if depths.max() > 1:
                depth = depths[paths.searchsorted(path)]
                yield _Choice(height, f"{text} (depth {depth})", paths[depths == depth])

    def _depths(self, paths: Ints) -> Ints:
        """Count for each of some paths how many of them it passes through, itself included."""
        return np.arange(1, len(paths) + 1) - np.sort(self._ends[paths]).searchsorted(paths, "right")

    @cached_property
    def exact(self) -> dict[str, str]:
        """Return, per region name, a label that also tells overloads and instances of a template apart."""
        return exact_labels(self._paths_by_name)

    @cached_property
    def _paths_by_function(self) -> dict[str, Ints]:
        """Return, per label of a function, the paths that end in it."""
        names: dict[str, list[str]] = {}
        for name, function in self.functions.items():
            names.setdefault(function, []).append(name)
        return {function: self.ending_in(own) for function, own in names.items()}

    @cached_property
    def _ends(self) -> Ints:
        """Return, per path, the first path after all that it calls."""
        callers = self._callers.tolist()
        ends = list(range(1, len(callers) + 1))
        for path in range(len(callers) - 1, 0, -1):
            ends[callers[path]] = max(ends[callers[path]], ends[path])
        return np.array(ends)


def _extensions(label: list[_Choice], choices: list[_Choice]) -> Iterator[list[_Choice]]:
    """Yield the label with each further choice."""
    for choice in choices:
        yield _outermost_first({own.height: own for own in [*label, choice]})


def _with_all_callers(label: list[_Choice], choices: list[_Choice]) -> list[_Choice]:
    """Return the label with every caller, since some help only together."""
    return _outermost_first({choice.height: choice for choice in [*reversed(choices), *label]})


def _outermost_first(choices: dict[int, _Choice]) -> list[_Choice]:
    return [choices[height] for height in sorted(choices, reverse=True)]


def _steps(label: list[_Choice]) -> list[Step]:
    """Return the steps with which `Labels.select` finds the paths of a label."""
    heights = {choice.height for choice in label}
    return [Step(choice.paths, choice.height + 1 in heights) for choice in label]


def _text(label: list[_Choice]) -> str:
    """Spell a label."""
    text = label[0].text
    for choice, step in zip(label[1:], _steps(label)[1:], strict=True):
        separator = "/" if step.is_direct else "/.../"
        text += separator + choice.text
    return text
