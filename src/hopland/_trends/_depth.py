"""Each cell's depth of sequencing, read back from normalised expression.

Normalising does not remove depth: the mean of log(1 + count / size) falls with the size, since more counts are 0.
"""

from functools import partial

import numpy as np
from numpy.polynomial.legendre import legvander

from .._cells import Cells, log_unit, size_factors

_DEGREE = 3  # of the polynomial in log depth
_FEWEST_GENES = 1000  # in a smaller panel, the number of detected genes tells the cell type, not the depth


def read_depth(cells: Cells, sample: np.ndarray) -> np.ndarray | None:
    """Give each cell's depth, up to a factor, or None if the values do not tell it. `sample` holds some of the cells.

    Normalised counts give it exactly. Values of another kind have the number of detected genes in its place, as in
    MAST (Finak et al. 2015).
    """
    if sample.all():
        return None
    if unit := log_unit(sample):
        return cells.gather(partial(size_factors, unit=unit))
    return cells.gather(_detected) if cells.n_genes >= _FEWEST_GENES else None


def log_depth(depth: np.ndarray) -> np.ndarray:
    """Take logarithms. An empty cell counts as the shallowest of the others."""
    return np.log(np.maximum(depth, depth[depth > 0].min() if depth.any() else 1), dtype=float)


def depth_covariates(logs: np.ndarray) -> np.ndarray:
    """Give cells × polynomials in log depth; none if it is the same for all."""
    if np.ptp(logs) < 1e-3:
        return np.zeros((len(logs), 0))
    return legvander(2 * (logs - logs.min()) / np.ptp(logs) - 1, _DEGREE)[:, 1:]


def _detected(x: np.ndarray) -> np.ndarray:
    return np.count_nonzero(x, axis=1)
