import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import hopland as hl
from hopland._cells import Times
from hopland._delorean import Pace
from hopland.tl._delorean import place

KEY = "delorean_pseudotime"
COLUMNS = [f"delorean_{name}" for name in ("pseudotime", "sd", "lower", "upper", "size")]


@pytest.fixture(scope="module")
def fitted():
    return hl.tl.delorean(hl.datasets.simulated(300, 60), "time", copy=True)


@pytest.fixture
def adata():
    return hl.datasets.simulated(300, 60)


def fit(adata, **options):
    hl.tl.delorean(adata, "time", **options)
    assert np.isfinite(adata.obs[COLUMNS]).all(axis=None)
    assert np.isfinite(adata.varm["delorean_profile"]).all()
    return adata.obs[KEY]


def agreement(a, b):
    return a.corr(b, method="spearman")


def shortfall(order, adata):
    return 1 - agreement(order, adata.obs["true_time"])


def test_slots(fitted):
    obs, record = fitted.obs, fitted.uns["delorean"]
    assert ((obs["delorean_lower"] < obs[KEY]) & (obs[KEY] < obs["delorean_upper"])).all()
    assert fitted.varm["delorean_profile_sd"].shape == (60, len(record["grid"]))
    assert (record["sigma_tau"], record["length_scale"]) == (pytest.approx(0.4, abs=0.06), 2.5)
    psi = fitted.var.groupby("program", observed=True)["delorean_psi"].median()
    assert psi["stem"] > 5 * psi["noise"]


def test_lineages_beat_one_profile_and_the_labels():
    adata = hl.datasets.simulated(400, 120)
    candidates = fit(adata, lineage_key="lineage"), fit(adata), adata.obs["time"]
    scores = [agreement(values, adata.obs["true_time"]) for values in candidates]
    assert scores[0] > scores[1] > scores[2]


def test_lineage_profiles_share_a_trunk(adata):
    fit(adata, lineage_key="lineage", mask_var=adata.var_names != "B_2")
    profiles = adata.varm["delorean_profile_by_lineage"]
    assert list(adata.uns["delorean"]["lineages"]) == ["A", "B", "C"]
    np.testing.assert_allclose(profiles[0, 0, :40], profiles[0, 1, :40])
    day_5 = np.searchsorted(adata.uns["delorean"]["grid"], 5)
    for gene in adata.var_names.get_indexer(["B_1", "B_2"]):
        a, b, c = profiles[gene, :, day_5]
        assert b > max(a, c) + 0.5


def test_fate_probabilities_act_as_labels_do(adata):
    by_label = fit(adata, lineage_key="lineage")
    fates = pd.get_dummies(adata.obs["lineage"], dtype=float)
    fates[adata.obs["lineage"].isna()] = 1 / 3
    adata.obsm["fates"] = fates
    np.testing.assert_allclose(fit(adata, lineage_key="fates"), by_label, atol=1e-3)


@pytest.mark.filterwarnings("ignore:The chains have not mixed")
def test_sampling_with_lineages(adata):
    fast = fit(adata, lineage_key="lineage")
    assert fit(adata, lineage_key="lineage", method="mcmc", n_chains=2, n_draws=20).corr(fast) > 0.995


def test_draws_are_kept_and_short_chains_warn(adata):
    adata = adata[:60].copy()
    with pytest.warns(UserWarning, match="have not mixed.*R-hat"):
        fit(adata, method="mcmc", n_chains=2, n_draws=20)
    assert adata.obsm["delorean_draws"].shape == (60, 40)
    np.testing.assert_allclose(adata.obsm["delorean_draws"].mean(axis=1), adata.obs[KEY])
    assert (adata.obs["delorean_rhat"] > 0.9).all()
    fit(adata)
    assert "delorean_draws" not in adata.obsm
    assert "delorean_ess" not in adata.obs


def test_sizes_are_left_out_when_all_genes_rise_together(fitted):
    rng = np.random.default_rng(0)
    captured = np.arange(200) % 4.0
    tau = captured + 0.4 * rng.normal(size=200)
    adata = ad.AnnData(3 + tau[:, None] + rng.normal(size=(200, 30)))
    adata.obs["time"] = captured
    assert np.std(fit(adata) - tau) < 0.25
    assert not adata.uns["delorean"]["cell_sizes"]
    assert fitted.uns["delorean"]["cell_sizes"]


@pytest.mark.parametrize("convert", [sp.csc_array, sp.csr_array, lambda x: x.toarray().astype(float)])
def test_matrix_formats(adata, fitted, convert):
    adata.layers["log"], adata.X = convert(adata.X), None
    np.testing.assert_allclose(fit(adata, layer="log"), fitted.obs[KEY], atol=0.01)


def test_backed_file(adata, fitted, tmp_path):
    adata.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    np.testing.assert_allclose(fit(backed), fitted.obs[KEY], atol=1e-4)
    backed.file.close()


