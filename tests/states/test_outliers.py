import numpy as np
import pytest

from hopland._states import Embedding, Outliers


@pytest.fixture
def flagged(states_of):
    """Give the share of each query's cells that a reference flags."""

    def shares(reference, *queries):
        states = states_of(reference := np.float32(reference))
        embedding, model = Embedding.fit(reference[states.sample]), Outliers.fit(states, reference[states.sample])
        return [model.flags(x, embedding.coordinates(embedding.scaled(x))).mean() for x in map(np.float32, queries)]

    return shares


def line(n_cells, seed, n_genes=200, noise=1.0, ends=(0, 1), baseline=0.0):
    """Cells along a line on which 20 genes change."""
    rng = np.random.default_rng(seed)
    slope = np.resize([4, -4], n_genes) * (np.arange(n_genes) < 20)
    return baseline + np.outer(rng.uniform(*ends, n_cells), slope) + noise * rng.normal(size=(n_cells, n_genes))


def test_a_state_past_the_end_is_found_among_many_noisy_genes(flagged):
    assert flagged(line(1000, 0, 600), line(200, 1, 600, ends=(1.3, 1.4)))[0] > 0.8


def test_a_query_on_another_level_is_found_although_it_correlates_as_well(flagged):
    assert flagged(line(500, 0), line(200, 1) + 1)[0] > 0.9


def test_cells_without_the_usual_pattern_are_found_although_they_are_no_further_than_noisy_ones(flagged):
    pattern = np.random.default_rng(0).normal(size=200) * (np.arange(200) >= 20)
    reference = line(500, 0, noise=np.resize([0.5] * 10 + [1.5], 500)[:, None], baseline=pattern)
    assert flagged(reference, line(200, 1, noise=0.5, ends=(0, 0.3)))[0] > 0.9


def test_a_small_reference_gives_few_false_alarms(flagged):
    assert np.mean([flagged(line(40, seed), line(500, 100)) for seed in range(5)]) < 0.04


def test_noisy_cells_pass_if_the_reference_has_them_too(flagged):
    noise = np.resize([1] * 10 + [2], 1000)[:, None]
    assert flagged(line(1000, 0, noise=noise), line(1000, 1, noise=noise))[0] < 0.02


def test_an_empty_cell_is_flagged(flagged):
    assert flagged(line(200, 0, baseline=3), np.zeros((1, 200))) == [1]


def test_a_shift_in_quiet_genes_is_found_beside_noisy_ones(flagged):
    quiet = np.arange(200) >= 100
    noise, shift = np.where(quiet, 0.1, 1), quiet * np.resize([0.2, -0.2], 200)
    assert flagged(line(500, 0, noise=noise), line(200, 1, noise=noise) + shift)[0] > 0.9


def test_one_burst_of_a_gene_that_the_reference_never_had_is_not_foreign(flagged):
    reference, query = line(500, 0), line(200, 1)
    reference[:, -1], query[:, -1] = 0, 2
    assert flagged(reference, query)[0] < 0.05


def test_half_of_the_cells_give_profiles_as_local_as_all_do(states_of):
    states = states_of(x := np.float32(line(2000, 0, noise=0.05)))
    x = x[states.sample]
    assert np.ptp(Outliers.fit(states, x).profiles[:, 0]) == pytest.approx(np.ptp(states.smooth(x)[:, 0]), abs=0.015)
