"""A sparse GP-LVM (Lawrence 2005) whose positions are a smooth function of the cells' states.

The positions are X = B A, where B holds radial-basis features of the states. That is the back-constraint of Lawrence
and Quiñonero-Candela (2006). The coefficients A maximise log p(states | X) − ½ k ‖X − X₀‖². The prior holds
the cells near a layout X₀ in which pseudotime runs downwards and the branches lie side by side.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.optimize import minimize

from .._numerics import principal_axes, squared_distances
from ._chart import Encoder, radial_features
from ._layout import landmarks, layered_layout
from ._sparse_gp import SparseGP

_N_AXES = 50
_N_LANDMARKS = 128
_N_INDUCING = 64
_N_STEPS = 25
_RIDGE = 1e-3  # damps the directions that the cells hardly span, along which a new cell would be thrown far
_LAYOUT_PRECISION = 30.0  # k
_WIDEST_STRETCH = 2.5  # of x at the start, toward the spread of y. More would fill the map with one lineage's noise
_START = np.log([1.0, 0.6, 0.3])  # kernel variance, length scale and noise, for unit-variance positions and scores
_LIMITS = np.log([[0.1, 10.0], [0.1, 10.0], [1e-2, 10.0]])


@dataclass(frozen=True)
class GPLVM:
    """A fitted map: the encoder, the positions of the cells that it was fitted on, and the GP over the plane."""

    encoder: Encoder
    points: np.ndarray
    gp: SparseGP


@dataclass(frozen=True)
class _Features:
    """The cells of a fit. Every encoder gives them the positions ``basis @ coefficients``."""

    scores: np.ndarray
    basis: np.ndarray  # cells × features, close to orthonormal, so that the optimiser moves all cells alike
    template: Encoder  # with one output for each column of `basis`

    @classmethod
    def of(cls, states: np.ndarray) -> Self:
        states = states.astype(float)
        axes = principal_axes(states, _N_AXES)
        projection = axes.loadings / np.sqrt(axes.variance.mean())
        scores = (states - axes.centre) @ projection
        centres = landmarks(scores, int(np.clip(len(scores) // 3, 4, _N_LANDMARKS)))
        softness = max(float(np.sqrt(squared_distances(scores, centres).min(axis=1).mean())), 0.1)
        features = radial_features(scores, centres, softness)
        level = features.mean(axis=0)
        features -= level
        variances, directions = np.linalg.eigh(features.T @ features)
        whiten = directions / np.sqrt(variances + _RIDGE * len(scores) * softness**2)
        template = Encoder(axes.centre, projection, centres, softness, whiten, -level @ whiten)
        return cls(scores, features @ whiten, template)

    def encoder(self, coefficients: np.ndarray, offset: np.ndarray | float = 0.0) -> Encoder:
        weights, shift = self.template.weights @ coefficients, self.template.offset @ coefficients
        return replace(self.template, weights=weights, offset=shift + offset)


def fit_gplvm(states: np.ndarray, pseudotime: np.ndarray) -> GPLVM:
    """Fit the map to cells × dimensions. The pseudotime runs down it, and the longer tail of x is on the right."""
    cells = _Features.of(states)
    used, nearest = np.unique(squared_distances(cells.scores, cells.template.landmarks).argmin(1), return_inverse=True)
    layout = layered_layout(cells.template.landmarks[used], np.bincount(nearest, pseudotime) / np.bincount(nearest))
    start = layout[nearest] - layout[nearest].mean(axis=0)
    # A long lineage would run along the diagonal and crowd its branches, so half of the lean is sheared away.
    start[:, 0] -= start[:, 1] * np.linalg.lstsq(start[:, 1:], start[:, 0])[0] / 2
    width, height = start.std(axis=0)
    start[:, 0] *= min(_WIDEST_STRETCH, height / width) if width and height else 1
    coefficients, gp = _maximise(cells.scores, np.zeros_like(start), cells.basis, cells.basis.T @ start / start.std())
    points = cells.basis @ coefficients
    scale = np.array([np.copysign(1, np.sum(points[:, 0] ** 3)), 1]) / points.std()
    gp = replace(gp, inducing=gp.inducing * scale, length_scale=gp.length_scale / points.std())
    return GPLVM(cells.encoder(coefficients * scale), points * scale, gp)


def fit_to_embedding(states: np.ndarray, points: np.ndarray) -> GPLVM:
    """Fit the encoder and the GP for cells whose positions are given."""
    cells, centre = _Features.of(states), points.mean(axis=0)
    scale = (points - centre).std()
    _, gp = _maximise(cells.scores, (points - centre) / scale, np.empty((len(points), 0)), np.empty((0, 2)))
    gp = replace(gp, inducing=gp.inducing * scale + centre, length_scale=gp.length_scale * scale)
    return GPLVM(cells.encoder(cells.basis.T @ (points - centre), centre), points, gp)


def _maximise(y: np.ndarray, fixed: np.ndarray, basis: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, SparseGP]:
    """Find the best coefficients and GP for the positions ``fixed + basis @ coefficients``, by L-BFGS."""
    inducing = landmarks(fixed + basis @ start, _N_INDUCING)
    # A parameter that many cells share gets a smaller unit, which evens out the curvature.
    n_sharing = np.repeat([1, len(y) / len(inducing), len(y)], [start.size, inducing.size, 3])
    unit = 1 / np.sqrt(n_sharing)

    def unpack(packed: np.ndarray) -> tuple[np.ndarray, SparseGP]:
        coefficients, z, log_scales = np.split(packed * unit, [start.size, -3])
        return coefficients.reshape(-1, 2), SparseGP(z.reshape(-1, 2), *np.exp(log_scales.clip(*_LIMITS.T)))

    def loss(packed: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, gp = unpack(packed)
        bound, log_scales = gp.bound(fixed + basis @ coefficients, y), (packed * unit)[-3:]
        penalty = 0.5 * _LAYOUT_PRECISION * np.sum((coefficients - start) ** 2)
        d_coefficients = basis.T @ bound.d_points - _LAYOUT_PRECISION * (coefficients - start)
        d_log_scales = bound.d_log_scales * (log_scales == log_scales.clip(*_LIMITS.T))
        return penalty - bound.value, -np.r_[d_coefficients.ravel(), bound.d_inducing.ravel(), d_log_scales] * unit

    packed = np.r_[start.ravel(), inducing.ravel(), _START] / unit
    return unpack(minimize(loss, packed, jac=True, method="L-BFGS-B", options={"maxiter": _N_STEPS}).x)
