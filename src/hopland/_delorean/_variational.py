"""The default inference: variational EM on a grid of pseudotimes, with joint moves and a Laplace correction.

The posterior is approximated by q(f) Π q(u_c). Given the profiles, each q(u_c) is exact on the grid; given those, the
profiles are a Gaussian process regression on the sums at the grid points. Between these steps, the noise and the
capture prior move toward their empirical Bayes estimates.

Until the shared factors are known, what they will explain pulls at the profiles. The path would wind through one
lineage after another, and that would be learnt as asynchrony. The first regressions are therefore tempered: they
multiply the noise by the overdispersion, but at most by the number of gaps between stages. Where stages are few, much
of the variance within them is time, which the path has to be free to follow.
"""

from dataclasses import replace
from types import ModuleType

import numpy as np

from .._cells import Times
from .._gp import Basis, Regression
from .._numerics import squared_distances
from ._assignments import Assignments
from ._axis import Axis
from ._bins import Bins
from ._capture import CapturePrior
from ._estimate import Estimate, cell_precision, with_shared_variance
from ._model import Model
from ._noise import Noise
from ._priors import Priors
from ._settings import Settings, default_sigma_tau
from ._warp import Modes, Warp

_MIN_GRID_POINTS = 64
_POINTS_PER_PERIOD = 16
_MAX_STATES = 2048
_WARM_UP = 6  # iterations before shared factors are allowed; any sooner and they would absorb time itself
_SETTLED = 7  # the last iteration at which the default model estimates its noise; the next one refines the grid
_MAX_ITERATIONS = 25
_TOLERANCE = 0.05  # root mean square move of the pseudotimes, in posterior SDs


def fit_variational(
    x: np.ndarray,
    times: Times,
    lineages: np.ndarray,
    axis: Axis,
    span: np.ndarray,
    settings: Settings,
    xp: ModuleType = np,
) -> Estimate:
    """Fit the model to cells × genes, given each cell's prior probability of each lineage."""
    priors = Priors.estimate(x, times, settings)
    capture = CapturePrior.normal(times.stage_times, settings.sigma_tau, settings.period)
    capture = capture.with_stem_cells() if settings.learn_asynchrony else capture
    basis = Basis.over(span, settings.length_scale, settings.period).branching(times, lineages)
    # On a cycle, a stretch would change the period.
    modes = Modes.over(span, shift_only=settings.period is not None and not priors.published)
    # A wide prior, or a cell spread over all stages, would blur the first profiles beyond recovery.
    width = min(settings.sigma_tau, default_sigma_tau(times.stage_times))
    grid = _grid(span, width, basis)
    start = CapturePrior.normal(times.stage_times, width, settings.period).over_states(grid, _guess(x, times), lineages)
    cells = Assignments(x - priors.centre.astype(np.float32), times, grid, start, priors.n_factors, xp)
    noise = plain = Noise(priors.omega, np.full((x.shape[1], 1), priors.size.sd))
    psi, level, overdispersion = priors.psi, np.zeros(x.shape[1]), 1.0
    most_tempering = len(times.stage_times) - 1 if settings.learn_asynchrony else 1

    for iteration in range(1, _MAX_ITERATIONS + 1):
        warm, settled = iteration > _WARM_UP, iteration > _SETTLED
        if settings.learn_asynchrony and iteration > 1:
            # Until the factors have settled, the overdispersion is large and would make the asynchrony too small.
            refitted = cells.refit(capture)
            capture = refitted if settled else replace(refitted, asynchrony=capture.asynchrony)
        raw = cells.bins()
        features = basis(raw.times, raw.lineages)
        assumed = noise if settled else plain.scaled(min(overdispersion, most_tempering))
        bins = _without_factors(raw, features, level, psi, assumed)
        warp = Warp(bins, basis, priors, capture, modes)
        if warm:
            moved, psi = warp.ascend(psi, assumed.omega)
            features = basis(moved, bins.lineages)
        fit, level = _refit_profiles(bins, features, psi, assumed.omega, priors)
        psi, (profiles, variance) = fit.psi, fit.predict(features)
        if not settled or priors.published:
            plain, overdispersion = _refit_noise(cells, raw, profiles + level, variance, plain, priors, iteration)
            noise = plain.scaled(overdispersion)
        if iteration == _SETTLED + 1 or capture.asynchrony.min() < grid[1] - grid[0]:
            # The grid has to resolve the prior, and the most sharply placed tenth of the cells.
            precision = np.quantile(
                cell_precision(warp, fit, noise)[0], 0.9, weights=bins.counts, method="inverted_cdf"
            )
            grid = _grid(span, min(precision**-0.5, capture.asynchrony.min()), basis)

        on_grid = basis(grid) @ fit.rotation
        variance = np.square(on_grid) @ (fit.gain @ (fit.omega / noise.omega))
        mean, size_mean = priors.centre + level, float(priors.size.mean)
        model = Model(grid, axis, capture, mean, on_grid, fit.weights, variance, noise, size_mean, 0 * grid)
        change = cells.update(model, level, capture.over_states(grid, times.values, lineages))
        if change < _TOLERANCE and iteration > _SETTLED + 1:
            break
    return with_shared_variance(model, warp, fit, overdispersion)