def test_dask_array(adata, fitted):
    adata.X = pytest.importorskip("dask.array").from_array(adata.X.toarray(), chunks=(70, 25))
    np.testing.assert_allclose(fit(adata), fitted.obs[KEY], atol=1e-3)
    hl.tl.gene_trends(adata, KEY)
    assert adata.var.loc["stem_1", "trend_fdr"] < 1e-6


@pytest.mark.parametrize("options", [{}, {"lineage_key": "lineage"}])
def test_iterations_follow_the_array_api(adata, options):
    strict = pytest.importorskip("array_api_strict")
    np.testing.assert_allclose(fit(adata, device=strict, **options), fit(adata, **options), atol=1e-3)


def test_order_of_rows_and_genes(adata, fitted):
    rng = np.random.default_rng(0)
    assert agreement(fit(adata[rng.permutation(300), rng.permutation(60)].copy()), fitted.obs[KEY]) > 0.9999


def test_units(adata, fitted):
    adata.obs["time"] = [f"{24 * day + 1000:.0f} h" for day in adata.obs["time"]]
    adata.X = adata.X * 10
    np.testing.assert_allclose((fit(adata) - 1000) / 24, fitted.obs[KEY], atol=0.02)


@pytest.mark.parametrize("n_hidden", [150, 285])
def test_cells_without_a_time(adata, n_hidden):
    hidden = np.arange(300) < n_hidden
    adata.obs.loc[hidden, "time"] = np.nan
    assert agreement(fit(adata)[hidden], adata.obs["true_time"][hidden]) > 0.95


@pytest.mark.parametrize(
    "relabel",
    [
        lambda obs: obs["true_time"] + np.random.default_rng(0).normal(0, 0.5, len(obs)),
        lambda obs: 1.0 * (obs["time"] > 2),
        lambda obs: obs["time"].mask(obs["true_time"] == obs["true_time"].max(), 6),
    ],
    ids=["continuous", "two stages", "a stage with one cell"],
)
def test_designs(adata, relabel):
    adata.obs["time"] = relabel(adata.obs)
    assert shortfall(fit(adata), adata) < 0.6 * shortfall(adata.obs["time"], adata)


def test_one_cell_at_each_time(adata):
    adata = adata[adata.obs["true_time"].argsort().to_numpy()[::20]].copy()
    adata.obs["time"] = np.r_[np.arange(14) ^ 1, 14]  # each pair of neighbours is swapped
    assert shortfall(fit(adata), adata) < shortfall(adata.obs["time"], adata)


def test_degenerate_genes_and_cells(adata):
    x = adata.X.toarray()
    x[:, 0], x[:, 1], x[:, 2] = 1.5, 0, adata.obs["time"] / 3
    x[5, 1], x[:2, 3:] = 2.5, 0
    x[-30:], adata.obs.loc[adata.obs_names[-30:], "time"] = x[-1], adata.obs["time"].iloc[-1]
    adata.X = x
    assert np.ptp(fit(adata)[-30:]) < 1e-5
    assert list(adata.uns["delorean"]["recipe"]["dropped_genes"]) == list(adata.var_names[:2])
    np.testing.assert_allclose(adata.varm["delorean_profile"][0], 1.5)


def test_batch_offsets_are_removed(adata):
    rng = np.random.default_rng(1)
    adata.obs["batch"] = rng.choice(["a", "b"], 300)
    adata.X = adata.X.toarray() + (adata.obs["batch"] == "b").to_numpy()[:, None] * rng.normal(0, 1, 60)
    error = fit(adata, batch_key="batch") - adata.obs["true_time"]
    assert error.std() < 0.4
    assert np.ptp(error.groupby(adata.obs["batch"]).mean()) < 0.1


def test_shuffled_labels_warn(adata):
    adata.obs["time"] = np.random.default_rng(0).permutation(adata.obs["time"])
    with pytest.warns(UserWarning, match="explain nothing"):
        fit(adata)


def test_labels_in_the_wrong_order_warn(adata):
    adata.obs["time"] = adata.obs["time"].map(dict(enumerate([0, 3, 4, 5, 1, 2])))
    with pytest.warns(UserWarning, match="contradicts the order"):
        fit(adata)


