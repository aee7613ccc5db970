"""How much a fit to other cells would differ, beyond what resampling the chain shows.

A refit also has another state space, other landmarks and another pseudotime. Fitting all that again many times would
take far longer than the fit, so its effect was measured on halves of public data sets, by `benchmarks/uncertainty.py`.
"""

import numpy as np

_CELLS_AT_UNIT_ERROR = 1000
_BRANCH_ERROR = 0.1  # the SD of a branch's time at unit error, in intervals between stages; a snapshot is one interval


def refit_error(n_cells: int) -> float:
    """Give the SD of a cell's log odds between refits. It falls slowly, since more cells resolve finer structure."""
    return float((_CELLS_AT_UNIT_ERROR / n_cells) ** 0.25)


def pseudotime_error(time: np.ndarray, n_stages: int) -> float:
    """Give the SD of a place's pseudotime between refits. Capture times pin it, so it shrinks with their intervals."""
    interval = np.ptp(np.quantile(time, [0.01, 0.99])) / max(n_stages - 1, 1)
    return float(_BRANCH_ERROR * refit_error(len(time)) * interval)
