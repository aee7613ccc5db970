"""How much a fit to other cells would differ, beyond what resampling the chain shows.

A refit also has another state space, other landmarks and another pseudotime. Fitting all that again many times would
take far longer than the fit, so its effect was measured on halves of public data sets, by `benchmarks/uncertainty.py`.
"""

_CELLS_AT_UNIT_ERROR = 700
BRANCH_ERROR = 0.05  # the SD of a branch's time at unit error, as a share of the range of pseudotime


def refit_error(n_cells: int) -> float:
    """Give the SD of a cell's log odds between refits. It falls slowly, since more cells resolve finer structure."""
    return float((_CELLS_AT_UNIT_ERROR / n_cells) ** 0.25)
