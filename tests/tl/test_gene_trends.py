import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import f as f_distribution
from scipy.stats import false_discovery_control, rankdata
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

import hopland as hl
from hopland._cells import Cells
from hopland._gp import _smoothing
from hopland._trends import Nuisance, cross_fit, indicators, trend_pvalues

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


def course(n_cells=3000, n_libraries=6, spread=0.4, effect=0.0, depths=(1,)):
    """Six days of counts. Ten genes come on at each of the days 1.5 and 3.5, and 400 are null."""
    rng = np.random.default_rng(0)
    library = np.arange(n_cells) % n_libraries
    age = library % 6 + spread * rng.normal(size=n_cells)
    rate = np.c_[2 * expit(3 * (age[:, None] - np.repeat([1.5, 3.5], 10))), np.zeros((n_cells, 400))]
    rate += rng.normal(0, 0.6, 420) + effect * rng.normal(size=(n_libraries, 420))[library]
    depth = (rng.lognormal(0, 0.2, n_cells) * np.resize(depths, 6)[library % 6])[:, None]
    obs = pd.DataFrame({"time": library % 6, "truth": age, "animal": library, "depth": depth[:, 0], "same": 1})
    return ad.AnnData(np.log1p(rng.poisson(depth * np.exp(rate)) / depth), obs=obs.rename(index=str))


def plain_pvalues(x, times, nuisance=None):
    everyone, nuisance = np.ones((len(x), 1), bool), nuisance or Nuisance.none(len(x))
    return trend_pvalues(Cells.of(x), [(np.arange(x.shape[1]), times)], everyone, nuisance, None)[:, 0]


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
    nuisance = Nuisance(np.zeros((50, 0)), indicators(50, 1 * batch[:, 0]), indicators(50))
    np.testing.assert_allclose(plain_pvalues(x, times, nuisance), expected, rtol=1e-5)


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
        naive = plain_pvalues(adata.X, adata.obs[key].to_numpy())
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


def test_depth_that_differs_by_day_makes_no_trends():
    adata = course(depths=(1, 0.8, 0.6, 0.45, 0.35, 0.25))
    for key in (None, "depth"):
        hl.tl.gene_trends(adata, "truth", depth_key=key)
        assert false_positives(adata) < 0.08
        assert adata.var["trend_amplitude"][20:].median() < 0.05
    hl.tl.gene_trends(adata, "truth", depth_key="same")
    assert false_positives(adata) > 0.5


def test_the_effect_of_depth_need_not_be_linear():
    adata = course(depths=(0.1, 1, 8, 8, 1, 0.1))
    hl.tl.gene_trends(adata, "truth")
    assert (adata.var["trend_fdr"][20:] < 0.05).mean() < 0.03


def test_replicates_tell_a_pulse_from_the_effect_of_a_library():
    rng, library = np.random.default_rng(0), np.arange(2400) % 24
    day = library % 12
    x = rng.normal(size=(2400, 300)) + rng.normal(0, 0.1, (24, 300))[library]
    x[:, :60] += 3 * (day[:, None] == np.arange(60) % 12)
    obs = pd.DataFrame({"time": day, "truth": rng.normal(day, 0.05), "animal": library})
    adata = ad.AnnData(3 + x / 3, obs=obs.rename(index=str))
    hl.tl.gene_trends(adata, "truth", time_key="time", sample_key="animal")
    assert (adata.var["trend_fdr"][:60] < 0.05).mean() > 0.7
    assert false_positives(adata, 60) < 0.08


@pytest.mark.parametrize(
    ("n_libraries", "effect", "spread", "sample_key"),
    [(6, 0.1, 0.4, None), (6, 0.1, 0.05, None), (12, 0.5, 0.4, "animal"), (36, 0.1, 0.05, "animal")],
)
def test_effects_of_libraries_make_no_trends(n_libraries, effect, spread, sample_key):
    adata = course(6000, n_libraries, spread, effect)
    hl.tl.gene_trends(adata, "truth", time_key="time", sample_key=sample_key)
    assert 0.01 < false_positives(adata) < 0.08
    assert (adata.var["trend_fdr"][:20] < 0.05).sum() >= 18
    hl.tl.gene_trends(adata, "truth")
    assert false_positives(adata) > 0.3


