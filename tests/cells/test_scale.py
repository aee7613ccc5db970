"""Each of the three signs of unlogged values has logged data that only it lets through."""

import numpy as np
import pytest

from hopland._cells import looks_unlogged


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_values_in_proportion_to_counts_are_told_from_their_logarithms(rng):
    normalised = rng.poisson(rng.lognormal(0, 1.5, 500), (200, 500)) * rng.uniform(0.5, 2, (200, 1))
    assert looks_unlogged(normalised)
    assert not looks_unlogged(np.log1p(normalised))


def test_smoothed_logs_have_a_long_tail_but_are_small(rng):
    smoothed = np.log1p(rng.lognormal(-3, 1.5, (200, 500)))
    assert not looks_unlogged(smoothed)


def test_shallow_logs_in_another_unit_are_skewed_but_have_a_short_tail(rng):
    shallow = np.log1p(rng.poisson(rng.lognormal(-3, 1, 500), (200, 500)))
    assert not looks_unlogged(100 * shallow)


def test_switches_in_another_unit_have_a_low_median_but_little_skew(rng):
    is_on = rng.random((200, 20)) < 0.3
    assert not looks_unlogged(100 * np.abs(2 * is_on + rng.normal(0, 0.05, is_on.shape)))
