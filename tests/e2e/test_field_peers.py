"""The rule by which `./dev field peers` scores every tool."""

import pytest
from peer_tools import Stack
from peers import earned
from score import Truth

TRUTH = Truth("App.java", 11, None, ["leak"], ["lost"], 1000, 1000)


@pytest.mark.parametrize(
    ("stacks", "columns"),
    [
        ([], set()),
        ([(300, 11), (300, 11), (400, 5), (9000, None)], {"memory", "line", "top 3"}),
        ([(1000, 11), (2000, 5)], {"memory", "top 3"}),
        ([(1000, 11), (2000, 5), (2000, 6), (2000, 7)], {"memory"}),
        ([(1000, None)], {"memory"}),
        ([(10, 11)], {"top 3"}),
    ],
)
def test_the_rule(stacks, columns):
    assert earned(TRUTH, [Stack(size, line, "malloc") for size, line in stacks]) == {"ran", *columns}
