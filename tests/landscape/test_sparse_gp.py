import numpy as np
import pytest
from scipy.stats import multivariate_normal

from hopland._landscape._sparse_gp import SparseGP, rbf

SCALES = np.array([1.3, 0.8, 0.4])


@pytest.fixture(params=range(3))
def problem(request):
    rng = np.random.default_rng(request.param)
    points = rng.normal(size=(40, 2))
    return points, np.sin(points @ rng.normal(size=(2, 5))) + rng.normal(0, 0.3, (40, 5)), rng.normal(size=(7, 2))


def test_bound_gradients_and_mean_match_gpy(problem):
    gpy = pytest.importorskip("GPy")
    points, y, inducing = problem
    theirs = gpy.models.SparseGPLVM(y, 2, X=points.copy(), kernel=gpy.kern.RBF(2, *SCALES[:2]), num_inducing=7)
    theirs.Z[:], theirs.likelihood.variance = inducing, SCALES[2]
    gp = SparseGP(inducing, *SCALES)
    bound = gp.bound(points, y)

    assert bound.value == pytest.approx(theirs.log_likelihood().item(), rel=1e-4)
    np.testing.assert_allclose(bound.d_points, theirs.X.gradient, rtol=0.01, atol=0.02)
    np.testing.assert_allclose(bound.d_log_scales, theirs.gradient[-3:] * SCALES, rtol=1e-3)
    mean = rbf(points, inducing, gp.length_scale) @ gp.weights(points, y)
    np.testing.assert_allclose(mean, theirs.predict(points)[0], atol=1e-3)
    variance = theirs.predict_noiseless(2 * points)[1][:, 0]
    np.testing.assert_allclose(gp.posterior_variance(points, 2 * points), variance, atol=1e-3)


def test_gradients_match_finite_differences(problem):
    points, y, inducing = problem
    bound = SparseGP(inducing, *SCALES).bound(points, y)
    rng = np.random.default_rng(0)
    for index, gradient in enumerate(bound[1:]):
        direction = rng.normal(size=gradient.shape)

        def value(step, index=index, direction=direction):
            moved = [points, inducing, np.log(SCALES)]
            moved[index] = moved[index] + step * direction
            return SparseGP(moved[1], *np.exp(moved[2])).bound(moved[0], y).value

        assert np.sum(gradient * direction) == pytest.approx((value(1e-6) - value(-1e-6)) / 2e-6, rel=1e-5)


def test_bound_is_below_the_exact_likelihood_and_meets_it_with_every_point_inducing(problem):
    points, y, inducing = problem
    variance, length_scale, noise = SCALES
    exact = multivariate_normal(cov=variance * rbf(points, points, length_scale) + noise * np.eye(40)).logpdf(y.T).sum()
    assert SparseGP(inducing, *SCALES).bound(points, y).value < exact
    assert SparseGP(points, *SCALES).bound(points, y).value == pytest.approx(exact, abs=0.01)
