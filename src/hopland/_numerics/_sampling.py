"""Bounded samples of cells."""

import numpy as np


def sample_rows(groups: np.ndarray, size: int, rng: np.random.Generator | None, tilt: float = 1.0) -> np.ndarray:
    """Sorted indices of about `size` rows, shared between the integer `groups`. The last gets `tilt` times the first's.

    Small groups are taken whole, so a rare stage is not lost in a large data set. Without `rng`, each group gives
    its first rows.
    """
    if len(groups) <= size:
        return np.arange(len(groups))
    members = [
        np.flatnonzero(groups == group) for group in groups.min() + np.flatnonzero(np.bincount(groups - groups.min()))
    ]
    counts, weights = np.array(list(map(len, members))), np.linspace(1, tilt, len(members))
    order = np.argsort(counts / weights)
    taken_whole = np.cumsum(counts[order]) - counts[order]
    quotas = np.ceil(weights * np.max((size - taken_whole) / np.cumsum(weights[order][::-1])[::-1])).astype(int)
    drawn = [
        rows[:quota] if rng is None else rng.choice(rows, min(quota, len(rows)), replace=False)
        for rows, quota in zip(members, quotas, strict=True)
    ]
    return np.sort(np.concatenate(drawn))


def distinct_rows(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Find the rows that repeat no earlier one of their group. Copies would be each other's only neighbours."""
    fingerprint = np.einsum("ij,j->i", x, np.random.default_rng(0).random(x.shape[1])) + 1j * groups
    return np.sort(np.unique(fingerprint, return_index=True)[1])


def thinned(rows: np.ndarray, size: int) -> np.ndarray:
    """At most `size` evenly spaced entries."""
    return rows if len(rows) <= size else rows[np.arange(size) * len(rows) // size]
