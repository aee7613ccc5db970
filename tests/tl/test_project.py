import anndata as ad
import numpy as np
import pandas as pd
import pytest

import hopland as hl

PSEUDOTIMES = ["hopland_pseudotime", "delorean_pseudotime"]
COLUMNS = ["chn_energy", *PSEUDOTIMES, "delorean_sd", "delorean_lower", "delorean_upper"]


def in_hours(n_cells=400, **options):
    adata = hl.datasets.simulated(n_cells, 60, **options)
    adata.obs["time"] = (24 * adata.obs["time"]).map("{:g}h".format)
    return adata


def analysed(adata, **options):
    hl.tl.chn_fit(adata, "time", **options)
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    hl.tl.delorean(adata, "time", **options)
    return adata


@pytest.fixture(scope="module")
def reference():
    return analysed(in_hours())


def test_own_cells_get_their_own_values_whatever_the_order_of_genes(reference):
    rng = np.random.default_rng(0)
    other_genes = ad.AnnData(rng.random((400, 5)), obs=reference.obs[[]], var=pd.DataFrame(index=list("vwxyz")))
    query = ad.concat([in_hours(), other_genes], axis=1, merge="first")[rng.permutation(400), rng.permutation(65)]
    query, own = hl.tl.project(query, reference, copy=True), reference[query.obs_names]
    np.testing.assert_allclose(query.obs[COLUMNS], own.obs[COLUMNS], rtol=1e-3, atol=0.01)
    for key in ("X_landscape", "hopland_fates"):
        np.testing.assert_allclose(query.obsm[key], own.obsm[key], atol=1e-3)
    assert list(query.obs["hopland_fate"]) == list(own.obs["hopland_fate"])
    assert query.obs["hopland_outlier"].mean() < 0.02


def test_a_half_speed_mutant_shows_its_delay_in_hours(reference):
    mutant = hl.tl.project(in_hours(speed=0.5, rng=1), reference, copy=True)
    medians = mutant.obs.groupby("time")[PSEUDOTIMES].median().loc[["48h", "72h", "96h", "120h"]]
    np.testing.assert_allclose(medians.T, [[24, 36, 48, 60]] * 2, atol=6)


def test_foreign_cells_are_flagged(reference):
    query = in_hours(rng=2)
    query.X = query.X.toarray()
    query.X[:50] = query.X[:50, np.random.default_rng(0).permutation(query.n_vars)]
    flags = hl.tl.project(query, reference, copy=True).obs["hopland_outlier"]
    assert flags[:50].mean() > 0.8
    assert flags[50:].mean() < 0.05


def test_one_cell_without_a_time(reference):
    query = ad.AnnData(reference.X[:1], var=reference.var[[]])
    hl.tl.project(query, reference)
    np.testing.assert_allclose(query.obs[PSEUDOTIMES], reference.obs[PSEUDOTIMES][:1], atol=12)


def test_a_reference_with_delorean_alone():
    reference, query = in_hours(), in_hours()
    hl.tl.delorean(reference, "time")
    hl.tl.project(query, reference)
    assert set(query.obs) == {"hopland_outlier", *reference.obs}
    np.testing.assert_allclose(query.obs["delorean_pseudotime"], reference.obs["delorean_pseudotime"], atol=0.01)


def test_known_batches_lose_their_offsets_and_new_ones_are_named():
    def batched(adata):
        adata.obs["batch"] = np.where(np.arange(adata.n_obs) % 2, "b", "a")
        adata.X = adata.X.toarray() + np.outer(adata.obs["batch"] == "b", np.random.default_rng(0).normal(size=60))
        return adata

    reference, query = analysed(batched(in_hours()), batch_key="batch"), batched(in_hours(rng=1))[1::2].copy()
    hl.tl.project(query, reference)
    assert query.obs["hopland_outlier"].mean() < 0.05
    unshifted = in_hours(rng=1)[1::2].copy()
    unshifted.obs["batch"] = "a"
    hl.tl.project(unshifted, reference)
    assert (query.obs[PSEUDOTIMES] - unshifted.obs[PSEUDOTIMES]).abs().median().max() < 3
    query.obs["batch"] = "c"
    with pytest.warns(UserWarning, match="did not see 'c'"):
        hl.tl.project(query, reference)
    assert query.obs["hopland_outlier"].mean() > 0.5
    del query.obs["batch"]
    with pytest.warns(UserWarning, match=r"no adata.obs\['batch'\]"):
        hl.tl.project(query, reference)


def test_models_of_the_query_go_unless_they_are_the_references(reference):
    query, subset = analysed(in_hours(150, rng=3)), reference[:100].copy()
    hl.tl.project(query, reference)
    hl.tl.project(subset, reference)
    assert set(query.uns) == {"hopland_projection", "hopland_terminal"}  # the user may have edited the second
    assert set(COLUMNS) < set(query.obs)
    assert set(subset.uns) == {"hopland_projection", *reference.uns}


def test_bad_queries_are_refused_and_left_alone(reference):
    counts = in_hours(20)
    counts.X = counts.X.expm1().rint()
    for query, message in [(in_hours(20)[:, 1:].copy(), "query lacks 1 of the 60.*'stem_1'"), (counts, "raw counts")]:
        with pytest.raises(ValueError, match=message):
            hl.tl.project(query, reference)
        assert not query.uns
        assert list(query.obs) == ["time", "true_time", "lineage"]


def test_results_under_other_keys_are_projected_under_those_keys():
    reference, query = in_hours(), in_hours()
    hl.tl.chn_fit(reference, "time")
    hl.tl.landscape(reference, key_added="map")
    hl.tl.pseudotime(reference, key_added="age")
    hl.tl.fates(reference, key_added="odds")
    hl.tl.delorean(reference, "time", key_added="gp")
    for _ in range(2):
        hl.tl.project(query, reference)
    columns = ["age", "odds_fate_entropy", "gp_pseudotime"]
    np.testing.assert_allclose(query.obs[columns], reference.obs[columns], atol=0.01)
    np.testing.assert_allclose(query.obsm["X_map"], reference.obsm["X_map"], atol=1e-3)
    query = in_hours()
    query.obs["age"] = "adult"
    with pytest.raises(ValueError, match=r"would replace adata.obs\['age'\]"):
        hl.tl.project(query, reference)


@pytest.mark.parametrize("key", PSEUDOTIMES)
def test_trends_of_a_query_are_read_from_the_layer_of_the_reference(key):
    reference, query = in_hours(), in_hours(rng=1)
    for adata in (reference, query):
        adata.layers["logged"], adata.X = adata.X, adata.X[::-1].copy()
    hl.tl.project(query, analysed(reference, layer="logged"))
    default, named = (hl.tl.gene_trends(query, key, layer=layer, copy=True) for layer in (None, "logged"))
    np.testing.assert_array_equal(default.varm["trend"], named.varm["trend"])
    assert default.var.loc["stem_1", "trend_fdr"] < 0.05
