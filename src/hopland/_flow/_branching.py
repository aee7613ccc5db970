"""The order in which fates part, and when.

Let a cell reach two groups of fates with probabilities a and b, and let p be the first group's share of a + b once each
is divided by its mean over the cells. The choice is as open as 4p(1 − p). The groups part at the pseudotime t that
maximises the sum, over the cells up to t, of

    (a + b) (4p(1 − p) − θ),

where θ is the level at which a choice counts as made. The tree is agglomerative: the groups that part last join first.
"""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

type Sides = tuple[tuple[int, ...], tuple[int, ...]]

_STILL_OPEN = 0.3  # θ: a choice is open while the less likely side has about one chance in twelve
_RESAMPLES = 200


class Branch(NamedTuple):
    """A point at which two groups of fates part."""

    sides: Sides
    cell: int  # an undecided cell at that point
    time: float


def branch_points(probabilities: np.ndarray, time: np.ndarray) -> list[Branch]:
    """Join fates (the columns) into a tree, those that part last first. The cells are sorted by `time`."""

    @cache
    def parting(sides: Sides) -> Branch:
        both, undecided = _indecision(probabilities, sides)
        cut = int(np.cumsum(both * (undecided - _STILL_OPEN)).argmax())
        # The cell at the cut has all but decided, so a slightly earlier one stands for the branch.
        window = slice(max(0, cut - len(time) // 20), cut + 1)
        return Branch(sides, window.start + int((both * undecided)[window].argmax()), float(time[cut]))

    groups: dict[tuple[int, ...], float] = {(fate,): np.inf for fate in range(probabilities.shape[1])}
    branches = []
    while len(groups) > 1:
        last = max(map(parting, combinations(groups, 2)), key=lambda branch: branch.time)
        # A group parts from the others no later than it parts within itself.
        when = min(last.time, *(groups.pop(side) for side in last.sides))
        groups[last.sides[0] + last.sides[1]] = when
        branches.append(last._replace(time=when))
    return branches


def branch_interval(
    branch: Branch, draws: np.ndarray, time: np.ndarray, level: float, error: float = 0.0
) -> tuple[float, float]:
    """Bootstrap a branch's time over the cells, and over `draws` (samples × cells × fates) of their probabilities.

    `error` is the SD of the pseudotime itself.
    """
    both, undecided = _indecision(draws, branch.sides)
    shape, rng = (_RESAMPLES, len(time)), np.random.default_rng(0)
    # Cells decide gradually, so how open a choice must still be is uncertain too.
    still_open = rng.uniform(0, 2 * _STILL_OPEN, (_RESAMPLES, 1))
    evidence = np.resize(both, shape) * (np.resize(undecided, shape) - still_open)
    weights = rng.standard_exponential(shape, np.float32)
    cuts = np.cumsum(weights * evidence, axis=1).argmax(axis=1)
    times = rng.normal(time[cuts], error).clip(time[0], time[-1])
    lower, upper = np.quantile(times, [0.5 - level / 2, 0.5 + level / 2])
    return min(float(lower), branch.time), max(float(upper), branch.time)


def _indecision(probabilities: np.ndarray, sides: Sides) -> tuple[np.ndarray, np.ndarray]:
    """Give each cell's probability of either side, and 4p(1 − p) for its choice between them."""
    first, second = (probabilities[..., list(side)].sum(axis=-1) for side in sides)
    both = first + second
    # Each side counts the same, so that a rare fate is not taken to be ruled out from the start.
    first, second = (side / np.maximum(side.mean(axis=-1, keepdims=True), 1e-12) for side in (first, second))
    return both, 4 * first * second / np.maximum(first + second, 1e-12) ** 2
