"""The counts behind log-normalised values.

In log(1 + count / size), a cell's smallest positive value is that of one count. It gives the cell's size factor, and
with that all of its counts.
"""

import numpy as np
from scipy.optimize import elementwise

_WHOLE_SHARE = 0.9  # of the values that must be whole multiples of their cell's smallest, to pass for counts
_TOLERANCE = 0.02
_LARGEST_LOG = 20.0  # No count is this large.


def log_unit(sample: np.ndarray) -> float | None:
    """Give the factor that makes cells × genes natural logs of normalised counts, or None if they are not such.

    It is the one with which a cell's second smallest value stands for twice as much as its smallest.
    """
    if sample.all() or sample.min() < 0:
        return None
    one = _smallest(sample)
    two = _smallest(np.where(sample > 1.001 * one[:, None], sample, 0))
    usable = two < 2 * one
    if not usable.any():
        return None
    one, two = one[usable].astype(float), two[usable].astype(float)
    found = elementwise.find_root(
        lambda unit, one, two: np.expm1(unit * two) - 2 * np.expm1(unit * one), (1e-6 / two, 30 / two), args=(one, two)
    )
    unit = float(np.median(np.nan_to_num(found.x)))
    return (
        unit if 0 < unit * sample.max() < _LARGEST_LOG and _are_normalised_counts(np.float32(unit) * sample) else None
    )


def size_factors(x: np.ndarray, unit: float) -> np.ndarray:
    """Give what each cell's counts were divided by. It is 0 for an empty cell."""
    return 1 / np.expm1(unit * _smallest(x).astype(float))


def halved_counts(x: np.ndarray, unit: float) -> np.ndarray:
    """Give the values that the cells would have had with a random half of their reads."""
    size = size_factors(x, unit)[:, None].astype(np.float32)
    counts = np.rint(np.expm1(np.float32(unit) * x) * size)
    # Each read gets one random bit. The genes take theirs by rank, so the order of the columns does not matter.
    rank = np.argsort(np.argsort(np.arange(1.0, len(x) + 1) ** 3 @ counts, kind="stable"))
    bits = np.random.default_rng(0).integers(2**32, size=x.shape, dtype=np.uint32)[:, rank]
    tossed = np.minimum(counts, 31)
    kept = np.bitwise_count(bits >> (31 - tossed).astype(np.uint32) >> 1) + (counts - tossed) / 2
    return np.log1p(2 * kept / np.maximum(size, 1e-30)) / np.float32(unit)


def _smallest(x: np.ndarray) -> np.ndarray:
    """Give each row's smallest positive value, or infinity if it is all zeros."""
    # Positive floats are ordered as their bits are, and 0 − 1 wraps round. Masking the zeros takes five times as long.
    smallest = ((x.view(np.uint32) - np.uint32(1)).min(axis=1) + np.uint32(1)).view(np.float32)
    return np.where(smallest > 0, smallest, np.inf)


def _are_normalised_counts(logs: np.ndarray) -> bool:
    values = np.expm1(logs)
    multiples = values / _smallest(values)[:, None]
    multiples = multiples[multiples > 1 + _TOLERANCE]
    return bool(np.count_nonzero(np.abs(multiples - np.rint(multiples)) < _TOLERANCE) > _WHOLE_SHARE * len(multiples))