def _guess(x: np.ndarray, times: Times) -> np.ndarray:
    """Give each cell without a capture time that of the stage whose mean is nearest."""
    guess, stages = times.values.copy(), np.unique(times.stage[times.known])
    if not times.known.all():
        z = (x - x.mean(axis=0)) / x.std(axis=0)
        means = np.array([z[times.stage == stage].mean(axis=0) for stage in stages])
        guess[~times.known] = times.stage_times[stages[squared_distances(z[~times.known], means).argmin(axis=1)]]
    return guess


def _grid(span: np.ndarray, step: float, basis: Basis) -> np.ndarray:
    step = min(step, (basis.period or np.inf) / _POINTS_PER_PERIOD)
    n_points = min(np.ptp(span) / step + 1, _MAX_STATES / max(basis.n_lineages, 2))
    return np.linspace(span[0], span[1], int(max(n_points, _MIN_GRID_POINTS, len(basis.knots))))


def _without_factors(bins: Bins, features: np.ndarray, level: np.ndarray, psi: np.ndarray, noise: Noise) -> Bins:
    """Take the expected cell sizes and factors out of the sums."""
    if not noise.loadings.any():
        return bins
    fit = bins.less(level).regress(features, psi, noise.omega).without_factors(noise.loadings)
    profiles = level + features @ (fit.rotation @ fit.weights)
    explained = (bins.sums - bins.counts[:, None] * profiles) @ noise.to_scores @ noise.loadings.T
    return replace(bins, sums=bins.sums - explained)


def _refit_profiles(
    bins: Bins, features: np.ndarray, psi: np.ndarray, omega: np.ndarray, priors: Priors
) -> tuple[Regression, np.ndarray]:
    """Move ψ towards its mode, and give the profiles and their levels."""
    # A level that is free says nothing of ψ.
    shape = bins.centred(features) if priors.level.sd else features
    fit = bins.regress(shape, psi, omega).tuned(priors.log_psi, None, steps=2)
    if not priors.level.sd:
        return fit, np.zeros_like(psi)
    fit = bins.regress(features, fit.psi, omega)
    level = bins.level(features, fit, priors.level).mean
    return bins.less(level).reproject(features, fit), level


def _refit_noise(
    cells: Assignments,
    bins: Bins,
    profiles: np.ndarray,
    variance: np.ndarray,
    noise: Noise,
    priors: Priors,
    iteration: int,
) -> tuple[Noise, float]:
    """Estimate the noise covariance from the residuals. Give it without the overdispersion, and then that."""
    noise = replace(noise, omega=_refit_omega(cells, bins, profiles, variance, noise, priors) * priors.tails)
    if priors.published and iteration > _WARM_UP:
        return noise, 1.0
    axes, spread, overdispersion = cells.residual_axes(profiles, noise)
    if iteration == _WARM_UP:
        noise = noise.with_factors(axes[:, : priors.n_factors], spread[: priors.n_factors], bins.counts.sum())
    return noise, overdispersion


def _refit_omega(
    cells: Assignments, bins: Bins, profiles: np.ndarray, variance: np.ndarray, noise: Noise, priors: Priors
) -> np.ndarray:
    """Give the posterior mode of ω, from the expected squared residuals."""
    n_cells, prior = bins.counts.sum(), priors.log_omega
    total = bins.squares - 2 * np.sum(bins.sums * profiles, axis=0) + bins.counts @ (profiles**2 + variance)
    scores = profiles @ noise.to_scores
    own, binned = cells.products(noise.to_scores)
    with_scores = own - bins.sums.T @ scores + profiles.T @ (bins.counts[:, None] * scores - binned)
    left = np.maximum(noise.unexplained(total / n_cells, with_scores / n_cells), 1e-4 * bins.squares / n_cells)
    log_omega = np.log(left)
    for _ in range(2):
        information = n_cells / 2 * left * np.exp(-log_omega)
        score = information - n_cells / 2 - (log_omega - prior.mean) / prior.sd**2
        log_omega += score / (information + prior.sd**-2)
    return np.exp(log_omega)
