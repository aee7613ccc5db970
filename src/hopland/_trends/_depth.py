"""Each cell's depth of sequencing, read back from normalised expression.

Normalising does not remove depth: the mean of log(1 + count / size) falls with the size, since more counts are 0.
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from .._cells import Cells

_DEGREE = 3  # of the polynomial in log depth
_WHOLE_SHARE = 0.9  # of the values that must be whole multiples of their cell's smallest, to pass for counts
_TOLERANCE = 0.02
_FEWEST_GENES = 1000  # in a smaller panel, the number of detected genes tells the cell type, not the depth


def read_depth(cells: Cells, sample: np.ndarray) -> np.ndarray | None:
    """Give each cell's depth, up to a factor, or None if the values do not tell it. `sample` holds some of the cells.

    In log(1 + count / size), a cell's smallest value is that of one count, which gives its size exactly. Values of
    another kind have the number of detected genes in its place, as in MAST (Finak et al. 2015).
    """
    if sample.all():
        return None
    for scale in (1, np.log(2)):
        if sample.min() >= 0 and _are_normalised_counts(np.float32(scale) * sample):
            return 1 / np.expm1(scale * cells.gather(_smallest).astype(float))
    return cells.gather(_detected) if cells.n_genes >= _FEWEST_GENES else None


def log_depth(depth: np.ndarray) -> np.ndarray:
    """Take logarithms. An empty cell counts as the shallowest of the others."""
    return np.log(np.maximum(depth, depth[depth > 0].min() if depth.any() else 1), dtype=float)


def depth_covariates(logs: np.ndarray) -> np.ndarray:
    """Give cells × polynomials in log depth; none if it is the same for all."""
    if np.ptp(logs) < 1e-3:
        return np.zeros((len(logs), 0))
    return legvander(2 * (logs - logs.min()) / np.ptp(logs) - 1, _DEGREE)[:, 1:]


def _smallest(x: np.ndarray) -> np.ndarray:
    """Give each row's smallest positive value, or infinity if it is all zeros."""
    # Positive floats are ordered as their bits are, and 0 − 1 wraps round. Masking the zeros takes five times as long.
    smallest = ((x.view(np.uint32) - np.uint32(1)).min(axis=1) + np.uint32(1)).view(np.float32)
    return np.where(smallest > 0, smallest, np.inf)


def _detected(x: np.ndarray) -> np.ndarray:
    return np.count_nonzero(x, axis=1)


def _are_normalised_counts(logs: np.ndarray) -> bool:
    values = np.expm1(np.minimum(logs, 50))
    multiples = values / _smallest(values)[:, None]
    multiples = multiples[multiples > 1 + _TOLERANCE]
    return bool(np.count_nonzero(np.abs(multiples - np.rint(multiples)) < _TOLERANCE) > _WHOLE_SHARE * len(multiples))
