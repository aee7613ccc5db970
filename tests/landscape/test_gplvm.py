import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.manifold import trustworthiness

from hopland._landscape import Landscape, Posterior, Surface, fit_gplvm, fit_to_embedding
from hopland._landscape._layout import layered_layout


@pytest.fixture(scope="module")
def sheet():
    """A curved sheet in 12 genes: true positions, noise-free states and noisy ones."""
    rng = np.random.default_rng(0)
    truth = rng.uniform(-1, 1, (150, 2))
    clean = 5 + np.sin(truth @ rng.normal(size=(2, 12)) + rng.uniform(0, 6, 12))
    return truth, clean, clean + rng.normal(0, 0.1, clean.shape)


def decoder_of(gplvm, expression):
    return Posterior.fit(gplvm.gp, gplvm.points, expression, with_trend=False).decoder


def test_recovers_a_sheet_and_denoises_it_nearly_as_well_as_gpy(sheet):
    gpy = pytest.importorskip("GPy")
    truth, clean, noisy = sheet
    gplvm = fit_gplvm(noisy, truth[:, 0])
    encoder, decoder = gplvm.encoder, decoder_of(gplvm, noisy)
    exact = gpy.models.GPLVM(noisy - noisy.mean(0), 2, X=truth.copy(), kernel=gpy.kern.RBF(2))
    exact.optimize(max_iters=100)

    error = np.std(decoder(encoder(noisy)) - clean)
    assert error < 1.2 * np.std(exact.predict(exact.X)[0] + noisy.mean(0) - clean) < np.std(noisy - clean)
    assert trustworthiness(truth, encoder(noisy)) > 0.97


def test_progress_runs_down_the_map(sheet):
    truth, _, noisy = sheet
    for progress in (truth[:, 0], -truth[:, 1]):
        assert spearmanr(fit_gplvm(noisy, progress).encoder(noisy)[:, 1], progress)[0] < -0.95


@pytest.mark.parametrize("n_arms", [3, 5, 12])
def test_arms_that_span_more_than_two_dimensions_stay_apart(n_arms):
    rng = np.random.default_rng(n_arms)
    arm, length = rng.integers(n_arms, size=600), rng.random(600)
    states = np.eye(20)[arm] * length[:, None] + rng.normal(0, 0.04, (600, 20))
    tips = length > 0.4
    points = fit_gplvm(states, length).encoder(states[tips])
    assert np.mean(arm[tips][cdist(points, points).argsort()[:, 1]] == arm[tips]) > 0.97


@pytest.mark.parametrize("n_cells", [20, 40])
def test_new_cells_keep_their_order_on_a_map_of_fewer_cells_than_features(n_cells):
    rng = np.random.default_rng(0)
    along, side = rng.random(n_cells + 300), rng.choice([-1, 1], n_cells + 300)
    states = rng.normal(0, 0.05, (len(along), 30))
    states[:, :2] += np.column_stack([along, side * np.maximum(along - 0.3, 0)])
    y = fit_gplvm(states[:n_cells], along[:n_cells]).encoder(states[n_cells:])[:, 1]
    assert np.corrcoef(y, along[n_cells:])[0, 1] < -0.96


def test_a_path_that_bends_but_does_not_branch_runs_straight_down():
    along = np.linspace(0, 1, 60)
    x, y = layered_layout(np.column_stack([along, np.sin(3 * along)]), along**3).T
    assert np.ptp(x) < 0.01 * np.ptp(y)


def test_a_fork_fills_the_map_and_does_not_lean():
    rng = np.random.default_rng(0)
    along, is_short = rng.uniform(0, 4, 800), rng.random(800) < 0.3
    along[is_short] /= 2
    states = np.column_stack([along, np.maximum(along - 1, 0) * is_short]) + rng.normal(0, 0.02, (800, 2))
    x, y = fit_gplvm(states, along).points.T
    assert x.std() > 0.7 * y.std()
    assert abs(np.corrcoef(x, y)[0, 1]) < 0.57


def test_given_positions_are_decoded_in_their_own_units(sheet):
    truth, clean, noisy = sheet
    points = 30 * truth + 100
    gplvm = fit_to_embedding(noisy, points)
    encoder, decoder = gplvm.encoder, decoder_of(gplvm, noisy)
    assert np.std(decoder(points) - clean) < 0.05
    assert np.std(encoder(noisy) - points) < 0.15 * points.std()


def landscape_of(expression, points):
    gplvm, surface = fit_to_embedding(expression, points), Surface.over(points, lambda p: p[:, 0], size=64, margin=0.1)
    return Landscape(gplvm.encoder, decoder_of(gplvm, expression), surface)


def test_expression_is_located_where_it_was_seen(sheet):
    truth, clean, noisy = sheet
    assert np.abs(landscape_of(noisy, truth).locate(clean) - truth).mean() < 0.04


def test_expected_energy_is_exact_for_a_quadratic_and_the_trend_reaches_empty_ground(sheet):
    truth, _, noisy = sheet
    gplvm, at = fit_to_embedding(noisy, truth), np.array([[0, 0], [1.5, 0], [50, 0.8]])
    posterior = Posterior.fit(gplvm.gp, truth, noisy, with_trend=True)
    mean, variance = posterior.decoder(at), posterior.gp.posterior_variance(truth, at)
    energy = posterior.expected_energy(lambda x: np.sum(x**2, axis=1), np.random.default_rng(0))(at)
    np.testing.assert_allclose(energy - np.sum(mean**2, axis=1), variance * noisy.var(axis=0).sum(), rtol=0.1)
    assert variance[0] < 0.01 < variance[1] < variance[2] == 1
    np.testing.assert_allclose(mean[2], np.polyval(np.polyfit(truth[:, 1], noisy, 1), 0.8))


def test_flow_follows_a_known_motion_of_the_states(sheet):
    truth, clean, _ = sheet
    model = landscape_of(clean, truth)
    points = 0.5 * truth
    rightwards = (model.decoder(points + np.array([1e-4, 0])) - model.decoder(points)) / 1e-4
    np.testing.assert_allclose(model.flow(lambda _: rightwards, points).mean(0), [1, 0], atol=0.1)
