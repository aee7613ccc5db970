"""Samples of cells that do not depend on the order of the rows."""

import numpy as np

from .._numerics import sample_rows


def sample_in_order(
    order: np.ndarray, stage: np.ndarray, size: int, rng: np.random.Generator | None, tilt: float = 1.0
) -> np.ndarray:
    """About `size` of the rows `order`, shared between the stages and kept in that order."""
    return order[sample_rows(stage[order], size, rng, tilt)]
