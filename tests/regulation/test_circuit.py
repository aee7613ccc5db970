"""The parts of the regulation and of the knockouts, on a switch whose edges are known."""

from dataclasses import replace

import numpy as np
import pytest

import hopland as hl
from hopland._regulation import Profiles, fit_regulation
from hopland.tl._regulation import Regulated, chain_of_fates

MASTER, MARKERS, IDLE = np.arange(36) // 12, np.arange(3, 39), np.arange(39, 49)


@pytest.fixture(scope="module")
def fitted(switch):
    adata = switch()
    hl.tl.chn_fit(adata, "time")
    hl.tl.fates(adata, name_by="fate", n_runs=1)
    return adata


@pytest.fixture(scope="module")
def regulated(fitted):
    return Regulated.read(fitted, *chain_of_fates(fitted, "hopland_fates")[:2])


def test_nearly_all_weight_on_a_marker_is_its_masters(regulated):
    weights = np.abs(regulated.estimate.weights)
    assert weights[MASTER, MARKERS].sum() > 0.9 * weights[:, MARKERS].sum()


def test_idle_genes_neither_act_nor_follow(regulated):
    weights = np.abs(regulated.estimate.weights)
    assert weights[IDLE].sum() < 0.08
    assert weights[:, IDLE].sum(axis=0).mean() < 0.04


def test_data_that_no_sparse_model_explains_get_the_dense_one(regulated):
    profiles = regulated.estimate.profiles
    noise = np.random.default_rng(0).normal(0, 0.5, profiles.values.shape).astype(np.float32)
    rough = replace(profiles, values=profiles.values + noise)
    assert fit_regulation(rough, regulated.chain, regulated.sources, None).trust < 0.1 < 0.8 < regulated.estimate.trust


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
