import numpy as np
import pytest
from hopland._geodesic._clock import Clock, ridge
from hopland._geodesic._latent import Latent
from scipy.stats import spearmanr
from sklearn.linear_model import RidgeCV

from hopland._cells import Times
from hopland._geodesic import Calibration, Novelty, survey


def embed(points, noise=0.2, n_genes=40):
    rng = np.random.default_rng(1)
    x = points @ rng.normal(size=(points.shape[1], n_genes)) + noise * rng.normal(size=(len(points), n_genes))
    return x.astype(np.float32)


def route_from_first(x, times=None, height=None):
    times = np.full(len(x), np.nan) if times is None else times
    height = np.zeros(len(x), np.float32) if height is None else height
    return survey(x, times, height, np.arange(len(x))).route(np.array([0]))


def test_distance_along_a_noisy_spiral_is_its_arc_length():
    angle = np.linspace(0, 8, 500)
    spiral = (1 + angle / 4)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    arc = np.r_[0, np.linalg.norm(np.diff(spiral, axis=0), axis=1).cumsum()]
    x = embed(spiral)
    route = route_from_first(x)
    assert np.corrcoef(route.follow(x)[0], arc)[0, 1] > 0.995
    assert np.corrcoef(np.linalg.norm(x - x[0], axis=1), arc)[0, 1] < 0.8
    assert not route.bridged.any()


def test_a_slope_lengthens_the_path_as_pythagoras_says():
    position = np.linspace(0, 10, 400)
    x = embed(position[:, None])
    flat = route_from_first(x)
    sloped = route_from_first(x, height=flat.distance * np.float32(0.75))
    assert sloped.distance.max() / flat.distance.max() == pytest.approx(1.25, rel=0.04)


def test_times_open_a_path_that_returns_to_its_start():
    angle = np.linspace(0, 0.99 * 2 * np.pi, 400)
    # A slow drift, too weak for the latent space to see, is all that tells the end from the start.
    x = embed(np.column_stack([np.cos(angle), np.sin(angle), 0.03 * angle]))
    assert spearmanr(route_from_first(x).follow(x)[0], angle)[0] < 0.7
    assert spearmanr(route_from_first(x, np.floor(angle)).follow(x)[0], angle)[0] > 0.95


def test_a_small_far_group_is_bridged():
    x = embed(np.r_[np.linspace(0, 5, 400), np.full(12, 15)][:, None])
    np.testing.assert_array_equal(np.flatnonzero(route_from_first(x).bridged), np.arange(400, 412))


@pytest.mark.parametrize("shape", [(60, 8), (15, 40)])
def test_ridge_matches_scikit_learn(shape):
    rng = np.random.default_rng(0)
    features = rng.normal(size=shape)
    target, penalties = 3 + features[:, :4].sum(axis=1) + rng.normal(size=len(features)), np.logspace(-1, 3, 9)
    expected = RidgeCV(alphas=penalties).fit(features, target)
    weights, intercept = ridge(features, target, penalties)
    np.testing.assert_allclose(np.r_[weights, intercept], np.r_[expected.coef_, expected.intercept_], atol=1e-8)


def test_the_clock_is_flat_under_meaningless_labels():
    position = np.linspace(0, 10, 400)
    latent = Latent.fit(x := embed(position[:, None]))
    z = latent.coordinates(scaled := latent.scaled(x))
    assert z.var(axis=0).sum() == pytest.approx(1, rel=1e-3)
    assert Clock.fit(scaled, z, position).read(scaled, z).std() > 0.95
    assert Clock.fit(scaled, z, np.random.default_rng(0).permutation(position)).read(scaled, z).std() < 0.15


def test_calibration_puts_median_cells_on_their_labels_and_always_rises():
    distance = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9.0])
    times = Times.of([0, 0, 0, 6, 6, 6, 48, 48, 48, np.nan])
    values = Calibration.fit(distance, 10, times).apply(distance)
    np.testing.assert_allclose(values[[1, 4, 7]], [0, 6, 48])
    assert (np.diff(values) > 0).all()
    assert (np.diff(Calibration.fit(distance[::-1], 10, times).apply(distance)) > 0).all()
    np.testing.assert_allclose(Calibration.fit(distance, 10, None).apply(distance), distance / 9)


def test_novelty_spares_new_cells_of_the_same_kind_and_finds_a_hole_in_the_data():
    angle = np.random.default_rng(0).uniform(0, 2 * np.pi, 5000)
    x = embed(np.vstack([np.column_stack([np.cos(angle), np.sin(angle)]), np.zeros((50, 2))]))
    flags = Novelty.fit(x[:1000]).flags(x[1000:])
    assert flags[:-50].mean() < 0.01
    assert flags[-50:].all()


def test_calibration_spreads_tight_stages_but_keeps_the_way_between_them():
    stage = np.repeat([0.0, 1, 2], 201)
    distance = 1 + 10 * stage + np.random.default_rng(0).normal(0, 0.01, len(stage))
    calibration = Calibration.fit(distance, 25, Times.of(stage))
    for lead in (calibration.apply(distance) - stage).reshape(3, -1):
        np.testing.assert_allclose(np.quantile(lead, [0.1, 0.5, 0.9]), [-0.2, 0, 0.2], atol=0.03)
    np.testing.assert_allclose(calibration.apply(np.array([4, 6, 8, 25])), [0.4, 0.5, 0.6, 2.45], atol=0.01)
