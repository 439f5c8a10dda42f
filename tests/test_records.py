"""Our `dataclass` behaves as the standard one does."""

import dataclasses

import pytest

from scorep_sigclust import records

OPTIONS = [{}, {"frozen": True}, {"eq": False}, {"frozen": True, "eq": False}]


def outcomes(decorator, options, values, named):
    @decorator(**options)
    class Point:
        x: int
        y: int = 2
        tags: tuple = dataclasses.field(default_factory=tuple)
        seen: list = dataclasses.field(default_factory=list, init=False, repr=False, compare=False)

        def __post_init__(self):
            self.seen.append(self.x)

    def make():
        return Point(*values, **named)

    def inherit():
        namespace = {"__annotations__": {"z": int}, "z": 0}
        return vars(dataclasses.dataclass(**options)(type("Child", (Point,), namespace))(1, z=3))

    actions = [
        lambda: (repr(make()), list(vars(make()).items()), dataclasses.asdict(make())),
        lambda: (make() == make(), make() == Point(9), make() == 1),
        lambda: len({make(), make()}),
        lambda: vars(dataclasses.replace(make(), y=7)),
        lambda: setattr(make(), "x", 5),
        lambda: delattr(make(), "x"),
        inherit,
    ]
    for action in actions:
        try:
            yield action()
        except (TypeError, AttributeError) as error:
            yield type(error)


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize(
    ("values", "named"),
    [
        ((1,), {}),
        ((1, 3, ("a",)), {}),
        ((), {"tags": ("a",), "x": 1}),
        ((), {}),
        ((1,), {"x": 1}),
        ((1,), {"z": 1}),
        ((1,), {"seen": []}),
        ((1, 2, 3, 4), {}),
    ],
)
def test_both_decorators_agree(options, values, named):
    ours, theirs = (
        outcomes(one, options, values, named) for one in (records.dataclass, dataclasses.dataclass)
    )
    assert list(ours) == list(theirs)
