"""The parts of the regulation and of the knockouts, on a switch whose edges are known."""

from dataclasses import replace

import numpy as np
import pytest

import hopland as hl
from hopland._regulation import Profiles, sparse_share
from hopland.tl._regulation import chain_of_fates, read_regulated

MASTER, MARKERS, IDLE = np.arange(36) // 12, np.arange(3, 39), np.arange(39, 49)


@pytest.fixture(scope="module")
def fitted(switch):
    adata = switch()
    hl.tl.chn_fit(adata, "time")
    hl.tl.fates(adata, name_by="fate", n_runs=1)
    return adata


@pytest.fixture(scope="module")
def regulated(fitted):
    return read_regulated(fitted, *chain_of_fates(fitted, "hopland_fates")[:2])


def test_nearly_all_weight_on_a_marker_is_its_masters(regulated):
    weights = np.abs(regulated.estimate.weights)
    assert weights[MASTER, MARKERS].sum() > 0.9 * weights[:, MARKERS].sum()


def test_idle_genes_neither_act_nor_follow(regulated):
    weights = np.abs(regulated.estimate.weights)
    assert weights[IDLE].sum() < 0.08
    assert weights[:, IDLE].sum(axis=0).mean() < 0.04


def share_of(regulated, *values):
    halves = [replace(regulated.estimate.profiles, values=np.float32(each)) for each in values]
    return sparse_share(halves, regulated.chain, regulated.sources, None)


def test_data_that_no_sparse_model_explains_get_the_dense_one(regulated):
    values = regulated.estimate.profiles.values
    rough = values + np.random.default_rng(0).normal(0, 0.5, values.shape)
    assert share_of(regulated, rough, rough) < 0.01 < 0.99 < share_of(regulated, values, values)


def test_data_whose_halves_choose_other_regulators_get_the_dense_model(regulated):
    values = regulated.estimate.profiles.values
    swapped = values[:, np.r_[3, 15, 27, 0, 4:15, 1, 16:27, 2, 28:49]]  # each master with one of its markers
    assert share_of(regulated, values, swapped) < 0.01


def test_small_samples_of_one_circuit_get_the_same_edges(switch):
    weights = [hl.tl.chn_fit(switch(200, seed), "time", copy=True).varp["chn_regulation"] for seed in range(4)]
    assert np.corrcoef([each.toarray().ravel() for each in weights]).min() > 0.9


def test_a_gene_without_noise_does_not_outweigh_the_others(regulated):
    landmark = regulated.states.landmark[regulated.states.sample]
    exact = np.float32(regulated.chain.pseudotime[landmark, None])
    assert Profiles.of(exact, landmark, regulated.chain).spread[0] < 25


def test_profiles_are_less_noisy_than_the_means_at_single_landmarks(regulated):
    profiles = regulated.estimate.profiles
    assert np.mean(profiles.weight @ profiles.values[:, IDLE] ** 2) < 0.25 * np.count_nonzero(profiles.weight) / 2000


def test_without_one_master_most_of_its_cells_take_the_other_fate_and_some_stall(fitted):
    lost = hl.tl.perturb(fitted, "a", n_resamples=2).iloc[0]
    assert 0.02 < lost["blocked"] / -lost["shift_A"] < 0.21
