"""Each part of the default model's noise and of its fit, on data where the result is worse without it."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import hopland as hl

KEY = "delorean_pseudotime"


def waves(n_cells, *, spread=0.4, noise=0.5, frequency=1.0, seed=0):
    """Sixty genes that are sines of time, with independent normal noise."""
    rng, day = np.random.default_rng(seed), np.arange(n_cells) % 5.0
    truth = day + spread * rng.normal(size=n_cells)
    x = 4 + np.sin(frequency * truth[:, None] * rng.uniform(0.5, 1.5, 60) + rng.uniform(0, 7, 60))
    obs = pd.DataFrame({"time": day, "truth": truth}, np.arange(n_cells).astype(str))
    return ad.AnnData(x + noise * rng.normal(size=x.shape), obs=obs)


def with_programs(adata, n_programs, sd):
    rng = np.random.default_rng(1)
    adata.X = adata.X + rng.normal(size=(adata.n_obs, n_programs)) @ rng.normal(0, sd, (n_programs, adata.n_vars))
    return adata


def scores(adata, **options):
    """Give the root mean square error and the coverage of the intervals."""
    obs = hl.tl.delorean(adata, "time", copy=True, **options).obs
    inside = obs["truth"].between(obs["delorean_lower"], obs["delorean_upper"])
    return np.sqrt(np.mean((obs[KEY] - obs["truth"]) ** 2)), inside.mean()


@pytest.mark.parametrize("n_cells", [60, 600])
def test_factors_take_what_is_not_time(n_cells):
    adata = with_programs(waves(n_cells), 3, 0.5)
    error, coverage = scores(adata)
    assert error < 0.7 * scores(adata, n_factors=0)[0]
    assert error < 0.2
    assert coverage > 0.8


def test_programs_that_the_factors_miss_widen_the_intervals():
    assert scores(with_programs(waves(600), 8, 0.3), n_factors=1)[1] > 0.8


def test_rarely_detected_genes_do_not_sort_the_cells():
    plain = waves(600, noise=1.0)
    rare = 3.0 * (np.random.default_rng(1).random((600, 300)) < 0.01)
    error, coverage = scores(ad.AnnData(np.c_[plain.X, rare], obs=plain.obs))
    assert error < 1.1 * scores(plain)[0]
    assert coverage > 0.85


def test_the_path_does_not_wind_through_the_lineages_of_a_small_experiment():
    obs = pd.concat(hl.tl.delorean(hl.datasets.simulated(100, rng=seed), "time", copy=True).obs for seed in range(4))
    assert np.std(obs[KEY] - obs["true_time"]) < 0.7 * np.std(obs["time"] - obs["true_time"])


def test_with_two_stages_the_path_follows_time_within_them():
    adata = waves(1000, spread=0.1, noise=0.3)
    adata.obs["time"] = adata.obs["time"] // 2.5
    hl.tl.delorean(adata, "time")
    assert adata.obs[KEY].corr(adata.obs["truth"], method="spearman") > 0.95


def test_copies_of_one_gene_leave_the_priors_some_spread():
    obs = waves(300).obs
    gene = np.random.default_rng(0).normal(obs["truth"] + 3, 0.05)
    assert scores(ad.AnnData(np.c_[gene, gene], obs=obs))[0] < 0.35


def test_errors_in_the_slopes_widen_the_intervals_of_small_experiments():
    fits = [hl.datasets.simulated(300, 60, rng=seed) for seed in range(5)]
    for adata in fits:
        adata.obs["truth"] = adata.obs["true_time"]
    assert np.mean([scores(adata)[1] for adata in fits]) > 0.88


def test_a_few_odd_cells_in_a_stage_of_their_own_do_not_blur_the_rest():
    adata = waves(600)
    adata.obs.loc[adata.obs_names[:4], "time"] = 5
    sd = hl.tl.delorean(adata[4:].copy(), "time", copy=True).obs["delorean_sd"]
    adata.X[:4] += np.random.default_rng(1).normal(0, 3, (4, 60))
    assert hl.tl.delorean(adata, "time", copy=True).obs["delorean_sd"].median() < 1.5 * sd.median()


def test_a_wide_prior_does_not_blur_the_first_profiles():
    adata = waves(300, frequency=2.5)
    hl.tl.delorean(adata, "time", sigma_tau=3)
    assert adata.obs[KEY].corr(adata.obs["truth"], method="spearman") > 0.98


def test_exact_labels_are_kept_on_a_finer_grid():
    assert scores(waves(3000, spread=0.0, noise=1.0))[0] < 0.034


def test_packer_with_a_quarter_of_the_labels_missing(shared_data):
    adata = ad.read_h5ad(shared_data / "packer2019.h5ad")
    hl.tl.delorean(adata, "time")
    assert adata.obs[KEY].corr(adata.obs["truth"], method="spearman") > 0.89


def test_free_gene_means_sharpen_the_peaks_of_the_cell_cycle(shared_data):
    adata = ad.read_h5ad(shared_data / "mcdavid.h5ad")
    hl.tl.delorean(adata, "time", sigma_tau=0.5, length_scale=5, period=3)
    peak = adata.uns["delorean"]["grid"][adata.varm["delorean_profile"].argmax(axis=1)]
    miss = (100 * (peak - 0.5) / 3 - adata.var["cyclebase_peak"] + 50) % 100 - 50
    assert np.sqrt(np.nanmean(miss**2)) < 12.75


def test_co_regulated_genes_do_not_bend_the_time_axis(shared_data):
    adata = ad.read_h5ad(shared_data / "windram.h5ad")
    error, coverage = scores(adata)
    assert error < 0.6 * np.sqrt(np.mean((adata.obs["time"] - adata.obs["truth"]) ** 2))
    assert coverage > 0.8
