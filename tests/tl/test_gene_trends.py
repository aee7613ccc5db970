import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.stats import f as f_distribution
from scipy.stats import false_discovery_control, rankdata

import hopland as hl
from hopland._cells import Cells
from hopland._trends import trend_pvalues

PEAKS = np.linspace(0.5, 3.5, 20)


def bumps(n_cells=400, n_dynamic=20, n_null=1000):
    """Genes that peak at known times, then genes that are noise."""
    rng = np.random.default_rng(0)
    captured = rng.integers(5, size=n_cells).astype(float)
    tau = captured + 0.4 * rng.normal(size=n_cells)
    dynamic = 3 * np.exp(-np.square(tau[:, None] - PEAKS[:n_dynamic])) + 0.5 * rng.normal(size=(n_cells, n_dynamic))
    null = np.log1p(rng.poisson(rng.uniform(0.2, 3, n_null), (n_cells, n_null)))
    obs = pd.DataFrame({"time": captured, "truth": tau}, np.arange(n_cells).astype(str))
    return ad.AnnData(np.c_[dynamic, null], obs=obs)


def false_positives(adata, n_dynamic=20, column="trend_pvalue"):
    return (adata.var[column][n_dynamic:] < 0.05).mean()


def test_peaks_bands_and_tests():
    adata = bumps()
    hl.tl.gene_trends(adata, "truth")
    var, grid = adata.var, adata.uns["trend"]["grid"]
    np.testing.assert_allclose(var["trend_peak"][:20], PEAKS, atol=0.2)
    truth = 3 * np.exp(-np.square(grid - PEAKS[:, None]))
    assert np.mean(np.abs(adata.varm["trend"][:20] - truth) < 2 * adata.varm["trend_sd"][:20]) > 0.9
    assert (var["trend_fdr"][:20] < 1e-10).all()
    assert 0.03 < false_positives(adata) < 0.07
    np.testing.assert_allclose(var["trend_fdr"], false_discovery_control(var["trend_pvalue"]))


def test_pvalues_are_those_of_an_f_test():
    rng = np.random.default_rng(0)
    x, times, batch = rng.normal(size=(50, 4)).astype(np.float32), rng.random(50), rng.random((50, 1)) < 0.5
    null = np.c_[np.ones(50), batch]
    full = np.c_[null, np.cos(np.pi * (rankdata(times)[:, None] - 0.5) / 50 * np.arange(1, 6))]
    before, after = (np.linalg.lstsq(design, x)[1] for design in (null, full))
    expected = f_distribution.sf((before - after) / 5 / (after / 43), 5, 43)
    np.testing.assert_allclose(trend_pvalues(Cells.of(x), times, np.ones((50, 1)), batch, None)[:, 0], expected)


@pytest.mark.filterwarnings("ignore:The labels in")
@pytest.mark.parametrize("n_dynamic", [0, 20])
@pytest.mark.parametrize("key", ["delorean_pseudotime", "first_axis"])
def test_genes_that_made_the_pseudotime_stay_calibrated(n_dynamic, key):
    adata = bumps(800, n_dynamic, 500)
    hl.tl.delorean(adata, "time", mask_var=np.ones(adata.n_vars, bool))
    adata.obs["first_axis"] = np.linalg.svd(adata.X - adata.X.mean(axis=0), full_matrices=False)[0][:, 0]
    hl.tl.gene_trends(adata, key)
    assert 0.03 <= false_positives(adata, n_dynamic) <= 0.07
    assert (adata.var["trend_fdr"][:n_dynamic] > 0.01).sum() <= 1
    if not n_dynamic:
        naive = trend_pvalues(Cells.of(adata.X), adata.obs[key].to_numpy(), np.ones((800, 1)), np.zeros((800, 0)), None)
        assert np.mean(naive < 0.05) > 0.09


def test_a_random_order_shows_no_trends():
    adata = bumps()
    adata.obs["random"] = np.random.default_rng(1).random(adata.n_obs)
    hl.tl.gene_trends(adata, "random")
    assert adata.var["trend_fdr"].min() > 0.05


def test_null_genes_are_calibrated_in_each_lineage():
    adata = bumps()
    adata.obsm["fates"] = np.random.default_rng(1).dirichlet([0.5, 0.5], adata.n_obs)
    hl.tl.gene_trends(adata, "truth", lineage_key="fates")
    for lineage in "01":
        assert 0.03 < false_positives(adata, column=f"trend_pvalue_{lineage}") < 0.07


