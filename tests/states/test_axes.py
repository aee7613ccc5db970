"""What the state space keeps, and what it leaves out."""

import numpy as np
import pytest

from hopland._states import Embedding
from hopland._states._axes import signal_axes


def axes_of(x):
    return signal_axes(np.float32(x), np.ones((len(x), 1), np.float32), np.ones(x.shape[1], np.float32))


def coordinates(x):
    embedding = Embedding.fit(x := np.float32(x))
    return embedding.coordinates(embedding.scaled(x))


def share_along(z, factor):
    """The share of the variance that a factor explains."""
    factor = (factor - factor.mean()) / factor.std()
    return np.square(factor @ (z - z.mean(axis=0)) / len(z)).sum() / z.var(axis=0).sum()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("of_genes", "of_cells"), [(0.07, 0), (0, 0.4)])
def test_genes_or_cells_that_are_noisier_than_others_give_few_axes(rng, of_genes, of_cells):
    noise = rng.normal(size=(6000, 150)) * rng.lognormal(0, of_genes, 150) * rng.lognormal(0, of_cells, (6000, 1))
    assert axes_of(noise + rng.normal(size=(6000, 2)) @ rng.normal(size=(2, 150))).shape[1] <= 4


def test_a_gene_that_is_noisy_in_one_cluster_gives_no_axis(rng):
    state = rng.integers(20, size=3000)
    x = 3 * rng.normal(size=(20, 2))[state] @ rng.normal(size=(2, 150)) + rng.normal(size=(3000, 150))
    x[np.arange(3000), state] += rng.normal(0, 2, 3000)
    assert axes_of(x).shape[1] <= 4


def test_a_lineage_too_rare_for_the_principal_axes_gets_one_from_its_cluster(rng):
    position, lineage = rng.uniform(-1, 1, (4800, 2)), np.r_[np.full(16, 0.25), np.zeros(584)]
    x = position @ rng.normal(size=(2, 600)) + rng.normal(size=(4800, 600))
    x[np.argsort(-position.sum(axis=1))[:60:2]] += 7 * lineage
    assert np.linalg.norm(lineage @ axes_of(x)) > 0.5


def test_an_axis_that_barely_stands_out_is_shrunk(rng):
    x = rng.normal(size=(2000, 100)) * np.r_[10, 1.5, np.ones(98)]
    strong, weak = np.linalg.norm(axes_of(x), axis=0)
    assert weak / strong == pytest.approx(1 - 1 / 1.5**2, abs=0.1)


def test_a_burst_of_rare_genes_does_not_set_cells_apart(rng):
    x = np.outer(rng.uniform(0, 3, 2000), rng.normal(size=60)) + rng.normal(size=(2000, 60))
    x[:2, :5] += 60
    distance = np.linalg.norm(coordinates(x), axis=1)
    assert distance[:2].max() < 3 * distance[2:].max()


def test_directions_that_hold_less_than_noise_are_dropped(rng):
    x = rng.uniform(-1, 1, (2000, 4)) @ rng.normal(size=(4, 80)) + rng.normal(0, 0.5, (2000, 80))
    assert coordinates(x).shape[1] <= 12


def test_genes_that_vary_more_count_more_but_not_by_their_variance(rng):
    strong, faint = rng.integers(2, size=(2, 2000))
    x = np.column_stack([strong, faint]).repeat(20, axis=1) + rng.normal(0, 0.2, (2000, 40))
    z = coordinates(x * np.repeat([10, 1], 20))
    assert 1.5 < share_along(z, strong) / share_along(z, faint) < 10


def test_library_size_is_weakened(rng):
    state, size = rng.integers(2, size=2000), rng.integers(2, size=2000)
    x = (np.eye(2)[state].repeat(30, axis=1) + 1 + rng.normal(0, 0.1, (2000, 60))) * (1 + 2 * size[:, None])
    assert share_along(coordinates(x), size) < 0.6 * share_along(x, size)
