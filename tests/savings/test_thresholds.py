"""Both sides of each threshold that the manual gives for the to-do list."""

import pytest
from support.savings import analysed, lockstep


def kinds(result):
    return [finding["kind"] for finding in result.findings]


@pytest.mark.parametrize(("slow", "is_listed"), [(105, False), (110, True)])
def test_a_remedy_must_save_five_per_cent(tmp_path, slow, is_listed):
    step = lockstep(solve=lambda rank, _: slow if rank == 1 else 100)
    assert kinds(analysed(tmp_path, 4, 10, step)) == ["root-cause"] * is_listed


@pytest.mark.parametrize(("slow", "is_listed"), [(110, False), (120, True)])
def test_scattered_imbalance_needs_an_efficiency_below_ninety_per_cent(tmp_path, slow, is_listed):
    functions = {
        f"kernel_{late}": lambda rank, _, late=late: slow if rank == late else 100 for late in range(4)
    }
    steps = [lockstep(**{name: ticks}) for name, ticks in functions.items()]
    result = analysed(tmp_path, 4, 20, lambda program, number: steps[number % 4](program, number))
    assert kinds(result) == ["scattered-imbalance"] * is_listed


@pytest.mark.parametrize(("in_turn", "is_listed"), [(5, False), (12, True)])
def test_dependencies_need_an_efficiency_below_eighty_per_cent(tmp_path, in_turn, is_listed):
    def step(program, number):
        for rank in program.ranks:
            program.work(rank, 100, "solve")
        for rank in program.ranks:
            program.work(rank, in_turn, "sweep")
            program.message(rank, (rank + 1) % 4)
        program.collective("Allreduce")

    assert ("serialisation" in kinds(analysed(tmp_path, 4, 10, step))) == is_listed


@pytest.mark.parametrize(("extra", "is_listed"), [(25, False), (55, True)])
def test_beside_a_larger_finding_a_slow_stretch_must_save_one_per_cent(tmp_path, extra, is_listed):
    """The slow rank is otherwise early, so only what it takes beyond the others is saved."""

    def solve(rank, step):
        if rank != 2:
            return 100
        return 100 + extra if 20 <= step < 24 else 20

    steps = lockstep(pack=lambda rank, _: 260 if rank == 5 else 40), lockstep(solve=solve)
    result = analysed(tmp_path, 8, 40, lambda program, number: [step(program, number) for step in steps])
    assert ("slow-iterations" in kinds(result)) == is_listed
