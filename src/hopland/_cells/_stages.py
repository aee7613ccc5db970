"""Whether expression bears out the time labels."""

import numpy as np

from .._numerics import principal_axes

_SHUFFLES = 200


def stages_differ(sample: np.ndarray, stage: np.ndarray) -> bool:
    """Whether stages (−1: none) differ along the main axes of expression by more than shuffled stages ever do."""
    x, members = sample[stage >= 0], stage[stage >= 0, None] == np.unique(stage[stage >= 0])
    if len(x) < 3 * members.shape[1]:
        return True  # too few cells a stage for the test to have any power
    x /= sample.std(axis=0) + 1e-12
    scores = principal_axes(x, 10).scores(x)
    weights = (members / np.sqrt(members.sum(axis=0))).T.astype(np.float32)
    # Two lineages that part symmetrically leave the mean where it was, and change only the spread.
    return not (_is_chance(weights, scores) and _is_chance(weights, np.abs(scores)))


def _is_chance(weights: np.ndarray, values: np.ndarray) -> bool:
    rng, observed = np.random.default_rng(0), np.square(weights @ values).sum()
    shuffles = (values.take(rng.permutation(len(values)), axis=0) for _ in range(_SHUFFLES))
    return any(np.square(weights @ shuffled).sum() >= observed for shuffled in shuffles)
