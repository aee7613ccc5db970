"""Keep the stages in the order of their labels.

A stage that lies apart may be further from the root than the next one, since a path can pass it by. Its cells are then
brought forward and the next stage's put back, each landmark by its share of either, until their medians are in order.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import isotonic_regression

_LEAST_STEP = 0.25  # between two stages that had to be moved, as a share of the mean step
_MAX_ROUNDS = 50


def in_stage_order(
    distance: np.ndarray, stage_mass: np.ndarray, medians_of: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Change the landmarks' distances as little as puts the stages' medians in rising order."""
    shares = stage_mass / np.maximum(stage_mass.sum(axis=0), 1)
    # How far each stage's cells move when the landmarks move by their share of a stage.
    response = stage_mass @ shares.T / stage_mass.sum(axis=1, keepdims=True)
    medians = medians_of(distance)
    for _ in range(_MAX_ROUNDS):
        if (np.diff(medians) > 0).all():
            break
        margins = _LEAST_STEP * np.linspace(0, np.ptp(medians), len(medians))
        wanted = isotonic_regression(medians - margins).x + margins
        moves = np.linalg.lstsq(response, wanted - medians, rcond=1e-3)[0]
        distance = np.maximum(distance + moves @ shares, 0).astype(np.float32)
        medians = medians_of(distance)
    return distance