def test_lineages_and_saving(tmp_path):
    adata = hl.datasets.simulated()
    adata.obs["lineage"] = adata.obs["lineage"].cat.rename_categories({"B": "B/β"})
    hl.tl.gene_trends(adata, "true_time", lineage_key="lineage")
    adata.write_h5ad(tmp_path / "trends.h5ad")
    gene = ad.read_h5ad(tmp_path / "trends.h5ad").var.loc["B_1"]
    assert gene["trend_amplitude_B_β"] > 3 * gene["trend_amplitude_A"]
    assert gene["trend_peak_B_β"] > 4.5
    assert adata.varm["trend_by_lineage"].shape == (100, 3, 200)


def test_batches_that_differ_in_time_make_no_trends():
    adata = bumps()
    late = adata.obs["truth"] + np.random.default_rng(1).normal(size=adata.n_obs) > 2
    adata.obs["batch"], adata.X = late.astype(str), adata.X + late.to_numpy()[:, None]
    hl.tl.gene_trends(adata, "truth", batch_key="batch")
    assert 0.03 < false_positives(adata) < 0.07


def test_cells_without_a_pseudotime_and_constant_genes():
    adata = bumps(n_null=10)
    adata.X[:, -1] = 2.5
    adata.obs.loc[adata.obs_names[:30], "truth"] = [np.inf, np.nan] * 15
    hl.tl.gene_trends(adata, "truth")
    subset = hl.tl.gene_trends(adata[30:].copy(), "truth", copy=True)
    np.testing.assert_allclose(adata.varm["trend"], subset.varm["trend"], atol=1e-4)
    assert adata.var["trend_pvalue"].iloc[-1] == 1
    assert np.isnan(adata.var["trend_peak"].iloc[-1])


def test_follows_the_fit_and_is_cleared_by_a_new_one():
    adata = bumps(n_null=10)
    adata.layers["log"], adata.X = adata.X, None
    hl.tl.delorean(adata, "time", layer="log", period=6)
    hl.tl.gene_trends(adata, "delorean_pseudotime")
    np.testing.assert_allclose(adata.varm["trend"][:, 0], adata.varm["trend"][:, -1], atol=1e-4)
    assert (adata.var["trend_fdr"][:20] < 1e-6).all()
    hl.tl.delorean(adata, "time", layer="log")
    assert "trend" not in adata.uns
    assert "trend_fdr" not in adata.var


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("delorean_pseudotime", r"Run `hl.tl.delorean"),
        ("hopland_pseudotime", r"Run `hl.tl.pseudotime"),
        ("trut", "Did you mean 'truth'"),
        ("words", "must hold numbers"),
        ("same", "fewer than two distinct"),
        ("truth", "nan for gene '3' in cell '7'"),
    ],
)
def test_bad_input_changes_nothing(key, message):
    adata = bumps(50, n_null=10)
    adata.obs["words"], adata.obs["same"], adata.X[7, 3] = "early", 1, np.nan
    with pytest.raises((ValueError, KeyError), match=message):
        hl.tl.gene_trends(adata, key)
    assert not adata.uns


def test_lone_early_cells_of_a_rare_lineage_make_no_trends():
    rng = np.random.default_rng(0)
    time = rng.uniform(size=1500)
    adata = ad.AnnData(np.log1p(1.5 * rng.poisson(np.exp(rng.uniform(-5, 0, 1000)), (1500, 1000))))
    adata.obs["t"] = time
    adata.obs["lineage"] = np.where(rng.random(1500) < np.where(time > 0.85, 0.4, 0.004), "rare", "main")
    hl.tl.gene_trends(adata, "t", lineage_key="lineage")
    assert (adata.var["trend_pvalue_rare"] < 0.05).mean() < 0.07
    assert (adata.var["trend_fdr_rare"] < 0.05).sum() <= 1


def test_the_only_pseudotime_is_the_default():
    adata = hl.tl.delorean(hl.datasets.simulated(100, 30), "time", copy=True)
    hl.tl.gene_trends(adata)
    assert adata.uns["trend"]["pseudotime_key"] == "delorean_pseudotime"


def test_an_outlying_cell_sets_no_peak():
    time = np.r_[-3, np.linspace(0, 6, 300)]
    x = time[:, None] / 3 + np.random.default_rng(0).normal(0, 0.2, (301, 5))
    x[0] = 8
    adata = ad.AnnData(x)
    adata.obs["t"] = time
    hl.tl.gene_trends(adata, "t")
    assert (adata.var["trend_peak"] > 5).all()
