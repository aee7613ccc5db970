"""The axis that capture times add to the state space."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._numerics import regress, squared_distances

_CENTRES = 100
_LINEAR_WEIGHT = 0.5


@dataclass(frozen=True)
class Clock:
    """Capture time as predicted from expression, in SDs of the labels. It is flat where they explain nothing.

    It is a ridge regression on two sets of features. Radial basis functions of the state follow branches, and
    single genes find a time signal that is too weak to have an axis of its own.
    """

    centres: np.ndarray  # centres × dimensions
    weights: np.ndarray  # centres
    slopes: np.ndarray  # genes
    offset: float

    @classmethod
    def fit(cls, scaled: np.ndarray, z: np.ndarray, times: np.ndarray, genes: np.ndarray) -> Self:
        """Regress the times of cells on `z` and some `genes`, with the penalty of least leave-one-out error."""
        centres = z[:: -(-len(z) // _CENTRES)]
        variance, directions = np.linalg.eigh(_kernel(centres.astype(float), centres.astype(float)))
        # A higher cut than rounding needs keeps the weights small enough for float32.
        kept = variance > 1e-3
        basis = directions[:, kept] / np.sqrt(variance[kept])
        per_gene = _LINEAR_WEIGHT / len(genes) ** 0.5
        features = np.hstack([_kernel(z, centres) @ basis.astype(z.dtype), per_gene * scaled[:, genes]])
        weights, offset = regress(features, ((times - times.mean()) / times.std()).astype(features.dtype))
        slopes = np.zeros(scaled.shape[1], np.float32)
        slopes[genes] = per_gene * weights[basis.shape[1] :]
        return cls(centres, (basis @ weights[: basis.shape[1]]).astype(np.float32), slopes, float(offset))

    def read(self, scaled: np.ndarray, z: np.ndarray) -> np.ndarray:
        """One value a cell."""
        smooth = np.einsum("ij,j->i", _kernel(z, self.centres), self.weights)
        return smooth + np.einsum("ij,j->i", scaled, self.slopes) + self.offset


def _kernel(z: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * squared_distances(z, centres))
