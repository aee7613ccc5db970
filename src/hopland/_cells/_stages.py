"""Whether expression bears out the time labels."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist

_SHUFFLES = 200
_AXES = 10
_SHORTER = 0.65  # Another order contradicts the labels if its squared steps sum to less than this share of theirs.
_NEAR = 0.5  # A stage that returns is nearer to the first than this share of the furthest stage's distance.
_SEPARABLE = 2.5  # Two stages overlap unless their means are more SDs apart than this.


class StageComparison(NamedTuple):
    """What the stages' expression says of their labels."""

    differ: bool = True  # by more than shuffled stages ever do
    returned: int | None = None  # the stage from which on the cells are back in their first state
    better_order: np.ndarray | None = None  # of the stages, if the labels' own makes far larger jumps


def compare_stages(scores: np.ndarray, stage: np.ndarray) -> StageComparison:
    """Compare the stages (−1: none) of cells, from their scores on the main axes of expression."""
    stages = np.unique(stage[stage >= 0])
    scores = scores[stage >= 0, :_AXES]
    members = stage[stage >= 0] == stages[:, None]
    if len(scores) < 3 * len(stages):
        return StageComparison()  # With so few cells a stage, the tests have no power.
    weights = (members / np.sqrt(members.sum(axis=1, keepdims=True))).astype(np.float32)
    # Two lineages that part symmetrically leave the mean where it was, and change only the spread.
    if _is_chance(weights, scores) and _is_chance(weights, np.abs(scores)):
        return StageComparison(differ=False)
    groups = [scores[rows] for rows in members]
    means = np.array([np.r_[group.mean(axis=0), group.std(axis=0)] for group in groups])
    apart, n_kept = cdist(means, means), len(stages)
    while n_kept > 2 and apart[0, n_kept - 1] < _NEAR * apart[0].max() and _overlap(groups[0], groups[n_kept - 1]):
        n_kept -= 1
    order = _better_order(np.square(apart[:n_kept, :n_kept]))
    returned = int(stages[n_kept]) if n_kept < len(stages) else None
    return StageComparison(True, returned, None if order is None else stages[order])


def _is_chance(weights: np.ndarray, values: np.ndarray) -> bool:
    """Whether some shuffle of the cells has as large a sum of squares between the stages (a permutation test)."""
    rng, observed = np.random.default_rng(0), np.square(weights @ values).sum()
    shuffles = (values.take(rng.permutation(len(values)), axis=0) for _ in range(_SHUFFLES))
    return any(np.square(weights @ shuffled).sum() >= observed for shuffled in shuffles)


def _overlap(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two groups of cells overlap along the line between their means."""
    step = other.mean(axis=0) - one.mean(axis=0)
    return bool(step @ step <= _SEPARABLE * np.sqrt((np.var(one @ step) + np.var(other @ step)) / 2))


def _better_order(squared: np.ndarray) -> np.ndarray | None:
    """Order the stages by spectral seriation (Atkins et al. 1998), and keep that if its steps are much shorter."""
    if len(squared) < 3:
        return None
    # The small constant keeps the similarity of two equal stages finite.
    order = np.argsort(np.linalg.eigh(laplacian(1 / (squared + 0.01 * squared.mean()) ** 2))[1][:, 1])
    order = order if order.argmin() < len(order) / 2 else order[::-1]
    return order if squared[order[:-1], order[1:]].sum() < _SHORTER * np.trace(squared, 1) else None
