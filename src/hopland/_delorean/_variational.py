"""The default inference: variational EM on a grid of pseudotimes, with joint moves and a Laplace correction."""

from dataclasses import replace
from types import ModuleType

import numpy as np

from .._cells import Times
from .._gp import Basis, Regression
from .._numerics import squared_distances
from ._bins import Bins
from ._axis import Axis
from ._capture import OPT, CapturePrior
from ._estimate import Estimate, cell_precision, with_shared_doubt
from ._model import Model
from ._noise import Noise
from ._priors import Priors
from ._assignments import Assignments
from ._settings import Settings, default_sigma_tau
from ._warp import Warp

_MIN_GRID_POINTS = 64
_POINTS_PER_PERIOD = 16
_MAX_STATES = 2048
_WARM_UP = 6  # iterations before shared factors are allowed; any sooner and they would absorb time itself
_REFINE = 3, 8  # iterations at which the basis and the grid are matched to the precision of the data
_MAX_ITERATIONS = 25
_TOLERANCE = 0.05  # root mean square move of the pseudotimes, in posterior SDs


def fit_variational(
    x: np.ndarray, times: Times, lineages: np.ndarray, axis: Axis, span: np.ndarray, settings: Settings, xp: ModuleType = np
) -> Estimate:
    """Fit the model to cells × genes, given each cell's prior probability of each lineage."""
    priors = Priors.estimate(x, times, settings)
    capture = CapturePrior.normal(times.stage_times, settings.sigma_tau, settings.period)
    basis = Basis.over(span, settings.length_scale, settings.period).branching(times, lineages)
    # A wide prior, or a cell spread over all stages, would blur the first profiles beyond recovery.
    narrow = CapturePrior.normal(times.stage_times, OPT["narrow"] * min(settings.sigma_tau, default_sigma_tau(times.stage_times)), settings.period)
    grid = _grid(span, narrow.stray_sd, basis)
    log_prior, start = capture.over_states(grid, times.values, lineages), narrow.over_states(grid, _guess(x, times), lineages)
    sample = Assignments(x - priors.centre.astype(np.float32), times, grid, start, priors.n_factors, xp)
    noise = Noise(priors.omega, np.full((x.shape[1], 1), priors.size.sd))
    psi, level, overdispersion, redundancy = priors.psi, np.zeros(x.shape[1]), 1.0, 1.0

    for iteration in range(1, OPT["its"] + 1):
        warm = iteration > OPT["warm"]
        if iteration in _REFINE:
            basis = basis.resolving(span, np.mean(psi / noise.omega) * len(x) / np.ptp(span))
        if settings.learn_asynchrony and OPT["last"] >= iteration > OPT["first"]:
            capture = sample.refit(capture)
            log_prior = capture.over_states(grid, times.values, lineages)
        raw = sample.bins()
        features = basis(raw.times, raw.lineages)
        bins = _without_factors(raw, features, level, psi, noise)
        warp = Warp.of(bins, basis, priors, capture, max(overdispersion, redundancy), span)
        if warm and OPT["warp"]:
            moved, psi = warp.ascend(psi, noise.omega)
            features = basis(moved, bins.lineages)
        fit, level, redundancy = _refit_profiles(bins, features, psi, noise.omega, priors)
        psi, (profiles, variance) = fit.psi, fit.predict(features)
        profiles += level

        omega = _refit_omega(sample, raw, profiles, variance, noise, priors) * priors.tails
        if warm and priors.n_factors and OPT["freeze"]:
            # Left free, the noise of a gene that is either on or off falls until that gene alone sorts the cells.
            omega = noise.omega * np.median(omega / noise.omega)
        noise, overdispersion = Noise(omega, noise.loadings), 1.0
        if priors.n_factors or not warm:
            axes, spread, overdispersion = sample.residual_axes(profiles, noise)
            overdispersion = overdispersion if OPT["od"] or not warm else 1.0
            if iteration == OPT["warm"]:
                noise = noise.with_factors(axes[:, : priors.n_factors], spread[: priors.n_factors], len(x))
        if iteration in _REFINE:
            # The grid has to resolve the most sharply placed tenth of the cells.
            precision = cell_precision(warp, fit, noise, overdispersion)[0]
            grid = _grid(span, np.quantile(precision, 0.9, weights=bins.counts, method="inverted_cdf") ** -0.5, basis)
            log_prior = capture.over_states(grid, times.values, lineages)

        on_grid = basis(grid) @ fit.rotation
        doubt, mean = np.square(on_grid) @ fit.gain.sum(axis=1), priors.centre + level
        size_mean = float(priors.size.mean)
        model = Model(grid, axis, capture, mean, on_grid, fit.weights, doubt, noise, overdispersion, size_mean, 0 * grid)
        if sample.update(model, level, log_prior) < _TOLERANCE and iteration > _REFINE[-1]:
            break
    return with_shared_doubt(model, warp, fit)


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
    profiles = level + features @ fit.rotation @ fit.weights
    explained = (bins.sums - bins.counts[:, None] * profiles) @ noise.to_scores @ noise.loadings.T
    return replace(bins, sums=bins.sums - explained)


def _refit_profiles(
    bins: Bins, features: np.ndarray, psi: np.ndarray, omega: np.ndarray, priors: Priors
) -> tuple[Regression, np.ndarray, float]:
    """Move ψ towards its mode, and give the profiles, their levels and their redundancy."""
    # A level that is free says nothing of ψ.
    shape = bins.centred(features) if priors.level.sd else features
    fit = bins.regress(shape, psi, omega).tuned(priors.log_psi_given(np.log(psi)), None, steps=2)
    redundancy = fit.redundancy() if priors.n_factors and OPT["red"] else 1.0
    if not priors.level.sd:
        return fit, np.zeros_like(psi), redundancy
    fit = bins.regress(features, fit.psi, omega)
    level = bins.level(features, fit, priors.level).mean
    return bins.less(level).reproject(features, fit), level, redundancy


def _refit_omega(
    sample: Assignments, bins: Bins, profiles: np.ndarray, variance: np.ndarray, noise: Noise, priors: Priors
) -> np.ndarray:
    """Give the posterior mode of ω, from the expected squared residuals."""
    n_cells, prior = bins.counts.sum(), priors.log_omega
    total = bins.squares - 2 * np.sum(bins.sums * profiles, axis=0) + bins.counts @ (profiles**2 + variance)
    scores = profiles @ noise.to_scores
    own, binned = sample.products(noise.to_scores)
    with_scores = own - bins.sums.T @ scores + profiles.T @ (bins.counts[:, None] * scores - binned)
    left = np.maximum(noise.unexplained(total / n_cells, with_scores / n_cells), 1e-4 * bins.squares / n_cells)
    log_omega = np.log(left)
    for _ in range(2):
        information = n_cells / 2 * left * np.exp(-log_omega)
        score = information - n_cells / 2 - (log_omega - prior.mean) / prior.sd**2
        log_omega += score / (information + prior.sd**-2)
    return np.exp(log_omega)
