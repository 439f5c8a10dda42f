"""Programs with loops, as archives without message records."""

from scorep_sigclust.model.events import Kind
from scorep_sigclust.testing import ArchiveBuilder, event_rows

MS = 10**6
OFF = "recording off"
DATED = ("slow-iterations", "growth")


def program(directory, calls_of, ranks=4):
    """`calls_of(rank)` gives (name, ns or its calls). Without a name, it is the caller's own time.

    Under the name OFF, recording is switched off for that long.
    """
    builder = ArchiveBuilder(directory, ranks)
    for rank in range(ranks):
        events, now = [], 0

        def run(calls, events=events):
            nonlocal now
            for name, inside in calls:
                if name == OFF:
                    events += [(now, Kind.MEASUREMENT_ON_OFF, 2), (now + inside, Kind.MEASUREMENT_ON_OFF, 1)]
                    now += inside
                    continue
                events += [(now, Kind.ENTER, builder.region(name))] if name else []
                if isinstance(inside, list):
                    run(inside)
                else:
                    now += int(inside)
                events += [(now, Kind.LEAVE, builder.region(name))] if name else []

        run([("main", [("MPI_Init", MS), *calls_of(rank), ("MPI_Finalize", MS)])])
        builder.add_rank(rank, [event_rows(events)])
    return builder.close()


def loop(count, step):
    return lambda rank: [("setup", 3 * MS), *(call for i in range(count) for call in step(rank, i))]


def dated(result):
    return [finding for finding in result.findings if finding["kind"] in DATED]


WORK, SUM, SWAP = ("work", 8 * MS), ("MPI_Allreduce", MS), ("MPI_Sendrecv", MS // 2)


def lockstep(work):
    """Every rank waits for the slowest. `work` is [ranks, iterations] in ns."""
    return lambda rank, i: [("work", work[rank, i]), ("MPI_Allreduce", work[:, i].max() - work[rank, i] + MS)]
