"""The regulation, on profiles whose lags are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit

from hopland._flow import Chain
from hopland._regulation import Prior, Profiles, fit_regulation, perturbed_outcomes
from hopland._regulation._knockouts import _extremes
from hopland._regulation._lagged import fit_lagged

TIME = np.linspace(0, 10, 200)
LAGS = np.linspace(0.7, 1.1, 8)


@pytest.fixture(scope="module")
def chain():
    absorption = np.eye(200)[:, [-1]] * [1, 0]
    return Chain(TIME[:, None], 0.2, TIME, np.full(200, 20), np.zeros((0, 200)), np.empty(0), 0 * TIME, absorption)


@pytest.fixture(scope="module")
def profiles(chain):
    """Gene 0 rises, and gene 1 has a pulse later. Eight genes follow the first, and the second represses eight."""

    def rising(lag):
        return expit(1.5 * (TIME - 3 - lag))

    def pulse(lag):
        return np.exp(-np.square(TIME - 6.5 - lag) / 3)

    curves = np.column_stack([rising(0), pulse(0), *map(rising, LAGS), *(-pulse(lag) for lag in LAGS)]).repeat(
        20, axis=0
    )
    cells = curves + np.random.default_rng(0).normal(0, 0.2, curves.shape)
    return Profiles.of(np.float32(cells), np.arange(200).repeat(20), chain)


def test_targets_follow_the_gene_that_moves_first_and_not_their_closest_correlate(profiles, chain):
    weights = fit_regulation(profiles, chain, np.arange(18), None, 1.0).weights
    true_source, targets = np.repeat([0, 1], 8), np.arange(2, 18)
    assert np.mean(np.abs(weights[:, 2:]).argmax(axis=0) == true_source) > 0.8
    assert np.mean(np.abs(np.corrcoef(profiles.values.T) - np.eye(18))[:, 2:].argmax(axis=0) == true_source) < 0.2
    np.testing.assert_array_equal(np.sign(weights[true_source, targets]), np.repeat([1, -1], 8))
    assert not np.diag(weights).any()


def test_a_target_of_two_regulators_gets_both(profiles, chain):
    both = profiles.values[:, 2:10].mean(axis=1) - 0.5 * profiles.values[:, 10:].mean(axis=1)
    with_target = replace(profiles, values=np.column_stack([profiles.values, both]), n_signal=30)
    with_target = replace(with_target, scale=np.r_[profiles.scale, 0.2])
    fit = fit_regulation(with_target, chain, np.arange(2), None, 1.0)
    np.testing.assert_allclose(fit.effects(np.arange(2))[:, -1], [1, 0.5], atol=0.09)


@pytest.mark.parametrize(("sign", "found"), [(1, True), (0, True), (-1, False)])
@pytest.mark.parametrize("share", [0.0, 1.0])
def test_a_strict_prior_allows_only_its_edges_with_their_signs(profiles, chain, sign, found, share):
    prior = Prior(np.array([0]), np.array([5]), np.array([sign]), 1.0)
    weights = fit_regulation(profiles, chain, np.arange(18), prior, share).weights
    assert np.argwhere(np.abs(weights) > 1e-6).tolist() == [[0, 5]] * found


def test_losing_a_regulator_blocks_the_path_and_losing_its_last_target_does_not(profiles, chain):
    sources, levels = np.arange(18), np.full((2, 18), np.nan)
    levels[0, 0] = levels[1, 9] = 0
    estimate = fit_regulation(profiles, chain, sources, None, 1.0)
    outcome = perturbed_outcomes(estimate, sources, levels, np.eye(200)[0], np.full(200, 0.05))
    unperturbed, regulator, target = outcome.shares[:, 0]
    assert unperturbed == pytest.approx(1, abs=1e-4)
    assert 1 - regulator > 10 * (1 - target)
    assert outcome.waiting[1] > 0.1 > 1e-9 > outcome.waiting[0]
    np.testing.assert_allclose(outcome.resting.sum(axis=1), 1, atol=1e-3)


def test_the_dense_model_leans_toward_the_genes_that_vary_most(profiles, chain):
    copies = replace(profiles, values=profiles.values[:, [0] * 4], scale=np.array([1.0, 2, 1, 2]))
    weights = fit_regulation(copies, chain, np.arange(2), None, 0.0).weights[:, 2:]
    np.testing.assert_allclose(weights / weights[0, 0], [[1, 4], [2, 8]], rtol=1e-4)


def test_the_noise_of_a_weak_regulator_is_no_misfit(chain):
    level = np.column_stack([expit(1.5 * (TIME - 5 - lag)) for lag in (0, *LAGS)]) * np.r_[0.5, np.full(8, 2)]
    cells = level.repeat(20, axis=0) + np.random.default_rng(0).normal(0, 0.5, (4000, 9))
    profiles = Profiles.of(np.float32(cells), np.arange(200).repeat(20), chain)
    assert 0.5 < fit_lagged(profiles, chain, np.arange(1), np.arange(1, 9), np.ones((2, 1, 8))).misfit < 2


def test_a_slope_looks_less_far_back_where_steps_between_capture_times_average_it(profiles, chain):
    staged = replace(chain, gaps=np.ones(1))
    vars(staged)["advances"] = chain.advances
    of_course, of_snapshot = (TIME[profiles.slopes(each, np.arange(1)).argmax()] for each in (staged, chain))
    assert 3 < of_course < of_snapshot - 0.1


def test_a_gene_can_be_held_at_the_level_that_only_a_rare_state_has(profiles):
    rare = np.float32(5 * (TIME > 9.8) + np.random.default_rng(0).normal(0, 0.1, 200))[:, None]
    low, high = _extremes(replace(profiles, values=rare, noise=0.01), np.arange(1))
    assert rare.min() + 0.05 < low.item() < 0
    assert high.item() > 4.5
