"""One Markov chain: Gibbs steps for the cells, and Hamiltonian steps for what moves them all.

Cells sit on a grid. By default the warp is a parameter, which takes that grid to the pseudotimes.
In the published model it is an auxiliary variable: each sweep first warps that grid at random, which leaves the
posterior of the pseudotimes as it is. Either way, the sweep then redraws the warp with the cells held to their grid
points, which carries all cells along at once. The Hamiltonian steps follow Neal (2011).
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from .._cells import Times
from ._bins import Bins
from ._capture import Labels
from ._estimate import Estimate
from ._noise import Noise
from ._warp import Density, Warp

_ACCEPTANCE = 0.75  # that the step size is tuned to
_PATH_LENGTH = 2.2  # about a third of a turn of a unit normal's orbit
_MAX_LEAPS = 12
_MAX_REVERSED = 50  # cells to choose from; with more, a reversal is never accepted
_WARP_WIDTH = 4.0  # of the random warps, in posterior SDs


class Sampler:
    """The state of a chain: `pseudotime`, `size`, `log_psi`, `log_omega`, and the profiles' `weights` and `level`."""

    def __init__(
        self, x: np.ndarray, times: Times, lineages: np.ndarray, start: Estimate, rng: np.random.Generator
    ) -> None:
        self._times, self._lineages, self._start, self._rng = times, lineages, start, rng
        self._x, self._labels = x - start.priors.centre, Labels.of(times)
        model = start.model
        self._shapes, self._slopes = start.modes(model.grid)
        self._loadings = model.noise.loadings
        self.log_psi, self.log_omega = np.log(start.genes.psi), np.log(model.noise.omega)
        self.level = model.mean - start.priors.centre
        self._step, self._published = 0.5, start.priors.published

        # A flattened posterior spreads the chains' starts, which gives R-hat something to detect.
        flat = replace(model, noise=model.noise.scaled(4))
        log_prior = model.capture.over_states(model.grid, times.values, lineages)
        self._bin(flat.posterior((self._x - self.level).astype(np.float32), log_prior))
        self._set_mass_matrix(self._bins(self._x))
        self._draw_profiles(np.zeros(self._shapes.shape[1]), self._bins(self._x))

    def warm_up(self, n_sweeps: int) -> None:
        """Tune the step size."""
        for sweep in range(n_sweeps):
            self._step = min(self._step * np.exp((self.sweep() - _ACCEPTANCE) / np.sqrt(sweep + 4)), 1.2)

    def sweep(self) -> float:
        """Update everything once, and give the acceptance probability of the Hamiltonian move."""
        start, rng = self._start, self._rng
        warp = self._warp_now
        while self._published and not self._in_order(warp := self._random_warp()):
            pass
        grid = start.model.grid + self._shapes @ warp
        features = start.basis(grid if self._published else start.model.grid)
        noise = Noise(np.exp(self.log_omega), self._loadings)
        model = replace(start.model, features=features, weights=self.weights, profile_variance=np.zeros(1), noise=noise)
        log_prior = model.capture.over_states(grid, self._times.values, self._lineages)
        log_prior += np.resize(np.log1p(self._slopes @ warp), len(features))
        centred = self._x - self.level
        self._bin(model.posterior(centred.astype(np.float32), log_prior))

        features = features[self._states]
        scores = centred @ noise.to_scores - (features @ (self.weights @ noise.to_scores))[self._member]
        scores += rng.standard_normal(scores.shape) @ np.linalg.cholesky(noise.score_covariance).T
        self.size = start.priors.size.mean + scores[:, 0] * self._loadings[0, 0]

        target, start_density = self._reverse(self._x - scores @ self._loadings.T, warp)
        warp, acceptance = self._hamiltonian(target, warp, start_density)
        self._draw_profiles(warp, target.bins)
        return acceptance

    def profiles(self) -> np.ndarray:
        """Give the profiles, states × genes, with the model's grid taken as pseudotimes."""
        grid = self._start.model.grid
        if not self._published:
            grid = np.interp(grid, grid + self._shapes @ self._warp_now, grid)
        return self._start.basis(grid) @ self.weights + self.level

    def _random_warp(self) -> np.ndarray:
        return self._warp_root @ self._rng.standard_normal(len(self._warp_root))

    def _bin(self, probability: np.ndarray) -> None:
        """Draw each cell's state."""
        cumulative = np.cumsum(probability, axis=1)
        state = np.argmax(
            cumulative >= (1 - self._rng.random((len(cumulative), 1), np.float32)) * cumulative[:, -1:], axis=1
        )
        self._occupy(state)

    def _occupy(self, state: np.ndarray) -> None:
        self._states, self._member = np.unique(state, return_inverse=True)
        self._members = sp.csc_array((np.ones(len(state)), self._member, np.arange(len(state) + 1)))
        self._lineage, self._point = np.divmod(self._states, len(self._shapes))

    def _bins(self, x: np.ndarray) -> Bins:
        captured, label = self._labels
        counts = np.bincount(label * len(self._states) + self._member, minlength=len(captured) * len(self._states))
        by_capture = counts.reshape(len(captured), -1).astype(float)
        times, squares = self._start.model.grid[self._point], np.einsum("cg,cg->g", x, x)
        return Bins(times, self._lineage, by_capture.sum(axis=0), self._members @ x, squares, captured, by_capture)

    def _warp(self, bins: Bins) -> Warp:
        return Warp(bins, self._start.basis, self._start.priors, self._start.model.capture, self._start.modes)

    def _in_order(self, warp: np.ndarray) -> bool:
        return bool(np.min(self._slopes @ warp) > -0.9)

    def _draw_profiles(self, warp: np.ndarray, bins: Bins) -> None:
        """Draw the levels given the factors, which `bins` lack, and then the profiles without knowing the factors."""
        times = bins.times + self._shapes[self._point] @ warp
        features = self._start.basis(times if self._published else bins.times, bins.lineages)
        fit = bins.regress(features, np.exp(self.log_psi), np.exp(self.log_omega))
        if self._start.priors.level.sd:
            level = bins.level(features, fit, self._start.priors.level)
            self.level = self._rng.normal(level.mean, np.sqrt(level.variance))
        fit = self._bins(self._x - self.level).reproject(features, fit)
        self.weights = fit.without_factors(self._loadings, self._rng).draw(self._rng)
        self.pseudotime, self._warp_now = times[self._member], warp

    def _set_mass_matrix(self, bins: Bins) -> None:
        curvature = self._warp(bins).curvature(np.exp(self.log_psi), np.exp(self.log_omega))
        auxiliary = self._published * curvature.precision / _WARP_WIDTH**2
        self._warp_precision = self._start.modes.prior_precision + auxiliary
        if self._published:
            self._warp_root = np.linalg.cholesky(np.linalg.inv(self._warp_precision))
        self._root = np.linalg.cholesky(np.linalg.inv(curvature.precision + auxiliary))
        # By default, ω belongs to the noise covariance, which is held at its empirical Bayes estimate.
        self._curvature = replace(curvature, omega_sd=curvature.omega_sd * self._published)

    def _reverse(self, x: np.ndarray, warp: np.ndarray) -> tuple[Warp, Density]:
        """Propose to reverse the order between two cells of one stage or two, which reaches other modes."""
        target = self._warp(self._bins(x))
        density = target.evaluate(warp, self.log_psi, self.log_omega)
        stage, state, point = self._times.stage, self._states[self._member], self._point[self._member]
        peers = np.flatnonzero(np.isin(stage - self._rng.choice(stage), [0, int(self._rng.integers(-1, 2))]))
        if len(peers) > _MAX_REVERSED:
            return target, density
        first, last = np.sort(point[self._rng.choice(peers, 2, replace=len(peers) < 2)])
        self._occupy(state + ((first <= point) & (point <= last)) * (first + last - 2 * point))
        proposal = self._warp(self._bins(x))
        proposed = proposal.evaluate(warp, self.log_psi, self.log_omega)
        if proposed.value - density.value > -self._rng.exponential():
            return proposal, proposed
        self._occupy(state)
        return target, density

    def _hamiltonian(self, target: Warp, warp: np.ndarray, start: Density) -> tuple[np.ndarray, float]:
        """Move the warp, ψ and ω, in coordinates where their posterior is nearly a unit normal."""
        shape, cuts = self._curvature, np.cumsum([len(warp), len(self.log_psi)])

        def unpack(position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            move = self._root @ position[: cuts[0]]
            log_psi = self.log_psi + shape.psi_per_warp @ move + shape.psi_sd * position[cuts[0] : cuts[1]]
            return warp + move, log_psi, self.log_omega + shape.omega_sd * position[cuts[1] :]

        def evaluate(position: np.ndarray, known: Density | None = None) -> tuple[float, np.ndarray]:
            values = unpack(position)
            density, by_warp, by_psi, by_omega = known or target.evaluate(*values)
            of_prior = self._warp_precision @ values[0]
            by_move = (by_warp - of_prior + by_psi @ shape.psi_per_warp) @ self._root
            return density - of_prior @ values[0] / 2, np.concatenate(
                [by_move, by_psi * shape.psi_sd, by_omega * shape.omega_sd]
            )

        position = np.zeros(cuts[1] + len(self.log_omega))
        momentum = self._rng.standard_normal(len(position))
        step = self._step * self._rng.uniform(0.8, 1.2)
        density, gradient = evaluate(position, start)
        energy = momentum @ momentum / 2 - density
        for _ in range(min(round(_PATH_LENGTH / step), _MAX_LEAPS)):
            momentum += step / 2 * gradient
            position += step * momentum
            if np.abs(position).max() > 30:  # diverged; going on would overflow
                return warp, 0.0
            density, gradient = evaluate(position)
            momentum += step / 2 * gradient
        acceptance = np.exp(np.minimum(energy + density - momentum @ momentum / 2, 0))
        if self._rng.random() < acceptance and self._in_order(unpack(position)[0]):
            warp, self.log_psi, self.log_omega = unpack(position)
        return warp, float(acceptance)