def test_same_result_twice_and_views_leave_their_parent(adata, fitted):
    view = adata[:]
    np.testing.assert_array_equal(fit(view), fitted.obs[KEY])
    assert KEY not in adata.obs
    assert "delorean" not in adata.uns


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma_tau": 0}, "`sigma_tau` must be a positive number"),
        ({"length_scale": np.nan}, "`length_scale` must be a positive number"),
        ({"length_scale": 0.01}, "limit of 50 length scales"),
        ({"period": "3"}, "`period` must be a positive number"),
        ({"period": 0.1}, "limit of 20 periods"),
        ({"level": 90}, "`level` must lie between"),
        ({"method": "nuts"}, "`method` must be one of"),
        ({"gene_means": "fixed"}, "`gene_means` must be one of"),
        ({"n_factors": -1}, "`n_factors` must be a whole number"),
        ({"method": "mcmc", "n_draws": 10**7}, "keeps up to 100,000,000 values"),
        ({"lineage_key": "linage"}, "Did you mean 'lineage'"),
        ({"lineage_key": "true_time"}, "300 lineages.*limit is"),
        ({"lineage_key": "many"}, "50 lineages.*limit is 40"),
        ({"lineage_key": "signed"}, "negative or infinite"),
        ({"batch_key": "time"}, "cannot be told apart"),
        ({"time_key": "same"}, "only one time point"),
    ],
)
def test_bad_input_changes_nothing(adata, options, message):
    adata.obs["same"], adata.obsm["signed"] = 1.0, -np.ones((300, 2))
    adata.obs["many"] = np.arange(300) % 50
    with pytest.raises((ValueError, KeyError), match=message):
        hl.tl.delorean(adata, **{"time_key": "time"} | options)
    assert not adata.uns
    assert KEY not in adata.obs


def test_own_cells_get_their_own_values_after_saving(adata, tmp_path):
    adata.obs["lineage"] = adata.obs["lineage"].cat.rename_categories({"A": "α/$1"})
    adata.obs.loc[adata.obs_names[:20], "time"] = np.nan
    fit(adata, lineage_key="lineage")
    adata.write_h5ad(tmp_path / "reference.h5ad")
    reference = ad.read_h5ad(tmp_path / "reference.h5ad")
    for rows in (slice(None), slice(10, 50), slice(40, 41)):
        placed = pd.DataFrame(place(adata[rows, ::-1], reference))
        np.testing.assert_allclose(placed[COLUMNS], adata.obs[COLUMNS][rows], atol=1e-4)


@pytest.mark.parametrize("n_normal", [0, 500], ids=["alone", "among normal cells"])
def test_labels_do_not_hide_a_delay(fitted, n_normal):
    mutant = hl.datasets.simulated(150, 60, speed=0.5, rng=1)
    query = ad.concat([mutant, hl.datasets.simulated(500, 60, rng=2)[:n_normal]], index_unique="-")
    labelled = place(query, fitted)[KEY][:150]
    del mutant.obs["time"]
    np.testing.assert_allclose(labelled, place(mutant, fitted)[KEY], atol=1e-4)
    assert np.polyfit(query.obs["time"][:150], labelled, 1)[0] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("n_cells", "shift", "spread", "kept"),
    [(6, 0, 1, True), (30_000, 0.15, 1, True), (600, 0.6, 1, False), (600, 0, 2.5, False)],
)
def test_a_query_keeps_the_pace_unless_it_is_clearly_shifted_or_scattered(n_cells, shift, spread, kept):
    day, reference = np.arange(n_cells) % 3.0, Pace(np.arange(3.0), lead=np.zeros(3), spread=np.ones(3))
    assert reference.is_kept_by(Times.of(day), np.random.default_rng(0).normal(day + shift, spread)) == kept


def test_a_lineage_that_is_too_rare_for_the_sample_of_cells():
    adata = hl.datasets.simulated(12_000, 30)
    adata.obs["lineage"] = np.where(np.arange(12_000) < 4, np.arange(12_000), "common")
    fit(adata, lineage_key="lineage")
    assert np.isfinite(adata.varm["delorean_profile_by_lineage"]).all()
    assert adata.uns["delorean"]["support"].any(axis=1).all()


def test_a_fit_under_another_key_places_cells(adata):
    hl.tl.delorean(adata, "time", key_added="gp")
    np.testing.assert_allclose(place(adata, adata, key="gp")["gp_pseudotime"], adata.obs["gp_pseudotime"], atol=1e-4)


def test_new_fates_come_before_those_of_the_query(adata):
    adata.obsm["fates"] = pd.get_dummies(adata.obs["lineage"], dtype=float)
    expected = fit(adata, lineage_key="fates")
    fates, adata.obsm["fates"] = adata.obsm["fates"], np.ones((300, 2))
    np.testing.assert_allclose(place(adata, adata, obsm={"fates": fates.iloc[:, ::-1]})[KEY], expected, atol=1e-4)


@pytest.mark.parametrize("lineage_key", [None, "lineage"])
def test_intervals_cover_the_true_times_of_simulated_counts(lineage_key):
    obs = hl.tl.delorean(hl.datasets.simulated(), "time", lineage_key=lineage_key, copy=True).obs
    assert 0.87 < obs["true_time"].between(obs["delorean_lower"], obs["delorean_upper"]).mean() < 0.95
