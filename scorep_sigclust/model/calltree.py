"""The call paths of all ranks, as one tree."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from scorep_sigclust.model.arrays import Ints, Mask, Numbers
from scorep_sigclust.model.definitions import DEVICE_PARADIGMS, Region
from scorep_sigclust.model.labels import Labels
from scorep_sigclust.records import dataclass
from scorep_sigclust.text import readable

Parameters = tuple[tuple[str, int | float | str], ...]

COMMON_ROOT = Region("PROGRAM", "PROGRAM", paradigm="measurement", role="artificial")
VALUE_ROLE = "parameter"  # of a profile's nodes such as iteration=3, which only divide their caller

_RUNTIME_PARADIGMS = DEVICE_PARADIGMS | {"openmp", "pthread"}
# Regions that the thread runtime owns, but whose exclusive time is the user's code.
_BODY_ROLES = frozenset(
    {"parallel", "loop", "section", "workshare", "master", "task", "untied task", "code", "kernel"}
    | {"single sblock", "critical sblock", "ordered sblock", "function", "user"}
)
_MEASUREMENT_NAMES = frozenset({"TRACE BUFFER FLUSH", "MEASUREMENT OFF"})


def is_overhead(region: Region) -> bool:
    """Tell whether a region's own time is that of MPI, a thread or device runtime, or the measurement."""
    if region.is_communication_kernel:
        return True
    paradigm = region.paradigm.partition(":")[0]
    if paradigm in ("mpi", "shmem") and region.role == "artificial":
        return False  # old Score-P's PARALLEL: the program's own time between its calls
    if paradigm in ("mpi", "shmem", "measurement") or region.name in _MEASUREMENT_NAMES:
        return True
    if paradigm == "openmp" and region.name.startswith("omp_"):
        return True
    if paradigm == "openacc" and region.role == "function":
        return True  # the runtime's calls; kernels are recorded as CUDA's
    return paradigm in _RUNTIME_PARADIGMS and region.role not in _BODY_ROLES


