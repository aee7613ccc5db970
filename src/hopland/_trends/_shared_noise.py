"""Tell expression that has been smoothed or imputed, in which cells share their noise."""

import numpy as np

from .._numerics import leading_axes, nearest, thinned

_FEWEST_CELLS = 100  # the residuals of fewer are bound to one another, and would look shared
_GENES = 400
_AXES = 20
# Measured data reach about 0.05 + 10 / genes, since the residuals of a few genes are bound to one another.
_MOST_SHARED, _MOST_SHARED_BY_ONE_GENE = 0.1, 12.0


def looks_smoothed(x: np.ndarray) -> bool:
    """Whether cells (× genes) with like residuals in half of the genes have like residuals in the other half.

    The residuals are what the main axes leave. In measured data they are noise, and each cell has its own.
    """
    x = np.unique(x[:, thinned(np.flatnonzero(np.ptp(x, axis=0) > 0), _GENES)], axis=0)
    limit = _MOST_SHARED + _MOST_SHARED_BY_ONE_GENE / max(x.shape[1], 1)
    if len(x) < _FEWEST_CELLS or limit > 1:
        return False
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    axes = leading_axes(x, min(_AXES, x.shape[1] // 4))[1]
    residuals = x - x @ axes @ axes.T
    one, other = (
        half / (np.linalg.norm(half, axis=1, keepdims=True) + 1e-12) for half in (residuals[:, ::2], residuals[:, 1::2])
    )
    neighbour = nearest(one, one, 2)[1][:, 1]
    return bool(np.median(np.einsum("ij,ij->i", other, other[neighbour])) > limit)
