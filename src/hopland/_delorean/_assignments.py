"""The cells' factors q(u_c): the part of the iterations that touches every cell, in any array API library.

    q(u_c) ∝ p(u_c | k_c) exp(E[log N(x_c | φ + f(u_c), C)]),

where the expectation is over the posterior of the profiles f.
"""

from types import ModuleType

import numpy as np

from .._cells import Times
from .._numerics import NEGLIGIBLE, Array, noise_edge, to_numpy
from ._bins import Bins
from ._capture import CapturePrior, Labels
from ._model import Model
from ._noise import Noise

_WATCHED_AXES = 4  # beyond those that may become factors
_MIN_STAGE_SHARE = 0.05  # of the largest stage; a few odd cells must not set the overdispersion of all


class Assignments:
    """Centred cells × genes on a device, with each cell's probability of each state: at first, as `start` has it."""

    def __init__(
        self, x: np.ndarray, times: Times, grid: np.ndarray, start: np.ndarray, n_factors: int, xp: ModuleType
    ) -> None:
        self._xp = xp
        self._x = xp.asarray(x)
        self._squares = np.einsum("cg,cg->g", x, x, dtype=float)
        self._labels = Labels.of(times)
        self._members = self._on_device(self._labels.of_cell == np.arange(len(self._labels.values))[:, None])
        stages, sizes = np.unique(times.stage, return_counts=True)
        self._stages = [times.stage == stage for stage in stages[sizes >= _MIN_STAGE_SHARE * sizes.max()]]
        # Cells are sorted by content, so this start does not depend on the order of the genes.
        self._axes = np.linalg.qr(x.T @ np.random.default_rng(0).normal(size=(len(x), n_factors + _WATCHED_AXES)))[0]
        probability = np.exp(np.maximum(start - start.max(axis=1, keepdims=True), NEGLIGIBLE))
        self.probability = self._on_device(probability / probability.sum(axis=1, keepdims=True))
        self._grid, self._mean = grid, np.zeros(len(x))

    def update(self, model: Model, level: np.ndarray, log_prior: np.ndarray) -> float:
        """Set the probabilities to the posterior under `model`. Return how far the cells moved, in posterior SDs."""
        x = self._x - self._on_device(level) if level.any() else self._x
        self.probability, self._grid = model.posterior(x, self._xp.asarray(log_prior)), model.grid
        position = np.resize(model.grid - model.grid.mean(), log_prior.shape[1])
        mean, square = self._on_host(self.probability @ self._on_device(np.c_[position, position**2])).T
        variance = np.maximum(square - mean**2, (position[1] - position[0]) ** 2)
        change = np.sqrt(np.mean((mean - self._mean) ** 2 / variance))
        self._mean = mean
        return float(change)

    def bins(self) -> Bins:
        """Sum the cells at each state."""
        by_capture = self._on_host(self._members @ self.probability)
        counts = by_capture.sum(axis=0)
        lineages, points = np.divmod(np.arange(len(counts)), len(self._grid))
        sums = self._on_host(self.probability.T @ self._x)
        return Bins(self._grid[points], lineages, counts, sums, self._squares, self._labels.values, by_capture)

    def refit(self, prior: CapturePrior) -> CapturePrior:
        """Learn the asynchrony and the strays from the cells' posteriors, which must be those under `prior`."""
        labels, centre = self._labels, self._grid.mean()
        times = np.resize(self._grid, self.probability.shape[1])
        in_step = self.probability * self._on_device(
            prior.in_step(times, labels.values).astype(np.float32)[labels.of_cell]
        )
        weight, first, second = self._on_host(in_step @ self._on_device(np.vander(times - centre, 3, True))).T
        k = np.nan_to_num(labels.values - centre)[labels.of_cell]
        moments = np.c_[weight, first - k * weight, second - 2 * k * first + k**2 * weight]
        return prior.refitted(times, labels, self._on_host(self._members @ self.probability), moments)

    def products(self, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Project the cells on `directions`, and sum that against each gene and at each state."""
        scores = self._x @ self._on_device(directions)
        return self._on_host(self._x.T @ scores), self._on_host(self.probability.T @ scores)

    def residual_axes(self, profiles: np.ndarray, noise: Noise) -> tuple[np.ndarray, np.ndarray, float]:
        """Track the main axes of what the model leaves, in units of noise. Give them, their variances and the excess.

        The excess is the largest variance at any stage over what independent noise would show, and at least 1.
        """
        sd, states = np.sqrt(noise.omega)[:, None], self._on_device(profiles)

        def project(axes: np.ndarray) -> Array:
            directions = self._on_device(axes / sd - noise.to_scores @ (noise.loadings.T @ (axes / sd)))
            return self._x @ directions - self.probability @ (states @ directions)

        # One step of subspace iteration is enough, since the axes carry over from call to call.
        scores = project(self._axes)
        products = self._on_host(self._x.T @ scores - states.T @ (self.probability.T @ scores))
        self._axes = np.linalg.qr((products - noise.loadings @ (noise.to_scores.T @ products)) / sd)[0]
        scores = self._on_host(project(self._axes))
        variance, rotation = (part[..., ::-1] for part in np.linalg.eigh(scores.T @ scores / len(scores)))
        self._axes, leading = self._axes @ rotation, scores @ rotation[:, :_WATCHED_AXES]
        stages = (leading[members] for members in self._stages)
        peak = max(np.linalg.eigvalsh(z.T @ z / len(z))[-1] / noise_edge(z.shape[1], len(z)) for z in stages)
        return self._axes, variance, max(1.0, float(peak) / noise_edge(len(sd), len(scores)))

    def _on_device(self, array: np.ndarray) -> Array:
        return self._xp.asarray(array.astype(np.float32))

    def _on_host(self, array: Array) -> np.ndarray:
        return to_numpy(array).astype(float)
