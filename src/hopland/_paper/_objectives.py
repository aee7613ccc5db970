"""The two objectives of the published fit (Eq. 4 and 5), on a time axis that runs from 0 to 1.

    OBJ₁ = mean over genes i of ∫ (F̂_i − F_i)² dF̂_i,    OBJ₂ = mean over genes i and stages t of w_it (m̂_it − m_it)².

F is a gene's CDF and m its mean at a stage; a hat marks the simulated one. The weight is w_it = min(1 / σ_it, 10).
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, ndtr
from sklearn.mixture import GaussianMixture

N_STEPS = 50
N_START_STATES = 1_000
START_JITTER = 0.01  # in SDs of the first stage
MAX_WEIGHT = 10.0
MAX_COMPONENTS = 4
MIN_COMPONENT_WEIGHT = 0.05


class Parameters(NamedTuple):
    """θ of Algorithm 2, or a gradient with respect to it."""

    weights: np.ndarray
    gain: np.ndarray
    decay: np.ndarray
    input: np.ndarray


@dataclass(frozen=True)
class TrajectoryObjective:
    """OBJ₂: the weighted squared distance between the simulated and the observed mean at each stage."""

    mean: np.ndarray  # genes
    sd: np.ndarray  # genes
    starts: np.ndarray  # starts × genes
    shares: np.ndarray  # starts, summing to 1
    steps: np.ndarray  # stages: the Euler step at which each is observed
    observed: np.ndarray  # stages × genes
    emphasis: np.ndarray  # stages × genes

    @classmethod
    def of(cls, x: np.ndarray, times: np.ndarray, rng: np.random.Generator) -> Self:
        """Draw the start states and take the mean trajectories of cells with times from 0 to 1 (NaN: unknown)."""
        steps_of_cells = np.round(times * N_STEPS)
        steps = np.unique(steps_of_cells[np.isfinite(times)])
        stages = [x[steps_of_cells == step] for step in steps]
        spread = np.array([stage.std(0, ddof=min(1, len(stage) - 1)) for stage in stages])

        # Start states drawn from one cell differ so little that their mean path is the path of their mean.
        source, draws = np.unique(rng.integers(len(stages[0]), size=N_START_STATES), return_counts=True)
        ups = rng.binomial(draws[:, None], 0.5, (len(source), x.shape[1]))
        starts = stages[0][source] + START_JITTER * spread[0] * (2 * ups / draws[:, None] - 1)
        return cls(
            mean=x.mean(0),
            sd=x.std(0, ddof=1),
            starts=starts,
            shares=draws / N_START_STATES,
            steps=steps.astype(int),
            observed=np.array([stage.mean(0) for stage in stages]),
            emphasis=1 / np.maximum(spread, 1 / MAX_WEIGHT),
        )

    def simulate(self, theta: Parameters) -> np.ndarray:
        """Euler paths of Eq. 1 (steps + 1 × starts × genes)."""
        coupling, paths = theta.weights * theta.gain, [self.starts]
        for _ in range(N_STEPS):
            v = paths[-1]
            paths.append(v + (self._output(v) @ coupling - theta.decay * v + theta.input) / N_STEPS)
        return np.array(paths)

    def value(self, paths: np.ndarray) -> float:
        """Score the simulated paths."""
        return float(np.mean(self.emphasis * self._miss(paths) ** 2))

    def gradient(self, theta: Parameters, paths: np.ndarray) -> Parameters:
        """Run the adjoint of the Euler steps backwards, which is exact. W_ij and W_ji are one parameter."""
        at_means = np.zeros((N_STEPS + 1, len(self.mean)))
        at_means[self.steps] = 2 * self.emphasis * self._miss(paths) / self.observed.size
        v, coupling = paths[:-1], theta.weights * theta.gain
        u = self._output(v)
        slope = u * (1 - u) / self.sd
        d_rate, adjoint = np.empty_like(v), np.zeros_like(self.starts)
        for step in reversed(range(N_STEPS)):
            adjoint += np.outer(self.shares, at_means[step + 1])
            d_rate[step] = adjoint / N_STEPS
            adjoint += slope[step] * (d_rate[step] @ coupling.T) - theta.decay * d_rate[step]
        d_coupling = np.tensordot(u, d_rate, axes=([0, 1], [0, 1]))
        d_weights = d_coupling * theta.gain
        return Parameters(
            weights=d_weights + d_weights.T - np.diag(np.diag(d_weights)),
            gain=np.sum(d_coupling * theta.weights, axis=0),
            decay=-np.sum(d_rate * v, axis=(0, 1)),
            input=d_rate.sum((0, 1)),
        )

    def _output(self, v: np.ndarray) -> np.ndarray:
        return expit((v - self.mean) / self.sd)

    def _miss(self, paths: np.ndarray) -> np.ndarray:
        return self.shares @ paths[self.steps] - self.observed


@dataclass(frozen=True)
class DistributionObjective:
    """OBJ₁: the squared distance between each gene's simulated CDF and that of a Gaussian mixture of its data."""

    shares: np.ndarray  # components × genes; unused components have a share of 0
    means: np.ndarray
    sds: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, rng: np.random.Generator) -> Self:
        """Fit a mixture to each gene."""
        seed = int(rng.integers(2**32))
        return cls(*np.stack([_mixture(gene, seed) for gene in x.T], axis=-1))

    def value(self, states: np.ndarray, shares: np.ndarray) -> float:
        """Score the simulated states (stages × starts × genes) and the starts' shares."""
        values = states.reshape(-1, states.shape[-1])
        order = values.argsort(0)
        mass = np.tile(shares / len(states), len(states))[order]
        simulated = mass.cumsum(0) - mass / 2
        z = (np.take_along_axis(values, order, 0)[:, None] - self.means) / self.sds
        return float(np.sum(mass * (np.sum(self.shares * ndtr(z), axis=1) - simulated) ** 2, axis=0).mean())


def _mixture(values: np.ndarray, seed: int) -> np.ndarray:
    """Shares, means and SDs (3 × components) of the mixture with the best AIC and no tiny component."""
    center, scale = values.mean(), values.std()
    z = np.sort(values - center)[:, None] / scale
    sizes = range(1, min(MAX_COMPONENTS, len(np.unique(z))) + 1)
    fits = [GaussianMixture(n, covariance_type="diag", max_iter=1_000, random_state=seed).fit(z) for n in sizes]
    best = min((fit for fit in fits if fit.weights_.min() >= MIN_COMPONENT_WEIGHT), key=lambda fit: fit.aic(z))
    table = np.repeat([[0.0], [0.0], [1.0]], MAX_COMPONENTS, axis=1)
    table[:, : best.n_components] = (
        best.weights_,
        center + scale * best.means_[:, 0],
        scale * np.sqrt(best.covariances_[:, 0]),
    )
    return table
