"""The encoder, which puts cells on the plane, and the decoder, which gives the expression at a place."""

from dataclasses import dataclass

import numpy as np

from .._numerics import squared_distances
from ._sparse_gp import rbf


def radial_features(scores: np.ndarray, landmarks: np.ndarray, softness: float) -> np.ndarray:
    """Put the scores beside their softened distances to the landmarks (multiquadrics).

    Distances need no bandwidth, and far from the data they grow linearly instead of vanishing.
    """
    squared = squared_distances(scores, landmarks)
    squared += softness**2
    return np.hstack([scores, np.sqrt(squared, out=squared)])


@dataclass(frozen=True)
class Encoder:
    """From a cell's state to the plane: a linear projection, then a radial-basis regression."""

    centre: np.ndarray  # dimensions
    axes: np.ndarray  # dimensions × components
    landmarks: np.ndarray  # landmarks × components; none makes the encoder linear
    softness: float
    weights: np.ndarray  # (components + landmarks) × 2
    offset: np.ndarray  # 2

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Give the positions (cells × 2) of cells × dimensions."""
        scores = (x - self.centre) @ self.axes
        return radial_features(scores, self.landmarks, self.softness) @ self.weights + self.offset


@dataclass(frozen=True)
class Decoder:
    """From the plane to expression: the posterior mean of the Gaussian process."""

    inducing: np.ndarray  # inducing points × 2
    length_scale: float
    weights: np.ndarray  # inducing points × genes
    offset: np.ndarray  # genes
    slope: np.ndarray | None = None  # of the prior mean along y, for each gene

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Give the expression (points × genes) at positions (points × 2)."""
        prior_mean = self.offset if self.slope is None else self.offset + points[:, 1:] * self.slope
        return rbf(points, self.inducing, self.length_scale) @ self.weights + prior_mean
