"""Distances from a block of cells to a bounded set of reference points."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from ._arrays import NEGLIGIBLE
from ._threads import in_threads

_TILE = 256
_PAIRS_AT_ONCE = 2**19


def squared_distances(points: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Points × references, in the precision of the input."""
    distances = points @ (-2 * references.T)
    distances += np.einsum("ij,ij->i", references, references)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    return np.maximum(distances, 0, out=distances)


def nearest(points: np.ndarray, references: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances to, and indices of, each point's `k` nearest references, nearest first."""
    k = min(k, len(references))

    def search(tile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        squared = squared_distances(tile, references)
        # Finding the k-th distance alone is much quicker than finding the k indices.
        limit = np.partition(squared, k - 1, axis=1)[:, k - 1, None]
        row, column = np.divmod(np.flatnonzero(squared <= limit), len(references))
        order = np.lexsort([squared[row, column], row])
        indices = column[order][np.searchsorted(row, np.arange(len(tile)))[:, None] + np.arange(k)]
        return np.sqrt(np.take_along_axis(squared, indices, axis=1)), indices

    tiles = np.array_split(points, min(len(points), 1 + len(points) * len(references) // _PAIRS_AT_ONCE))
    distances, indices = zip(*in_threads(search, tiles, "Finding neighbours"), strict=True)
    return np.concatenate(distances), np.concatenate(indices)


def closest(points: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Index of each point's nearest reference."""
    half_lengths = np.einsum("ij,ij->i", references, references) / 2
    return in_tiles(lambda tile: (tile @ references.T - half_lengths).argmax(axis=1), points)


def most_central(points: np.ndarray) -> int:
    """Find the point nearest to the median, which unlike the mean is never on empty ground."""
    return int(np.linalg.norm(points - np.median(points, axis=0), axis=1).argmin())


def kernel_weights(squared: np.ndarray, floor: float, width: float = 1.0) -> np.ndarray:
    """Turn squared distances s (points × references) into weights exp(−s / (width (min s + floor))), in place.

    The bandwidth grows with the distance to the nearest reference, so a noisy cell draws on more of them.
    The weights of a row are not normalised, but the largest is far from underflow.
    """
    squared *= -1 / (width * (squared.min(axis=1, keepdims=True) + floor))
    return np.exp(np.maximum(squared, NEGLIGIBLE, out=squared), out=squared)


def indicator(group: np.ndarray, n_groups: int) -> sp.csc_array:
    """Make the matrix of groups × members whose product with another sums its rows by group."""
    return sp.csc_array((np.ones(len(group), np.float32), group, np.arange(len(group) + 1)), (n_groups, len(group)))


def group_means(values: np.ndarray, group: np.ndarray, n_groups: int) -> np.ndarray:
    """Average the rows of `values` by group. An empty group gets zeros."""
    sizes = np.maximum(np.bincount(group, minlength=n_groups), 1).astype(values.dtype)
    return ((indicator(group, n_groups) @ values).T / sizes).T


def in_tiles(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """Apply a function of rows to a few at a time.

    Tiles stay in the cache. They all have one shape, so that BLAS rounds a cell alike wherever it stands.
    """
    tiles = (x[start : start + _TILE] for start in range(0, len(x), _TILE))
    parts = [function(tile if len(tile) == _TILE else np.resize(tile, (_TILE, x.shape[1]))) for tile in tiles]
    return np.concatenate(parts)[: len(x)]
