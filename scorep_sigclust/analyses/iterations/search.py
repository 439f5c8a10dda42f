"""Searches one rank's call tree for its loops, from the root down.

The search assumes that some callee of a function is entered equally often in each round of its loop. For
each function that takes a notable share of the time, the steps are:

1. Take each callee with several entries as a guess, and keep the guesses that are loops (`rounds.py`).
2. Group the loops that run at the same time into a nest, and choose its time step (`nesting.py`).
3. Follow the step's costliest function down, in case it holds the real time step.
4. Go on in the callees that run outside the loops found so far.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from scorep_sigclust.analyses.iterations.loop import InnerLoop, Loop
from scorep_sigclust.analyses.iterations.markers import describe_loop, without_prologue
from scorep_sigclust.analyses.iterations.nesting import rival_of, rounds_in_each, time_step
from scorep_sigclust.analyses.iterations.rounds import Rounds
from scorep_sigclust.analyses.iterations.sample import Sample
from scorep_sigclust.analyses.iterations.thresholds import (
    MAJORITY,
    MIN_ITERATIONS,
    MIN_LOOP_SHARE,
    MIN_NESTING_RATIO,
)


def loops_of(sample: Sample) -> list[Loop]:
    """Return the rank's loops, the longest first, or none unless they cover most of its time."""
    window = sample.ticks.sum()
    if not window:
        return []
    loops = []
    holders = [0]
    while holders:
        holder = holders.pop()
        steps = []
        for nest in _nests(sample, holder, MIN_ITERATIONS):
            step, inner = _innermost_step(nest)
            if step.is_miscounted:
                continue
            loop = describe_loop(step, inner)
            if loop.ticks >= MIN_LOOP_SHARE * window:
                loops.append(replace(loop, rival=rival_of(step, nest)))
                steps += nest
        children = sample.children(holder)
        for child in children[sample.inclusive_ticks[children] >= MIN_LOOP_SHARE * window].tolist():
            if sample.makes_calls[child] and not any(_is_part(child, step) for step in steps):
                holders.append(child)
    if sum(loop.ticks for loop in loops) < MAJORITY * window:
        return []
    return sorted(loops, key=lambda loop: -loop.ticks)


def _is_part(path: int, rounds: Rounds) -> bool:
    """Say whether a path runs during a loop, and not only before or after it."""
    start, stop = rounds.sample.span(path)
    return start < rounds.stop and stop > rounds.start


def _nests(sample: Sample, holder: int, min_rounds: float) -> Iterator[list[Rounds]]:
    """Yield each group of loops that run at the same time directly in a function, the finest loop first."""
    loops = sorted(_candidates(sample, holder, min_rounds), key=lambda rounds: -rounds.repeated_work)
    while loops:
        best = loops[0]
        together = [rounds for rounds in loops if rounds.runs_with(best)]
        loops = [rounds for rounds in loops if rounds not in together]
        # Others run only in a part of the loop, or go on in the next one.
        nest = [rounds for rounds in together if _spans_alike(rounds, best)]
        yield sorted(nest, key=lambda rounds: -rounds.count)


def _spans_alike(one: Rounds, other: Rounds) -> bool:
    """Say whether each of two loops runs during most of the other."""
    return bool(min(one.covers(other.start, other.stop), other.covers(one.start, one.stop)) >= MAJORITY)


def _candidates(sample: Sample, holder: int, min_rounds: float) -> list[Rounds]:
    """Return the loops that the holder's callees show. Callees that go round together show the same one."""
    children = sample.children(holder)
    children = children[(sample.entries[children] >= min_rounds) & sample.is_countable(children)]
    guesses: list[Rounds] = []
    covered: set[int] = set()
    for path in children[sample.first[children].argsort()].tolist():
        start, stop = sample.span(path)
        is_long = sample.clock[stop] - sample.clock[start] >= MIN_LOOP_SHARE / 2 * sample.ticks.sum()
        if is_long and path not in covered:
            guesses.append(Rounds(sample, path))
            covered.update(guesses[-1].peers.tolist())

    loops = [without_prologue(rounds) for rounds in guesses if rounds.is_loop]
    # A step may call everything several times, so that no path has the count of the steps.
    for rounds in guesses:
        if rounds.is_mpi_only or (sample.makes_calls[rounds.path] and not rounds.is_loop):
            for longer in rounds.longer_rounds():
                is_new = all(abs(longer.count - known.count) > 1 for known in loops)
                if is_new and longer.count >= min_rounds and longer.is_loop:
                    loops.append(longer)
    return loops


def _step_of(nest: list[Rounds]) -> Rounds:
    """Go outwards through the loops of one function, and pass over those that are only intervals."""
    step = nest[0]
    for outer in nest[1:]:
        if outer.count <= step.count:
            step = time_step(outer, step)
    return step


def _innermost_step(nest: list[Rounds]) -> tuple[Rounds, InnerLoop | None]:
    """Return the time step, which may lie in a function that the nest calls, and its regular inner loop."""
    step = _step_of(nest)
    finer = _nest_inside(step)
    while finer:
        inner = _step_of(finer)
        if time_step(step, inner) is not inner:
            break
        step = inner
        nest = finer
        finer = _nest_inside(step)
    for rounds in (*reversed(nest), *reversed(finer)):
        each = rounds_in_each(step, rounds)
        if each and each >= MIN_ITERATIONS:
            return step, InnerLoop(each, rounds.costliest)
    return step, None


def _nest_inside(step: Rounds) -> list[Rounds]:
    """Return the finer loops in the function that does most of a step's work, or in its like below it."""
    sample = step.sample
    min_work = MAJORITY * step.work.sum()
    function = step.costliest
    while sample.inclusive_work[function] > min_work and sample.makes_calls[function]:
        nest = next(_nests(sample, function, MIN_NESTING_RATIO * step.count), [])
        if any(rounds.repeated_work > min_work for rounds in nest):
            return nest
        children = sample.children(function)
        if not len(children):
            break
        function = int(children[sample.inclusive_work[children].argmax()])
    return []
