"""Prepares the replay from the recorder's files, and spreads it over the engine.

native/replay/replay.h explains the replay itself. This file does the steps before it:

1. Note where each location's recorded calls lie.
2. Find who meets whom (groups.py), and which messages may lack their partner.
3. Align the clocks (clocks.py), and convert each location's window to the common clock.
4. Divide the ranks into blocks. One process replays each block (block.py).

`Replay.run` can then be called any number of times, with other changed versions of the run (lanes.py).
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scorep_sigclust.analyses.waits.block import BlockJob, BlockResult, Tables, replay_block
from scorep_sigclust.analyses.waits.clocks import MEETING, RECEIVE, Alignment, Clocks, align_clocks
from scorep_sigclust.analyses.waits.groups import find_groups
from scorep_sigclust.analyses.waits.lanes import Lanes
from scorep_sigclust.analyses.waits.recorder import STREAM_ROW, Recorded
from scorep_sigclust.analyses.waits.styles import is_file_call, style_of
from scorep_sigclust.engine.sharing import shares
from scorep_sigclust.model.arrays import Ints, Mask, Rows
from scorep_sigclust.model.events import Reading
from scorep_sigclust.native.rows import shared_row
from scorep_sigclust.plugin import Context

# native/replay/rows.h explains the fields of these rows.
PLAN_ROW = shared_row(
    "PlanRow",
    [
        ("tolerance", "u8"),
        ("free_lanes", "u8"),
        ("lockless_lanes", "u8"),
        ("critical_end", "u8"),
        ("critical_location", "u4"),
        ("block", "u4"),
        ("lanes", "u4"),
        ("log_rows", "u4"),
    ],
)
LOCATION_ROW = shared_row(
    "LocationRow",
    [
        ("stream", STREAM_ROW),
        ("window_start", "i8"),
        ("window_end", "i8"),
        ("in_step", "i8"),
        ("origin", "i8"),
        ("offset", "i8"),
        ("drift", "f8"),
        ("changes", "u8"),
        ("rank", "u4"),
        ("file", "u4"),
        ("first_path", "u4"),
        ("path_count", "u4"),
        ("is_master", "u4"),
        ("unused", "u4"),
    ],
)
NODE_ROW = shared_row(
    "NodeRow",
    [
        ("changes", "u8"),
        ("marks", "u8"),
        ("variant", "u4"),
        ("style", "u1"),
        ("inside", "?"),
        ("transfers", "?"),
        ("unused", "u1"),
    ],
)
GAPS_ROW = shared_row("GapsRow", [("lost_since", "i8"), ("doubtful", "u4"), ("is_silent", "u4")])
BLOCK_ROW = shared_row("BlockRow", [("first_rank", "u4"), ("first_location", "u4")])

CHANNEL_BUCKETS = 32  # as in native/replay/stream.h
NEVER = np.iinfo(np.uint64).max
# Each location holds one chunk of its log of waits in memory, so more locations get smaller chunks.
ALL_LOG_ROWS = 1 << 18  # in the chunks of all locations together
FEWEST_LOG_ROWS = 8  # in one chunk
MOST_LOG_ROWS = 1 << 10
RANKS_PER_WORKER = 512  # with fewer, a round of mail costs more than the work between two rounds


class Replay:
    """Holds all that stays the same from one replay of a run to the next. Times are in ticks."""

    def __init__(self, recorded: Sequence[Recorded], reading: Reading, context: Context) -> None:
        self.reading = reading
        self._recorded = recorded
        self._context = context
        system = reading.run.system
        self.masters = system.first_location[:-1]
        self.recorded_ranks = np.flatnonzero(np.asarray(reading.run.rank_events))
        self.locations = np.zeros(system.location_count, LOCATION_ROW)
        self.streams = self.locations["stream"]
        self._paths = self._place_files()

        self._groups = find_groups(recorded, reading)
        self.gaps = np.zeros(system.rank_count, GAPS_ROW)
        self.gaps["doubtful"] = self._doubtful_buckets()
        self.gaps["is_silent"] = self._per_rank("mpi_operations") == 0

        self.alignment = self._align()
        self.clocks = self._starting_at_zero(self.alignment.clocks)
        self._set_times()

        self.nodes = _node_rows(reading)
        self.log_rows = _log_rows(system.location_count)
        self.blocks = self._divide()

    def _place_files(self) -> Ints:
        """Note each location's file, and return the table from the files' path numbers to the tree's.

        Files that number their paths alike share one part of that table.
        """
        rows = self.locations
        ranks = self.reading.run.system.location_ranks
        rows["rank"] = ranks
        rows["is_master"][self.masters] = True
        self.streams["first_lost_receive"] = NEVER
        part_starts: dict[bytes, int] = {}
        parts = []
        length = 0
        for number, recorded in enumerate(self._recorded):
            locations = recorded.locations
            nodes = self.reading.paths_of(int(ranks[locations[0]]))
            start = part_starts.setdefault(nodes.tobytes(), length)
            if start == length:
                parts.append(nodes)
                length += len(nodes)
            self.streams[locations] = recorded.streams
            rows["file"][locations] = number
            rows["first_path"][locations] = start
            rows["path_count"][locations] = len(nodes)
        return np.concatenate(parts).astype(np.uint32)

    def _doubtful_buckets(self) -> Ints:
        """Return, per rank, a bit for each bucket of channels whose sends and receives do not add up."""
        rank_count = self.reading.run.rank_count
        balances = np.concatenate([recorded.balances for recorded in self._recorded])
        balances = balances[balances["rank"] < rank_count]
        keys = balances["rank"].astype(np.int64) * CHANNEL_BUCKETS + balances["bucket"]
        order = keys.argsort(kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        excess = np.add.reduceat(balances["excess"][order], starts)
        ranks, buckets = np.divmod(keys[starts][excess != 0], CHANNEL_BUCKETS)
        masks = np.zeros(rank_count, np.int64)
        np.bitwise_or.at(masks, ranks, 1 << buckets)
        return masks

    def _per_rank(self, field: str, combine: np.ufunc = np.maximum) -> Ints:
        """Combine a field of the streams over the locations of each rank."""
        values: Ints = combine.reduceat(self.streams[field], self.masters)
        return values

    def _align(self) -> Alignment:
        samples = np.concatenate([recorded.samples for recorded in self._recorded])
        inits = np.column_stack([self._per_rank("init_enter"), self._per_rank("init_leave")]).astype(np.int64)
        return align_clocks(samples[self._are_sound(samples)], inits, self.reading)

    def _are_sound(self, samples: Rows) -> Mask:
        """Tell which samples are surely matched right.

        Samples are matched by counting calls. That fails where several threads of a rank call MPI, and where
        a partner has recorded more or fewer calls.
        """
        ranks = self.reading.run.system.location_ranks[samples["location"]]
        mpi_threads = np.add.reduceat(self.streams["mpi_operations"] > 0, self.masters, dtype=np.int64)
        is_in_doubtful_bucket = (self.gaps["doubtful"][ranks] >> samples["bucket"]) & 1 == 1
        is_on_sound_communicator = np.isin(samples["comm"], self._groups.sound_communicators)
        is_sound: Mask = mpi_threads[ranks] == 1
        is_sound &= (samples["role"] != RECEIVE) | ~is_in_doubtful_bucket
        is_sound &= (samples["role"] != MEETING) | is_on_sound_communicator
        return is_sound

    def _starting_at_zero(self, clocks: Clocks) -> Clocks:
        """Shift all clocks alike, so that the first event is at time 0."""
        ranks = self.recorded_ranks
        first_event = clocks.common(self.reading.spans[ranks, 0], ranks).min()
        return clocks.delayed(-first_event)

    def _set_times(self) -> None:
        """Fill in each location's clock, and its times on the common clock."""
        rows = self.locations
        ranks = rows["rank"]
        rows["origin"] = self.clocks.origins[ranks]
        rows["offset"] = self.clocks.offsets[ranks]
        rows["drift"] = self.clocks.drifts[ranks]
        starts, ends = self.clocks.common(self.reading.windows.T).clip(0)
        rows["window_start"] = starts[ranks]
        rows["window_end"] = ends[ranks]

        has_init = self._per_rank("init_leave") > 0
        if has_init.any():
            # The ranks are first in step in MPI_Init, once all have entered it and the first one leaves.
            enters = self.clocks.common(self._per_rank("init_enter"))
            leaves = self.clocks.common(self._per_rank("init_leave"))
            moment = max(enters[has_init].max(), leaves[has_init].min())
            rows["in_step"] = (np.minimum(moment, leaves) * has_init)[ranks]

        # A rank that has stopped recording has lost all receives from then on.
        after_last_event = self.reading.spans[:, 1] + np.uint64(1)
        lost_since = np.minimum(self._per_rank("first_lost_receive", np.minimum), after_last_event)
        self.gaps["lost_since"] = self.clocks.common(lost_since).clip(0)

    def _critical_end(self) -> tuple[int, int]:
        """Return the location and time at which the critical path ends.

        That is the last to enter MPI_Finalize. For a rank without that call, its master's last event counts.
        """
        ranks = self.locations["rank"]
        finalize_times = self.streams["final_enter"]
        lacks_finalize = self._per_rank("final_enter") == 0
        takes_part = self._per_rank("operations") > 0
        is_master = self.locations["is_master"] > 0
        ends_its_rank = (finalize_times > 0) | (is_master & lacks_finalize[ranks])
        candidates = np.flatnonzero(ends_its_rank & takes_part[ranks])
        own_ends = np.where(finalize_times, finalize_times, self.streams["last_time"])[candidates]
        ends = self.clocks.common(own_ends, ranks[candidates]).clip(0)
        return int(candidates[ends.argmax()]), int(ends.max())

    def _divide(self) -> list[range]:
        """Return the ranks of each block. Under MPI, they are those that its process has read."""
        parts = self.reading.parts
        rank_count = self.reading.run.rank_count
        block_count = self._context.engine.crew_size(min(rank_count // RANKS_PER_WORKER, len(parts)))
        first_ranks = [ranks.start for ranks, _ in parts] + [rank_count]
        sizes = [size for _, size in parts]
        return [
            range(first_ranks[share.start], first_ranks[share.stop]) for share in shares(sizes, block_count)
        ]

    def output_files(self, block: int) -> tuple[Path, Path]:
        """Return the files for a block's log of waits and for its costs."""
        scratch = self._context.scratch
        return scratch / f"waits.{block}.log", scratch / f"waits.{block}.costs"

    def run(self, lanes: Lanes, logs_waits: bool) -> list[BlockResult]:
        """Replay the run once, and time the versions in `lanes`. With `logs_waits`, also find its waits."""
        self.locations["changes"] = lanes.locations
        self.nodes["changes"] = lanes.nodes
        self.nodes["marks"] = lanes.marks
        plan = self._plan(lanes, logs_waits)
        blocks = self._block_rows()
        # All jobs share one copy of these.
        paths = self._paths.tobytes()
        nodes = self.nodes.tobytes()
        gaps = self.gaps.tobytes()
        jobs = []
        for number, ranks in enumerate(self.blocks):
            plan["block"] = number
            first, stop = blocks["first_location"][number : number + 2].tolist()
            locations, files = self._locations_and_files(first, stop)
            groups = self._groups.of_ranks(ranks)
            tables = Tables(
                plan=plan.tobytes(),
                locations=locations.tobytes(),
                paths=paths,
                nodes=nodes,
                gaps=gaps,
                blocks=blocks.tobytes(),
                groups=groups.rows.tobytes(),
                members=groups.members.astype(np.uint32).tobytes(),
                places=groups.places.astype(np.uint32).tobytes(),
                changes=lanes.rows.tobytes(),
            )
            outputs = self.output_files(number) if logs_waits else None
            jobs.append(BlockJob(tables, files, self._context.local_scratch, lanes.sharers, outputs))
        return self._context.engine.cooperate(replay_block, jobs)

    def _plan(self, lanes: Lanes, logs_waits: bool) -> Rows:
        plan = np.zeros((), PLAN_ROW)
        plan["tolerance"] = self.alignment.tolerance
        if logs_waits:
            plan["log_rows"] = self.log_rows
        plan["lanes"] = lanes.count
        plan["free_lanes"] = lanes.free
        plan["lockless_lanes"] = lanes.lockless
        plan["critical_location"], plan["critical_end"] = self._critical_end()
        return plan

    def _block_rows(self) -> Rows:
        """Return where each block begins, and a last row for where they end."""
        first_ranks = [ranks.start for ranks in self.blocks] + [self.blocks[-1].stop]
        rows = np.zeros(len(first_ranks), BLOCK_ROW)
        rows["first_rank"] = first_ranks
        rows["first_location"] = self.reading.run.system.first_location[first_ranks]
        return rows

    def _locations_and_files(self, first: int, stop: int) -> tuple[Rows, list[Path]]:
        """Return the rows of some locations, and their files. The rows number these files from 0."""
        rows = self.locations[first:stop].copy()
        numbers = rows["file"][rows["path_count"] > 0]
        if not len(numbers):
            return rows, []
        rows["file"] = rows["file"].clip(numbers[0]) - numbers[0]
        return rows, [recorded.file for recorded in self._recorded[numbers[0] : numbers[-1] + 1]]


def _log_rows(location_count: int) -> int:
    """Return the rows in a chunk of a location's log. It is a power of two."""
    rows = min(max(ALL_LOG_ROWS // location_count, FEWEST_LOG_ROWS), MOST_LOG_ROWS)
    return 1 << (int(rows).bit_length() - 1)


def _node_rows(reading: Reading) -> Rows:
    """Return what the replay must know of each call path."""
    run = reading.run
    regions, numbers = run.tree.region_table
    rows = np.zeros(len(run.tree), NODE_ROW)
    rows["variant"] = run.tree.first_variants
    rows["inside"] = run.window.paths
    rows["style"] = np.array([style_of(region)[0] for region in regions])[numbers]
    rows["transfers"] = np.array([region.is_mpi and not is_file_call(region) for region in regions])[numbers]
    return rows
