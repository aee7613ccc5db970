"""Each score of a gene has a kind of gene that only it finds."""

import numpy as np
import pytest

from hopland._cells import Moments, group_moments, informative_genes, main_axes, most_variable, varying

N_GENES, GENE = 1000, 200


def first_cut(variance, change=0.0):
    """Keep 30 genes whose means rise with their position, and that `change` by so much between two stages."""
    mean = np.linspace(0.05, 5, N_GENES)
    moments = Moments(np.array([500, 500]), np.array([mean - change / 2, mean + change / 2]), 999 * variance)
    return most_variable(moments, np.array([0, 1]), 30)


@pytest.fixture
def variance():
    """Variance grows with the mean, and is measured worse for genes that are seldom seen."""
    mean = np.linspace(0.05, 5, N_GENES)
    return mean * np.random.default_rng(0).lognormal(0, 0.03 / mean**0.75)


def test_the_first_cut_keeps_the_genes_of_most_variance(variance):
    variance[-150:] = np.linspace(20, 21, 150)  # A programme so large that its genes are each other's baseline.
    assert N_GENES - 2 in first_cut(variance)


def test_the_first_cut_keeps_a_marker_that_varies_more_than_its_mean_explains(variance):
    variance[GENE] *= 2
    assert variance[GENE] < np.median(variance)
    assert GENE in first_cut(variance)


def test_the_first_cut_is_not_filled_by_the_noise_of_rare_genes(variance):
    assert np.sum(first_cut(variance) < 50) <= 4


def test_the_first_cut_keeps_a_quiet_gene_that_follows_time(variance):
    variance[GENE] /= 2
    assert GENE in first_cut(variance, 0.5 * (np.arange(N_GENES) == GENE))


def test_constant_genes_and_those_of_one_cell_do_not_vary():
    x = np.array([[0, 0.1, 3, 3], [0, 0.1, 0, 3], *[[0, 0.1, 0, 0]] * 20], np.float32)
    assert varying(group_moments(x, np.zeros(len(x), int))).tolist() == [False, False, False, True]


def test_axes_of_noise_add_nothing_to_a_genes_score():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100, 400))
    x[:, :20] += rng.normal(size=(100, 1))
    of_time = np.r_[np.zeros(20), np.full(20, 0.1), np.zeros(360)]
    assert set(informative_genes(main_axes(x)[0], of_time)[:40]) == set(range(40))


def test_rounding_does_not_make_a_constant_gene_vary():
    moments = group_moments(np.tile(np.linspace(0.1, 9.9, 50), (1000, 1)), np.zeros(1000, int))
    assert moments.variance.any()
    assert not varying(moments).any()


def test_a_genes_own_noise_does_not_count_as_shared():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 100))
    x[:, :4] += rng.normal(size=(5000, 1))  # These four share half of their variance.
    assert informative_genes(main_axes(x)[0], 0.5 * (np.arange(100) == 11))[0] == 11
    assert informative_genes(main_axes(x)[0], 0.25 * (np.arange(100) == 11))[4] == 11
