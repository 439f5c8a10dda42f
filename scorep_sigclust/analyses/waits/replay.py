"""Prepares the replay of native/replay/replay.h from the recorder's files, and spreads it over the engine."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scorep_sigclust.analyses.waits.block import BlockJob, BlockResult, Tables, replay_block
from scorep_sigclust.analyses.waits.clocks import MEETING, RECEIVE, Alignment, align_clocks
from scorep_sigclust.analyses.waits.groups import find_groups
from scorep_sigclust.analyses.waits.lanes import Lanes
from scorep_sigclust.analyses.waits.recorder import STREAM_ROW, Recorded
from scorep_sigclust.analyses.waits.styles import is_file_call, style_of
from scorep_sigclust.engine.sharing import shares
from scorep_sigclust.model.arrays import Ints, Mask, Rows
from scorep_sigclust.model.events import Reading
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.plugin import Context

PLAN_ROW = shared_row(
    "PlanRow",
    [
        *((name, "u8") for name in ("tolerance", "free_lanes", "lockless_lanes", "critical_end")),
        *((name, "u4") for name in ("critical_location", "block", "lanes", "log_rows")),
    ],
)
LOCATION_ROW = shared_row(
    "LocationRow",
    [
        ("stream", STREAM_ROW),
        *((name, "i8") for name in ("window_start", "window_end", "in_step", "origin", "offset")),
        *(("drift", "f8"), ("changes", "u8")),
        *((name, "u4") for name in ("rank", "file", "first_path", "path_count", "is_master", "unused")),
    ],
)
NODE_ROW = shared_row(
    "NodeRow",
    [
        *(("changes", "u8"), ("marks", "u8"), ("variant", "u4")),
        *(("style", "u1"), ("inside", "?"), ("transfers", "?"), ("unused", "u1")),
    ],
)
GAPS_ROW = shared_row("GapsRow", [("lost_since", "i8"), ("doubtful", "u4"), ("is_silent", "u4")])
BLOCK_ROW = shared_row("BlockRow", [("first_rank", "u4"), ("first_location", "u4")])

CHANNEL_BUCKETS = 32  # as in native/replay/stream.h
NEVER = np.iinfo(np.uint64).max
ALL_LOG_ROWS, FEWEST_LOG_ROWS, MOST_LOG_ROWS = 1 << 18, 8, 1 << 10  # the last two per chunk
RANKS_PER_WORKER = 512  # with fewer, a round of mail costs more than the work between two rounds


class Replay:
    """All that stays the same from one replay of a run to the next. Times are ticks on the common clock."""

    def __init__(self, recorded: Sequence[Recorded], reading: Reading, context: Context) -> None:
        self.reading, self._recorded, self._context = reading, recorded, context
        system = reading.run.system
        self.masters = system.first_location[:-1]
        self.locations = np.zeros(system.location_count, LOCATION_ROW)
        self.streams = self.locations["stream"]
        self._paths = self._place_files()
        self._groups = find_groups(recorded, reading)
        self.gaps = np.zeros(system.rank_count, GAPS_ROW)
        self.gaps["doubtful"] = self._doubtful_buckets()
        self.alignment = self._align()
        self.recorded_ranks = np.flatnonzero(np.asarray(reading.run.rank_events))
        own_starts = reading.spans[self.recorded_ranks, 0]
        self.clocks = self.alignment.clocks.delayed(
            -self.alignment.clocks.common(own_starts, self.recorded_ranks).min()
        )
        self._set_times()
        self.nodes = _node_rows(reading)
        self.log_rows = (
            1
            << int(
                np.clip(ALL_LOG_ROWS // system.location_count, FEWEST_LOG_ROWS, MOST_LOG_ROWS)
            ).bit_length()
            - 1
        )
        self.blocks = self._divide()

    def _place_files(self) -> Ints:
        """Gives the node of each path number in all files. Files that number them alike share theirs."""
        rows, ranks = self.locations, self.reading.run.system.location_ranks
        rows["rank"] = ranks
        rows["is_master"][self.masters] = True
        self.streams["first_lost_receive"] = NEVER
        firsts: dict[bytes, int] = {}
        parts, count = [], 0
        for number, recorded in enumerate(self._recorded):
            nodes = self.reading.paths_of(int(ranks[recorded.locations[0]]))
            first = firsts.setdefault(nodes.tobytes(), count)
            if first == count:
                parts.append(nodes)
                count += len(nodes)
            own = recorded.locations
            self.streams[own], rows["file"][own] = recorded.streams, number
            rows["first_path"][own], rows["path_count"][own] = first, len(nodes)
        return np.concatenate(parts).astype(np.uint32)

    def _doubtful_buckets(self) -> Ints:
        """Per rank, a mask of the buckets in which the sends to it and its receives do not add up."""
        count = self.reading.run.rank_count
        balances = np.concatenate([recorded.balances for recorded in self._recorded])
        balances = balances[balances["rank"] < count]
        keys = balances["rank"].astype(np.int64) * CHANNEL_BUCKETS + balances["bucket"]
        order = keys.argsort(kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        unbalanced = keys[order][starts][np.add.reduceat(balances["excess"][order], starts) != 0]
        masks = np.zeros(count, np.int64)
        np.bitwise_or.at(masks, unbalanced // CHANNEL_BUCKETS, 1 << unbalanced % CHANNEL_BUCKETS)
        return masks

    def _per_rank(self, field: str, combine: np.ufunc = np.maximum) -> Ints:
        values: Ints = combine.reduceat(self.streams[field], self.masters)
        return values

    def _align(self) -> Alignment:
        """A sample counts only if the calls before it are sure to have been counted alike by its partners."""
        samples = np.concatenate([recorded.samples for recorded in self._recorded])
        ranks = self.reading.run.system.location_ranks[samples["location"]]
        speakers = np.add.reduceat(self.streams["mpi_operations"] > 0, self.masters, dtype=np.int64)
        is_sound = speakers[ranks] == 1
        is_sound &= (samples["role"] != RECEIVE) | (
            self.gaps["doubtful"][ranks] >> samples["bucket"] & 1 == 0
        )
        is_sound_comm = np.zeros(samples["comm"].max(initial=0) + 1, bool)
        sound = self._groups.sound_communicators
        is_sound_comm[sound[sound < len(is_sound_comm)]] = True
        is_sound &= (samples["role"] != MEETING) | is_sound_comm[samples["comm"]]
        inits = np.column_stack([self._per_rank("init_enter"), self._per_rank("init_leave")]).astype(np.int64)
        return align_clocks(samples[is_sound], inits, self.reading)

    def _set_times(self) -> None:
        rows, clocks, reading = self.locations, self.clocks, self.reading
        ranks = rows["rank"]
        rows["origin"], rows["offset"], rows["drift"] = (
            clocks.origins[ranks],
            clocks.offsets[ranks],
            clocks.drifts[ranks],
        )
        rows["window_start"], rows["window_end"] = clocks.common(reading.windows.T).clip(0)[:, ranks]
        if (has_init := self._per_rank("init_leave") > 0).any():
            enters, leaves = (clocks.common(self._per_rank(edge)) for edge in ("init_enter", "init_leave"))
            in_step = np.minimum(max(enters[has_init].max(), leaves[has_init].min()), leaves)
            rows["in_step"] = (in_step * has_init)[ranks]
        # A rank that has stopped recording has lost all receives from then on.
        lost = np.minimum(
            self._per_rank("first_lost_receive", np.minimum), reading.spans[:, 1] + np.uint64(1)
        )
        self.gaps["lost_since"] = clocks.common(lost).clip(0)
        self.gaps["is_silent"] = self._per_rank("mpi_operations") == 0

    def _critical_end(self) -> tuple[int, int]:
        """The critical path ends on the last rank to reach MPI_Finalize. Gives its location and that time."""
        ranks, finals = self.locations["rank"], self.streams["final_enter"]
        takes_part = self._per_rank("operations") > 0
        is_end: Mask = (finals > 0) | (self.locations["is_master"] > 0) & (
            self._per_rank("final_enter") == 0
        )[ranks]
        candidates = np.flatnonzero(is_end & takes_part[ranks])
        own = np.where(finals, finals, self.streams["last_time"])[candidates]
        ends = self.clocks.common(own, ranks[candidates]).clip(0)
        return int(candidates[ends.argmax()]), int(ends.max())

    def _divide(self) -> list[range]:
        """The ranks of each block. Under MPI, they are those that its process has read."""
        parts, count = self.reading.parts, self.reading.run.rank_count
        size = self._context.engine.crew_size(min(count // RANKS_PER_WORKER, len(parts)))
        firsts = [*(ranks.start for ranks, _ in parts), count]
        return [
            range(firsts[share.start], firsts[share.stop])
            for share in shares([size for _, size in parts], size)
        ]

    def output_files(self, block: int) -> tuple[Path, Path]:
        """Where a block leaves its log of waits, and its costs."""
        scratch = self._context.scratch
        return scratch / f"waits.{block}.log", scratch / f"waits.{block}.costs"

    def run(self, lanes: Lanes, logs_waits: bool) -> list[BlockResult]:
        plan = np.zeros((), PLAN_ROW)
        plan["tolerance"], plan["log_rows"] = self.alignment.tolerance, self.log_rows * logs_waits
        plan["lanes"], plan["free_lanes"], plan["lockless_lanes"] = lanes.count, lanes.free, lanes.lockless
        plan["critical_location"], plan["critical_end"] = self._critical_end()
        self.locations["changes"], self.nodes["changes"], self.nodes["marks"] = (
            lanes.locations,
            lanes.nodes,
            lanes.marks,
        )
        firsts = np.array([*(ranks.start for ranks in self.blocks), self.blocks[-1].stop])
        blocks = np.zeros(len(firsts), BLOCK_ROW)
        blocks["first_rank"], blocks["first_location"] = (
            firsts,
            self.reading.run.system.first_location[firsts],
        )
        shared = self._paths.tobytes(), self.nodes.tobytes(), self.gaps.tobytes(), blocks.tobytes()
        jobs = []
        for number, ranks in enumerate(self.blocks):
            plan["block"] = number
            locations, files = self._own_files(*blocks["first_location"][number : number + 2].tolist())
            groups = self._groups.of_ranks(ranks)
            members, places = (
                column.astype(np.uint32).tobytes() for column in (groups.members, groups.places)
            )
            tables = Tables(
                plan.tobytes(),
                locations.tobytes(),
                *shared,
                groups.rows.tobytes(),
                members,
                places,
                lanes.rows.tobytes(),
            )
            outputs = self.output_files(number) if logs_waits else None
            jobs.append(BlockJob(tables, files, self._context.local_scratch, lanes.sharers, outputs))
        return self._context.engine.cooperate(replay_block, jobs)

    def _own_files(self, first: int, stop: int) -> tuple[Rows, list[Path]]:
        """The rows of some locations, and the files that they name."""
        rows = self.locations[first:stop].copy()
        numbers = rows["file"][rows["path_count"] > 0]
        if not len(numbers):
            return rows, []
        rows["file"] = rows["file"].clip(numbers[0]) - numbers[0]
        return rows, [recorded.file for recorded in self._recorded[numbers[0] : numbers[-1] + 1]]


def _node_rows(reading: Reading) -> Rows:
    run = reading.run
    regions, numbers = run.tree.region_table
    rows = np.zeros(len(run.tree), NODE_ROW)
    rows["variant"], rows["inside"] = run.tree.first_variants, run.window.paths
    rows["style"] = np.array([style_of(region)[0] for region in regions])[numbers]
    rows["transfers"] = np.array([region.is_mpi and not is_file_call(region) for region in regions])[numbers]
    return rows
