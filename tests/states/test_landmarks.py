"""The clock, the landmarks and the gaps between them."""

import numpy as np
import pytest

from hopland._states import Landmarks
from hopland._states._clock import Clock


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def landmarks_of(z, has_clock=False):
    return Landmarks.fit(np.float32(z), has_clock=has_clock)


def held_out_correlation(scaled, z, time):
    scaled, z = np.float32(scaled), np.float32(z)
    clock = Clock.fit(scaled[::2], z[::2], time[::2], np.arange(scaled.shape[1]))
    return np.corrcoef(clock.read(scaled[1::2], z[1::2]), time[1::2])[0, 1]


def test_the_clock_follows_branches_that_go_opposite_ways(rng):
    position = rng.uniform(-2, 2, (1000, 1))
    assert held_out_correlation(position + rng.normal(0, 0.1, (1000, 10)), position, np.abs(position[:, 0])) > 0.95


def test_the_clock_finds_time_in_genes_when_the_states_do_not_show_it(rng):
    time = rng.normal(size=2000)
    assert (
        held_out_correlation(0.1 * time[:, None] + rng.normal(size=(2000, 100)), rng.normal(size=(2000, 2)), time) > 0.6
    )


def test_landmarks_lie_near_the_path_that_noisy_cells_follow(rng):
    z = np.column_stack([rng.uniform(0, 10, 600), rng.normal(0, 0.3, (600, 10))])
    assert np.sqrt(np.mean(landmarks_of(z).points[:, 1:] ** 2)) < 0.11


def test_landmarks_do_not_keep_the_noise_of_their_seeds(rng):
    z = np.column_stack([rng.uniform(0, 30, 6000), rng.normal(size=(6000, 20))])
    assert np.sqrt(np.mean(landmarks_of(z).points[:, 1:] ** 2)) < 0.315


def test_edges_do_not_join_early_and_late_states_that_look_alike(rng):
    clock = rng.uniform(0, 0.3, 400)
    landmarks = landmarks_of(np.column_stack([np.sin(np.pi * clock / 0.3) * 2, clock]), has_clock=True)
    assert np.abs(np.subtract(*landmarks.points[landmarks.edges, -1])).mean() < 0.015


def test_a_gap_is_seen_through_noise_in_other_dimensions(rng):
    z = rng.normal(size=(600, 40))
    assert not landmarks_of(z).gap.any()
    z[:300, 0] += 12
    assert landmarks_of(z).gap.sum() == 1


def test_a_gap_is_seen_before_a_group_smaller_than_a_neighbourhood(rng):
    z = rng.normal(size=(600, 3))
    z[:16, 0] += 20
    assert landmarks_of(z).gap.any()