def test_cross_fitting_within_capture_times_finds_more_where_depth_follows_them(monkeypatch):
    adata = course(900, depths=(1, 1, 0.35, 1, 0.35, 1))
    hl.tl.chn_fit(adata, "time")
    hl.tl.pseudotime(adata)
    hl.tl.gene_trends(adata)
    within_times = adata.var["trend_pvalue"][:20].median()
    assert false_positives(adata) < 0.07

    monkeypatch.setattr("hopland.tl._cross_fitting.cross_fit", lambda *arguments: cross_fit(*arguments[:-1], None))
    hl.tl.gene_trends(adata)
    assert within_times < 0.01 * adata.var["trend_pvalue"][:20].median()


def test_the_bands_of_weak_trends_cover_in_a_small_experiment():
    rng = np.random.default_rng(0)
    times, phase = rng.uniform(0, 4, 60), rng.uniform(0, 7, (600, 1))
    adata = ad.AnnData(5 + 0.3 * np.sin(times + phase).T + rng.normal(size=(60, 600)))
    adata.obs["t"] = times
    hl.tl.gene_trends(adata, "t")
    error = adata.varm["trend"] - 5 - 0.3 * np.sin(adata.uns["trend"]["grid"] + phase)
    assert np.mean(np.abs(error) < 2 * adata.varm["trend_sd"]) > 0.93


def test_cultures_that_differ_and_cover_other_days_make_no_trends():
    adata = course()
    adata.obs["culture"] = (adata.obs["time"] + np.random.default_rng(1).integers(4, size=adata.n_obs)) // 3
    adata.X = adata.X + np.random.default_rng(2).normal(size=(3, 420))[adata.obs["culture"]]
    hl.tl.gene_trends(adata, "truth", time_key="time", sample_key="culture")
    assert false_positives(adata) < 0.08
    assert adata.var["trend_amplitude"][20:].median() < 0.1


def test_onsets_and_modules():
    adata = course()
    hl.tl.gene_trends(adata, "truth", n_modules=2)
    np.testing.assert_allclose(adata.var["trend_onset"][:20], np.repeat([1.5, 3.5], 10), atol=0.3)
    assert adjusted_rand_score(adata.var["trend_module"][:20], np.arange(20) // 10) == 1
    assert adata.var["trend_module"][20:].count() <= 3


def test_smoothed_expression_is_recognised():
    adata = hl.datasets.simulated(3000, 300)
    x = adata.X.toarray()
    scores = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    adata.layers["Ms"] = kneighbors_graph(scores.U[:, :30] * scores.S[:30], 30, include_self=True) @ x / 30
    with pytest.warns(UserWarning, match=r"layers\['Ms'\] looks smoothed"):
        hl.tl.gene_trends(adata, "true_time", layer="Ms")


def test_thirty_lineages_with_empty_and_clashing_labels():
    adata = course()
    names = ["", "a/b", "a_b", *map(str, range(28))]
    adata.obs["lineage"] = np.resize(names, adata.n_obs)
    adata.X[adata.obs["lineage"] == "a/b", :20] = 0
    hl.tl.gene_trends(adata, "truth", lineage_key="lineage")
    assert sorted(adata.uns["trend"]["lineages"]) == sorted(names[1:])
    assert (adata.var["trend_amplitude_a∕b"][:20] < 0.8 * adata.var["trend_amplitude_a_b"][:20]).all()


def test_many_profiles_are_stored_on_a_coarser_grid_without_loss(monkeypatch):
    adata = bumps(n_null=10)
    fine = hl.tl.gene_trends(adata, "truth", copy=True)
    monkeypatch.setattr(_smoothing, "_STORED_VALUES", 100)
    hl.tl.gene_trends(adata, "truth")
    assert adata.varm["trend"].shape == (30, 28)
    columns = ["trend_peak", "trend_onset", "trend_amplitude"]
    np.testing.assert_allclose(adata.var[columns][:20], fine.var[columns][:20], atol=0.15)
    drawn, expected = (hl.pl.profiles(each, "5", show=False).lines[0].get_data() for each in (adata, fine))
    np.testing.assert_allclose(np.interp(expected[0], *drawn)[5:-5], expected[1][5:-5], atol=0.01)
