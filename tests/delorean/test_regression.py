"""The Gaussian process algebra, against dense matrices and finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, norm

from hopland._cells import Times
from hopland._delorean._axis import Axis
from hopland._delorean._bins import Bins
from hopland._delorean._capture import CapturePrior, Labels
from hopland._delorean._noise import Noise
from hopland._delorean._priors import Priors
from hopland._delorean._settings import Settings
from hopland._delorean._warp import Modes, Warp
from hopland._gp import Basis, Normal, matern

SPAN = np.array([-2.0, 5.0])
PSI, OMEGA = np.array([0.5, 1.0, 3.0]), np.array([0.3, 0.1, 0.8])
STRAYS = np.array([[0, 0, 0, 0.01], [0.1, 0, 0, 0], [0.15, 0.05, 0, 0], [0, 0, 0, 0]])
MIXTURE = CapturePrior(np.arange(4.0), np.array([0.3, 0.4, 0.6, 0.5]), STRAYS, 0.5, None)


@pytest.fixture
def cells():
    """Twenty cells, each in a bin of its own; the last three have no capture time."""
    rng = np.random.default_rng(0)
    captured = np.arange(20) % 4.0
    tau = captured + 0.4 * rng.normal(size=20)
    x = np.sin(tau[:, None] + np.arange(3)) + 0.4 * rng.normal(size=(20, 3))
    times = Times.of(np.r_[captured[:-3], [np.nan] * 3])
    captured, label = Labels.of(times)
    by_capture = 1.0 * (label == np.arange(len(captured))[:, None])
    return Bins(tau, np.arange(20) % 2, np.ones(20), x, np.square(x).sum(axis=0), captured, by_capture), times


def warp_of(bins, times, basis, level, n_factors=0):
    priors = Priors.estimate(bins.sums, times, Settings(0.5, 1.5, None, False, "empirical", n_factors, False))
    return Warp(bins, basis, replace(priors, level=level), MIXTURE, Modes.over(SPAN))


def test_capture_prior_is_the_stated_mixture():
    times = np.linspace(-2, 5, 30)
    cohorts = norm.pdf(times, np.arange(4)[:, None], 0.5)
    expected = [0.8 * norm.pdf(times, 2.1, 0.6) + 0.15 * cohorts[0] + 0.05 * cohorts[1], cohorts.mean(axis=0)]
    density = np.exp(MIXTURE.log_density(times, np.array([2.1, np.nan]))[0]) / np.sqrt(2 * np.pi)
    np.testing.assert_allclose(density, expected)


def test_axis_spaces_the_stages_evenly_and_goes_on_at_the_nearest_pace():
    axis = Axis.of(np.array([0.0, 1, 10, 100, 1000]), even=True)
    np.testing.assert_allclose(axis.to_position(np.array([-1, 1, 55, 1900, np.nan])), [-250, 250, 625, 1250, np.nan])
    np.testing.assert_allclose(axis.to_time(np.array([-250, 625])), [-1, 55])


def test_kernel_has_the_published_form():
    r = 2 / 1.5
    assert matern(np.zeros(1), np.full(1, 2.0), 1.5).item() == pytest.approx((1 + 3**0.5 * r) * np.exp(-(3**0.5) * r))
    chord = 1.5 * np.sin(np.pi * 2 / 3)
    assert matern(np.zeros(1), np.full(1, 5.0), 1.5, period=3) == pytest.approx(matern(np.zeros(1), np.r_[chord], 1.5))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(0.3, 20), st.sampled_from([None, 1.0, 3.0]))
def test_basis_spans_the_kernel(length_scale, period):
    times = np.linspace(*SPAN, 37)
    features = Basis.over(SPAN, length_scale, period)(times)
    np.testing.assert_allclose(features @ features.T, matern(times, times, length_scale, period), atol=1e-2)


def test_lineages_are_alike_before_the_branch_and_part_after_it():
    basis = replace(Basis.over(SPAN, 1.5), n_lineages=2, branch_time=1.0)
    early_a, late_a, early_b, late_b = basis(np.array([0.9, 4.0]))
    np.testing.assert_array_equal(early_a, early_b)
    assert late_a @ late_b / (late_a @ late_a) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("period", [None, 3.0])
def test_likelihood_and_profiles_match_a_dense_normal(cells, period):
    bins, _ = cells
    basis, new = Basis.over(SPAN, 1.5, period, n_knots=300), np.linspace(-1, 4, 9)
    fit = bins.regress(basis(bins.times), PSI, OMEGA)
    mean, variance = fit.predict(basis(new))
    for gene, (psi, omega) in enumerate(zip(PSI, OMEGA, strict=True)):
        covariance = psi * matern(bins.times, bins.times, 1.5, period) + omega * np.eye(20)
        expected = multivariate_normal(cov=covariance).logpdf(bins.sums[:, gene])
        assert fit.log_likelihood()[gene] == pytest.approx(expected, abs=1e-3)
        across = psi * matern(new, bins.times, 1.5, period)
        np.testing.assert_allclose(mean[:, gene], across @ np.linalg.solve(covariance, bins.sums[:, gene]), atol=1e-3)
        explained = np.diag(across @ np.linalg.solve(covariance, across.T))
        np.testing.assert_allclose(variance[:, gene], psi - explained, atol=1e-3)


def test_profiles_match_gpy(cells):
    gpy, (bins, _) = pytest.importorskip("GPy"), cells
    kernel = gpy.kern.Matern32(1, variance=PSI[0], lengthscale=1.5)
    oracle = gpy.models.GPRegression(bins.times[:, None], bins.sums[:, :1], kernel, noise_var=OMEGA[0])
    fit = bins.regress(Basis.over(SPAN, 1.5, n_knots=300)(bins.times), PSI, OMEGA)
    assert fit.log_likelihood()[0] == pytest.approx(oracle.log_likelihood(), abs=1e-3)


def test_integrating_out_the_levels_adds_a_constant_kernel(cells):
    bins, times = cells
    basis, prior = Basis.over(SPAN, 1.5), Normal(np.array([0.3, -1.0, 0.0]), 2.0)
    features, at = basis(bins.times), (np.zeros(10), np.log(PSI), np.log(OMEGA))
    gain = (
        warp_of(bins, times, basis, prior).evaluate(*at).value
        - warp_of(bins, times, basis, Normal(0, 0)).evaluate(*at).value
    )
    expected = 0.0
    for x, psi, omega, mean in zip(bins.sums.T, PSI, OMEGA, prior.mean, strict=True):
        covariance = psi * features @ features.T + omega * np.eye(20)
        expected += multivariate_normal(np.full(20, mean), covariance + 4).logpdf(x) + np.log(2)
        expected -= multivariate_normal(cov=covariance).logpdf(x)
    assert gain == pytest.approx(expected)


def test_factors_are_integrated_out_as_in_the_joint_normal(cells):
    bins, _ = cells
    features, loadings = Basis.over(SPAN, 1.5)(bins.times), np.array([[0.5, 0.2], [0.5, -0.7], [0.5, 0.1]])
    signal = np.kron(features @ features.T, np.diag(PSI))
    joint = signal + np.kron(np.eye(20), np.diag(OMEGA) + loadings @ loadings.T)
    profiles = bins.regress(features, PSI, OMEGA).without_factors(loadings).predict(features)[0]
    np.testing.assert_allclose(profiles.ravel(), signal @ np.linalg.solve(joint, bins.sums.ravel()), atol=1e-8)
    inverse = np.linalg.inv(np.diag(OMEGA) + loadings @ loadings.T)
    np.testing.assert_allclose(Noise(OMEGA, loadings).solve(np.eye(3)), inverse)


@pytest.mark.parametrize("n_lineages", [1, 2])
@pytest.mark.parametrize("level", [Normal(0.0, 0.0), Normal(0.4, 2.0)])
@pytest.mark.parametrize("n_factors", [0, 10])
def test_gradient_matches_finite_differences(cells, n_lineages, level, n_factors):
    warp = warp_of(*cells, replace(Basis.over(SPAN, 1.5), n_lineages=n_lineages), level, n_factors)
    point = np.r_[0.02 * np.random.default_rng(1).normal(size=10), np.log(PSI), np.log(OMEGA)]
    numeric = approx_fprime(point, lambda p: warp.evaluate(*np.split(p, [10, 13])).value, 1e-6)
    np.testing.assert_allclose(np.concatenate(warp.evaluate(*np.split(point, [10, 13]))[1:]), numeric, atol=5e-3)


def test_curvature_is_the_fisher_information(cells):
    bins, times = cells
    basis = Basis.over(SPAN, 1.5)
    warp = warp_of(bins, times, basis, Normal(0.0, 0.0))

    def kernel(shift):
        features = basis(bins.times + shift)
        return features @ features.T

    changes = [(kernel(1e-5 * shape) - kernel(-1e-5 * shape)) / 2e-5 for shape in warp.shapes.T]
    expected = np.zeros((10, 10))
    for psi, omega in zip(PSI, OMEGA, strict=True):
        solved = np.linalg.solve(psi * kernel(0) + omega * np.eye(20), psi * np.array([*changes, kernel(0)]))
        fisher = np.einsum("aij,bji->ab", solved, solved) / 2
        cross = fisher[:-1, -1]
        expected += fisher[:-1, :-1] - np.outer(cross, cross) / (fisher[-1, -1] + warp.priors.log_psi.sd**-2)
    # In the default model the genes have no say in the warp, which leaves the part of the priors.
    default = warp_of(bins, times, basis, Normal(0.0, 0.0), n_factors=10)
    genes = warp.curvature(PSI, OMEGA).precision - default.curvature(PSI, OMEGA).precision
    np.testing.assert_allclose(genes, expected, atol=1e-3 * np.abs(expected).max())
