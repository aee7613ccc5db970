"""Least squares on a value for each library, with errors that are judged between samples."""

import numpy as np
from scipy.special import stdtr, stdtrit

from .._numerics import indicator
from ._mixed_model import Estimates


def contrasts(
    y: np.ndarray, tested: np.ndarray, others: np.ndarray, weights: np.ndarray, sample: np.ndarray
) -> Estimates:
    """Estimate the effect of each column of `tested` on `y`, beside the columns of `others`.

    An estimate is a sum cᵀy. Its variance is the sum over samples of (cₛᵀrₛ)², with r the residuals, so libraries
    of one sample may be correlated in any way. That sum is scaled to be unbiased for independent errors, and has
    Satterthwaite's degrees of freedom (Bell and McCaffrey 2002). In a balanced design this is the t test between
    the samples' own estimates.
    """
    root = np.sqrt(weights / max(weights.max(), 1e-300))
    design = root[:, None] * np.c_[tested, others]
    inverse = np.linalg.pinv(design, rtol=1e-9)
    coefficients = inverse @ (root * y)
    residuals, members = root * y - design @ coefficients, indicator(sample, sample.max() + 1)
    table = np.full((4, tested.shape[1]), np.nan)
    for column, contrast in enumerate(inverse[: tested.shape[1]]):
        if contrast @ design[:, column] < 1 - 1e-6:  # the other columns imitate this one
            continue
        table[0, column] = estimate = coefficients[column]
        parts = (members * contrast).toarray()
        expected = parts @ parts.T - (parts @ design) @ (inverse @ parts.T)
        if (share := np.trace(expected) / (contrast @ contrast)) > 1e-6:
            error = max(np.linalg.norm(parts @ residuals) / np.sqrt(share), 1e-9)
            freedom = np.trace(expected) ** 2 / np.square(expected).sum()
            margin = stdtrit(freedom, 0.975) * error
            table[1:, column] = estimate - margin, estimate + margin, 2 * stdtr(freedom, -abs(estimate) / error)
    return Estimates(*table)


def hats(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Values × knots: the basis of the functions that are linear between the knots and constant beyond them."""
    return np.column_stack([np.interp(values, knots, row) for row in np.eye(len(knots))])
