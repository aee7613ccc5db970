"""The counts behind log-normalised values.

In log(1 + count / size), a cell's smallest positive value is that of one count. It gives the cell's size factor, and
with that all of its counts.
"""

import numpy as np

_WHOLE_SHARE = 0.9  # of the values that must be whole multiples of their cell's smallest, to pass for counts
_TOLERANCE = 0.02


def log_unit(sample: np.ndarray) -> float | None:
    """Give the factor that makes cells × genes natural logs of normalised counts, or None if they are not such."""
    if sample.all() or sample.min() < 0:
        return None
    return next((unit for unit in (1.0, float(np.log(2))) if _are_normalised_counts(np.float32(unit) * sample)), None)


def size_factors(x: np.ndarray, unit: float) -> np.ndarray:
    """Give what each cell's counts were divided by. It is 0 for an empty cell."""
    return 1 / np.expm1(unit * _smallest(x).astype(float))


def thinned_counts(x: np.ndarray, unit: float, share: float, rng: np.random.Generator) -> np.ndarray:
    """Give the values that the cells would have had with that `share` of their reads."""
    cell, gene = np.nonzero(x)
    size = size_factors(x, unit)[cell]
    counts = np.rint(np.expm1(unit * x[cell, gene]) * size).astype(int)
    thinned = np.zeros_like(x)
    thinned[cell, gene] = np.log1p(rng.binomial(counts, share) / (share * size)) / unit
    return thinned


def _smallest(x: np.ndarray) -> np.ndarray:
    """Give each row's smallest positive value, or infinity if it is all zeros."""
    # Positive floats are ordered as their bits are, and 0 − 1 wraps round. Masking the zeros takes five times as long.
    smallest = ((x.view(np.uint32) - np.uint32(1)).min(axis=1) + np.uint32(1)).view(np.float32)
    return np.where(smallest > 0, smallest, np.inf)


def _are_normalised_counts(logs: np.ndarray) -> bool:
    values = np.expm1(np.minimum(logs, 50))
    multiples = values / _smallest(values)[:, None]
    multiples = multiples[multiples > 1 + _TOLERANCE]
    return bool(np.count_nonzero(np.abs(multiples - np.rint(multiples)) < _TOLERANCE) > _WHOLE_SHARE * len(multiples))