@dataclass(eq=False)
class CallTree:
    """Call paths in depth-first pre-order. Path 0 is the only root, and its parent is -1."""

    parents: Ints
    regions: list[Region]
    parameters: list[Parameters]

    @classmethod
    def ordered(
        cls, parents: Sequence[int], regions: Sequence[Region], parameters: Sequence[Parameters]
    ) -> tuple[CallTree, Ints]:
        """Build a tree from nodes in any order, node 0 being the root. Also gives each node's new number."""
        children: list[list[int]] = [[] for _ in parents]
        for node in range(1, len(parents)):
            children[parents[node]].append(node)
        order = []
        stack = [0]
        while stack:
            node = stack.pop()
            order.append(node)
            stack.extend(reversed(children[node]))
        numbers = np.empty(len(order), np.int64)
        numbers[order] = np.arange(len(order))
        new_parents = np.array([-1, *(numbers[parents[node]] for node in order[1:])], np.int64)
        new_regions = [regions[node] for node in order]
        new_parameters = [parameters[node] for node in order]
        return cls(new_parents, new_regions, new_parameters), numbers

    def __len__(self) -> int:
        return len(self.regions)

    def path(self, node: int) -> list[str]:
        """Return the names of a path's regions, from the root down."""
        names = []
        while node >= 0:
            names.append(self.regions[node].name)
            node = self.parents[node]
        return names[::-1]

    def find(self, names: Sequence[str]) -> int:
        """Return the first path with these names from the root down. The root's name may be left out."""
        if list(names[:1]) == [self.regions[0].name]:
            names = names[1:]
        node = 0
        for name in names:
            # The tree of a stored result has the names as its profile spells them.
            node = self._children.get((node, name)) or self._children[node, readable(name)]
        return node

    @cached_property
    def _children(self) -> dict[tuple[int, str], int]:
        """Map a path and a callee's name to that callee. The first of equally named paths stands for all."""
        children: dict[tuple[int, str], int] = {}
        firsts = [0]
        for node, parent in enumerate(self.parents.tolist()[1:], 1):
            first = children.setdefault((firsts[parent], self.regions[node].name), node)
            firsts.append(first)
        return children

    def where(self, test: Callable[[Region], bool]) -> Mask:
        """Return a mask of the paths that end in a region that passes the test."""
        distinct, numbers = self.region_table
        return np.fromiter(map(test, distinct), bool, len(distinct)).take(numbers)

    @cached_property
    def region_table(self) -> tuple[list[Region], Ints]:
        """Return the distinct regions by first appearance, and each path's place among them."""
        # Paths share few objects, and hashing a region is slow.
        identities = np.fromiter(map(id, self.regions), np.uint64, len(self))
        _, firsts, objects = np.unique(identities, return_index=True, return_inverse=True)
        numbers: dict[Region, int] = {}
        places = np.empty(len(firsts), np.int64)
        order = np.argsort(firsts)
        places[order] = [
            numbers.setdefault(self.regions[path], len(numbers)) for path in firsts[order].tolist()
        ]
        return list(numbers), places[objects]

    def below(self, mask: Mask) -> Mask:
        """Return a mask of the marked paths and everything that they call."""
        inside: Mask = mask.copy()
        for level in self._levels[1:]:
            inside[level] |= inside[self.parents[level]]
        return inside

    @cached_property
    def mpi(self) -> Mask:
        """Mark the paths that end in an MPI call."""
        return self.where(lambda region: region.is_mpi)

    @cached_property
    def io(self) -> Mask:
        """Mark the paths whose own time is file I/O. What MPI writes to a socket to send a message is not."""
        calls = self.where(lambda region: region.is_io)
        if not calls.any():
            return calls
        calls &= self.mpi | ~self.below(self.mpi & ~calls)
        io: Mask = calls | (self.below(calls) & self.where(lambda region: region.paradigm == "sampling"))
        return io

    @cached_property
    def flushes(self) -> Mask:
        """Mark the paths in which Score-P writes out its trace buffer."""
        return self.where(lambda region: region.is_flush)

    @cached_property
    def task_root(self) -> Mask:
        """Mark the TASKS node. Its time is also in the task stubs, so it does not add to the root."""
        root: Mask = self.where(lambda r: r.name == "TASKS" and r.role == "artificial") & (self.parents == 0)
        return root

    @cached_property
    def task_stubs(self) -> Mask:
        """Mark where tasks ran. These paths repeat the values under TASKS, so totals leave them out."""
        if not self.task_root.any():
            return np.zeros(len(self), bool)
        tasks = self.where(lambda region: region.role in ("task", "untied task"))
        stubs: Mask = tasks & ~self.below(self.task_root)
        return stubs

    @cached_property
    def useful(self) -> Mask:
        """Mark the paths whose own time is outside MPI, file I/O, the thread runtime and the measurement."""
        # Sampling shows the MPI library's own functions below a call.
        inside_mpi = self.below(self.mpi) & self.where(lambda region: region.paradigm in ("sampling", "io"))
        useful: Mask = ~(self.where(is_overhead) | inside_mpi | self.io | self.task_stubs)
        # Inside the window, the root's own time is the program's: its `main` is not instrumented.
        useful[0] |= self.regions[0].role == "artificial"
        return useful

    @cached_property
    def own_work(self) -> Mask:
        """Mark the useful paths, and the file calls outside MPI. In these a rank waits for no other."""
        if not self.io.any():
            return self.useful
        own: Mask = self.useful | (self.io & ~self.below(self.mpi))
        return own

    @cached_property
    def _portable_regions(self) -> list[Region]:
        """Return each path's region without a load address, or `regions` itself if none has one."""
        distinct, numbers = self.region_table
        portable = [region.without_load_address() for region in distinct]
        if portable == distinct:
            return self.regions
        return [portable[number] for number in numbers.tolist()]

    @cached_property
    def first_variants(self) -> Ints:
        """Return, per path, the first one that differs from it only in parameter values or load addresses."""
        is_value = self.where(lambda region: region.role == VALUE_ROLE)
        regions = self._portable_regions
        if not any(self.parameters) and not is_value.any() and regions is self.regions:
            return np.arange(len(self))
        seen: dict[tuple[int, Region], int] = {}
        firsts = [0]
        for node, parent in enumerate(self.parents.tolist()[1:], 1):
            above = firsts[parent]
            if is_value[node]:
                firsts.append(above)
            else:
                firsts.append(seen.setdefault((above, regions[node]), node))
        return np.array(firsts)

    @cached_property
    def identities(self) -> Ints:
        """Number the paths as signatures do: parameters and artificial nodes make no difference."""
        numbers: dict[tuple[int, Region], int] = {}
        identities: list[int] = []
        for parent, region in zip(self.parents.tolist(), self._portable_regions, strict=True):
            above = identities[parent] if parent >= 0 else -1
            if region.role in ("artificial", VALUE_ROLE):
                identities.append(above)
            else:
                identities.append(numbers.setdefault((above, region), len(numbers)))
        return np.array(identities)

    @cached_property
    def labels(self) -> Labels:
        """Return the short labels of the paths. A node for a parameter's value is nobody's caller."""
        callers = self.parents.copy()
        is_value = self.where(lambda region: region.role == VALUE_ROLE)
        while True:
            passed_over = is_value[callers] & (callers > 0)
            if not passed_over.any():
                break
            callers[passed_over] = self.parents[callers[passed_over]]
        return Labels([region.name for region in self.regions], callers, self.first_variants)

    def name(self, node: int) -> str:
        """Return the function as the programmer wrote it, with the callers that tell it from other paths."""
        return self.labels.of(node)

    def brief_name(self, node: int) -> str:
        """Return the function as the programmer wrote it, without callers."""
        return self.labels.functions[self.regions[node].name]

    def inclusive(self, exclusive: Numbers) -> Numbers:
        """Add every path's values to its callers. Paths are the last axis."""
        totals = np.array(np.moveaxis(exclusive, -1, 0), order="C")
        for nodes, starts, parents in self._families:
            totals[parents] += np.add.reduceat(totals[nodes], starts, axis=0)
        return np.moveaxis(totals, 0, -1)

    @cached_property
    def depths(self) -> Ints:
        """Return the number of callers above each path."""
        depths = (self.parents >= 0).astype(np.int64)
        ancestors = self.parents.clip(0)
        # Each round doubles the distance to the ancestor that is known.
        while ancestors.any():
            depths = depths + depths[ancestors]
            ancestors = ancestors[ancestors]
        return depths

    @cached_property
    def _levels(self) -> list[Ints]:
        """Return the paths of each depth, from the root down."""
        by_depth = np.argsort(self.depths, kind="stable")
        return np.split(by_depth, np.cumsum(np.bincount(self.depths))[:-1])

    @cached_property
    def _families(self) -> list[tuple[Ints, Ints, Ints]]:
        """Return, per level from the deepest up: its paths, where siblings start, and their parents."""
        families: list[tuple[Ints, Ints, Ints]] = []
        for level in reversed(self._levels[1:]):
            nodes = level[~self.task_root[level]]
            if len(nodes):
                parents, starts = np.unique(self.parents[nodes], return_index=True)
                families.append((nodes, starts, parents))
        return families
