"""Tell values that are in proportion to counts from their logarithms."""

import numpy as np
from scipy.stats import skew

_LARGEST_LOG = 25.0  # Above this, values are counts, or logs in another unit.
_LEAST_TAIL = 8.0  # This is the 99.9th percentile over the median, which is about 5 for shallow logged data.
_LEAST_SKEWNESS = 2.5  # Genes that are either off or on have a long tail too, but little skew.


def looks_unlogged(x: np.ndarray) -> bool:
    """Whether values are large, and have the long tail that a logarithm removes. Large logs alone pass."""
    if x.max() <= _LARGEST_LOG:
        return False
    positive = x[x > 0].astype(float)
    median, tail = np.quantile(positive, [0.5, 0.999])
    return bool(tail > _LEAST_TAIL * median and skew(positive) > _LEAST_SKEWNESS)
