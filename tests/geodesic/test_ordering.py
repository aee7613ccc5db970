import numpy as np
import pytest
from scipy.stats import spearmanr

from hopland._cells import Times
from hopland._geodesic import Calibration, order_cells


def from_first(states, height=None):
    return order_cells(states, np.array([0]), np.zeros(len(states.z)) if height is None else height)


def test_distance_along_a_noisy_spiral_is_its_arc_length(embed, states_of):
    angle = np.linspace(0, 8, 500)
    spiral = (1 + angle / 4)[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    arc = np.r_[0, np.linalg.norm(np.diff(spiral, axis=0), axis=1).cumsum()]
    ordering = from_first(states_of(x := embed(spiral)))
    assert np.corrcoef(ordering.values, arc)[0, 1] > 0.99
    assert np.corrcoef(np.linalg.norm(x - x[0], axis=1), arc)[0, 1] < 0.8
    assert not ordering.predictor.bridged.any()


def test_a_slope_lengthens_the_path_as_pythagoras_says(embed, states_of):
    states = states_of(embed(np.linspace(0, 10, 400)[:, None]))
    flat = from_first(states).predictor
    sloped = from_first(states, 0.75 * flat.predict(states.z)).predictor
    assert sloped.distance.max() / flat.distance.max() == pytest.approx(1.25, rel=0.04)


def test_times_open_a_path_that_nearly_returns_to_its_start(embed, states_of):
    angle = np.linspace(0, 0.99 * 2 * np.pi, 400)
    x = embed(np.column_stack([np.cos(angle), np.sin(angle), 0.03 * angle]))
    assert spearmanr(from_first(states_of(x)).values, angle)[0] < 0.7
    assert spearmanr(from_first(states_of(x, np.floor(angle))).values, angle)[0] > 0.95


def test_with_times_a_lineage_that_changes_more_is_not_later(embed, states_of):
    rng = np.random.default_rng(0)
    age, side = rng.uniform(0, 5, 1000), rng.integers(2, size=1000)
    age[0] = 0
    values = from_first(states_of(embed(np.eye(2)[side] * (age * (1 + 2 * side))[:, None]), np.round(age))).values
    assert np.corrcoef(values, age)[0, 1] > 0.97


def test_a_small_far_group_is_bridged(embed, states_of):
    states = states_of(embed(np.r_[np.linspace(0, 5, 400), np.full(12, 15)][:, None]))
    bridged = from_first(states).predictor.is_bridged(states.z)
    np.testing.assert_array_equal(np.flatnonzero(bridged), np.arange(400, 412))


def test_calibration_puts_median_cells_on_their_labels_and_always_rises():
    distance = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9.0])
    times = Times.of([0, 0, 0, 6, 6, 6, 48, 48, 48, np.nan])
    values = Calibration.fit(distance, 10, times).apply(distance)
    np.testing.assert_allclose(values[[1, 4, 7]], [0, 6, 48])
    assert (np.diff(values) > 0).all()
    assert (np.diff(Calibration.fit(distance[::-1], 10, times).apply(distance)) > 0).all()
    np.testing.assert_allclose(Calibration.fit(distance, 10, None).apply(distance), distance / 9)


def test_calibration_spreads_tight_stages_but_keeps_the_way_between_them():
    stage = np.repeat([0.0, 1, 2], 201)
    distance = 1 + 10 * stage + np.random.default_rng(0).normal(0, 0.01, len(stage))
    calibration = Calibration.fit(distance, 25, Times.of(stage))
    for lead in (calibration.apply(distance) - stage).reshape(3, -1):
        np.testing.assert_allclose(np.quantile(lead, [0.1, 0.5, 0.9]), [-0.2, 0, 0.2], atol=0.03)
    np.testing.assert_allclose(calibration.apply(np.array([4, 6, 8, 25])), [0.4, 0.5, 0.6, 2.45], atol=0.01)
