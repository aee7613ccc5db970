"""The flow as one stored model, and what builds on it."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import hopland as hl


@pytest.fixture(scope="module")
def _fitted():
    adata = hl.datasets.simulated()
    adata.obs["half"] = np.where(np.arange(adata.n_obs) % 2, "a", "b")
    hl.tl.flow(adata, "time")
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="lineage")
    return adata


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


def test_order_and_fates_need_no_network(fitted):
    committed = fitted.obs.dropna(subset="lineage")
    assert "chn" not in fitted.uns
    assert fitted.obs["hopland_pseudotime"].corr(fitted.obs["true_time"]) > 0.97
    assert (committed["hopland_fate"].astype(str) == committed["lineage"].astype(str)).mean() > 0.97


def test_projection_needs_no_network(fitted):
    query = hl.tl.project(hl.datasets.simulated(), fitted, copy=True)
    np.testing.assert_allclose(query.obs["hopland_pseudotime"], fitted.obs["hopland_pseudotime"], atol=1e-3)
    np.testing.assert_allclose(query.obsm["hopland_fates"], fitted.obsm["hopland_fates"], atol=1e-3)
    assert query.obs["hopland_outlier"].mean() < 0.02
    with pytest.raises(ValueError, match="lacks 60 of the 100 genes"):
        hl.tl.project(hl.datasets.simulated()[:, :40].copy(), fitted)


def test_a_flow_does_not_depend_on_the_calls_before_it(fitted):
    other = hl.datasets.simulated()
    other.obs["half"] = fitted.obs["half"]
    hl.tl.flow(other, root="cell5", batch_key="half", terminal_states={"x": {"lineage": "A"}})
    hl.tl.flow(other, "time")
    hl.tl.fates(other, name_by="lineage")
    assert other.uns["hopland_flow"]["arguments"] == {"time_key": "time"}
    pd.testing.assert_frame_equal(other.obsm["hopland_fates"], fitted.obsm["hopland_fates"])


def test_the_same_flow_again_clears_nothing_and_another_clears_all(fitted):
    hl.tl.flow(fitted, "time")
    assert {"hopland_pseudotime", "hopland_fates"} < set(fitted.uns)
    assert list(fitted.obsm["hopland_fates"]) == list(fitted.obs["hopland_terminal"].cat.categories)
    hl.tl.flow(fitted, "time", batch_key="half")
    assert {"hopland_pseudotime", "hopland_fates"}.isdisjoint([*fitted.uns, *fitted.obs, *fitted.obsm])


def test_edits_outlast_a_new_flow(fitted):
    fitted.obs["hopland_terminal"] = fitted.obs["hopland_terminal"].cat.rename_categories({"A": "mine"})
    hl.tl.flow(fitted, "time", batch_key="half")
    hl.tl.flow(fitted, "time")
    assert "mine" in hl.get.terminal_states(fitted).index


def test_the_same_flow_again_keeps_names_and_edits_and_they_can_still_be_undone(fitted):
    fitted.obs["hopland_terminal"] = fitted.obs["hopland_terminal"].cat.remove_categories("A")
    for _ in range(2):
        hl.tl.flow(fitted, "time")
    assert set(fitted.obs["hopland_terminal"].dropna()) == {"B", "C"}
    assert set(fitted.obs["hopland_terminal_found"].dropna()) == set(fitted.obsm["hopland_fates"]) == {"A", "B", "C"}


@pytest.mark.parametrize("step", [hl.tl.chn_fit, hl.tl.terminal_states])
def test_later_steps_know_the_genes_by_the_flows_symbols(step):
    adata = hl.datasets.simulated()
    adata.var["symbol"] = adata.var_names
    adata.var_names = [f"ENSG{number}" for number in range(adata.n_vars)]
    hl.tl.flow(adata, "time", gene_symbols="symbol")
    states = adata.obs["hopland_terminal"].copy()
    step(adata)
    pd.testing.assert_series_equal(adata.obs["hopland_terminal"], states)
    assert states.cat.categories.isin(adata.var["symbol"]).all()


def test_the_network_builds_on_the_stored_flow_and_leaves_it_alone(fitted):
    before = fitted.obsm["hopland_fates"].copy()
    for _ in range(2):
        hl.tl.chn_fit(fitted)
        assert fitted.uns["chn"]["recipe"]["time_key"] == "time"
    pd.testing.assert_frame_equal(fitted.obsm["hopland_fates"], before)
    hl.tl.landscape(fitted)
    assert {"A", "B", "C"} < {
        text.get_text() for text in hl.pl.landscape(fitted, attractors=True, show=False).texts
    } | {""}


def test_any_argument_of_the_flow_describes_the_experiment_anew(fitted):
    with pytest.warns(UserWarning, match="without the times in 'time'"):
        hl.tl.chn_fit(fitted, root=fitted.obs["true_time"].idxmin())
    assert list(fitted.uns["hopland_flow"]["arguments"]) == ["root"]


def test_the_network_refuses_a_flow_whose_expression_has_changed(fitted):
    fitted.X = sc.pp.scale(fitted.X.toarray())
    with pytest.raises(ValueError, match="has changed since the flow was fitted"):
        hl.tl.chn_fit(fitted)


def test_the_energy_counts_in_the_pseudotime_once_there_is_a_network(fitted):
    flat = fitted.obs["hopland_pseudotime"].copy()
    hl.tl.chn_fit(fitted)
    np.testing.assert_allclose(hl.tl.pseudotime(fitted, energy_weight=0, copy=True).obs["hopland_pseudotime"], flat)
    assert not np.allclose(hl.tl.pseudotime(fitted, copy=True).obs["hopland_pseudotime"], flat, atol=1e-3)


def test_fitted_parts_that_were_joined_get_their_states_found_again():
    parts = [hl.datasets.simulated(rng=seed) for seed in range(2)]
    for number, part in enumerate(parts):
        hl.tl.flow(part, "time")
        for column in ("hopland_terminal", "hopland_terminal_found"):
            part.obs[column] = part.obs[column].cat.rename_categories(lambda name, number=number: f"{name}.{number}")
    joint = ad.concat(parts, index_unique="_")
    hl.tl.flow(joint, "time")
    assert len(hl.get.terminal_states(joint)) == 3


def test_two_sds_hold_nine_in_ten_refits():
    def fitted_to(adata, **options):
        hl.tl.flow(adata, root=adata.obs["true_time"].idxmin(), **options)
        hl.tl.fates(adata)
        return adata

    whole = fitted_to(hl.datasets.simulated(1200))
    odds, sd = whole.obsm["hopland_fates"], whole.obsm["hopland_fates_sd"]
    held = []
    for seed in range(10):
        half = hl.datasets.simulated(1200)[np.random.default_rng(seed).random(1200) < 0.5].copy()
        half.obs["end"] = whole.obs["hopland_terminal"]
        again = hl.tl.project(hl.datasets.simulated(1200), fitted_to(half, terminal_states="end"), copy=True)
        held.append(((again.obsm["hopland_fates"] - odds).abs() <= 2 * sd).to_numpy()[(odds > 0.05) & (odds < 0.95)])
    assert np.mean(held) > 0.9
