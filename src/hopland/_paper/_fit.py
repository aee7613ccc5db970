"""The published fit of the network (Algorithm 2)."""

import numpy as np

from .._feedback import progress
from .._hopfield import Network
from ._objectives import DistributionObjective, Parameters, TrajectoryObjective

MAX_CELLS = 5_000
MAX_GENES = 1_000

_MAX_STEPS = 2_000
_RATE = 0.3
_GROWTH = 1.02
_TOLERANCE = 1e-5
_FLOOR = 0.25  # the energy divides by C, so a gene whose C neared 0 would drown all others


def fit_as_published(x: np.ndarray, times: np.ndarray | None, rng: np.random.Generator) -> tuple[Network, np.ndarray]:
    """Fit cells × genes with their times (NaN: unknown). Also return OBJ₁ + OBJ₂ after each step of descent.

    Without times the network keeps its start values: W the correlations between genes, C = δ = 1 and I = 0.
    """
    x, ones = x.astype(float), np.ones(x.shape[1])
    correlations = np.corrcoef(x.T)
    theta = Parameters((correlations + correlations.T) / 2, ones, ones, 0 * ones)
    span, loss = 1.0, np.empty(0)
    if times is not None:
        span = np.nanmax(times) - np.nanmin(times)
        trajectories = TrajectoryObjective.of(x, (times - np.nanmin(times)) / span, rng)
        theta, loss = _descend(theta, trajectories, DistributionObjective.of(x, rng))
    rates = theta.gain / span, theta.decay / span, theta.input / span
    return Network(theta.weights, *rates, mean=x.mean(axis=0), sd=x.std(axis=0, ddof=1), noise=0 * ones), loss


def _descend(
    theta: Parameters, trajectories: TrajectoryObjective, distributions: DistributionObjective
) -> tuple[Parameters, np.ndarray]:
    """Descend OBJ₂ with a bold driver, and keep the parameters with the least OBJ₁ + OBJ₂."""
    losses: list[float] = []
    trial, best, rate, reached = theta, theta, _RATE, np.inf
    for _ in progress(range(_MAX_STEPS), "Fitting as published"):
        with np.errstate(over="ignore", invalid="ignore"):  # a step too far may diverge, and is then undone
            paths = trajectories.simulate(trial)
            value = trajectories.value(paths)
        if value < reached:
            loss = value + distributions.value(paths[trajectories.steps], trajectories.shares)
            best = trial if loss < min(losses, default=np.inf) else best
            losses.append(loss)
            if reached - value < _TOLERANCE:
                break
            theta, reached, rate = trial, value, rate * _GROWTH
            gradient = trajectories.gradient(theta, paths)
        else:
            rate /= 2
        trial = _step(theta, gradient, rate)
    return best, np.array(losses)


def _step(theta: Parameters, gradient: Parameters, rate: float) -> Parameters:
    """One step of descent. Gains and decays stay positive."""
    moved = Parameters(*(value - rate * slope for value, slope in zip(theta, gradient, strict=True)))
    return moved._replace(gain=np.maximum(moved.gain, _FLOOR), decay=np.maximum(moved.decay, _FLOOR))
