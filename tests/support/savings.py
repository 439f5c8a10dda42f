"""Programs with a planted cause. Each can be played again without it, which measures the true saving."""

from scorep_sigclust import analyze
from support.waits import TICK, Program

SECONDS = TICK / 10**9  # of a tick


def played(directory, ranks, steps, step):
    """`step(program, number)` plays one step. Return the archive, and the seconds that the run takes."""
    program = Program(directory, ranks)
    for number in range(steps):
        step(program, number)
    return program.write(), max(program.now) * SECONDS


def analysed(directory, ranks, steps, step, **options):
    return analyze(played(directory, ranks, steps, step)[0], jobs=1, **options)


def lockstep(**functions):
    """In each step, `function(rank, step)` gives the ticks of each function, and then all ranks meet."""

    def step(program, number):
        for name, ticks in functions.items():
            for rank in program.ranks:
                program.work(rank, ticks(rank, number), name)
        program.collective("Allreduce")

    return step


def ring(ticks):
    """Each rank works, and then exchanges halos with its two neighbours."""

    def step(program, number):
        count = len(program.ranks)
        for rank in program.ranks:
            program.work(rank, ticks(rank, number), "solve")
        sent = [program.send(rank, (rank + side) % count) for side in (1, -1) for rank in program.ranks]
        for message in sent:
            program.receive(message)

    return step
