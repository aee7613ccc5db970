"""Edges, knockouts and drivers, on a circuit whose wiring is known."""

import numpy as np
import pandas as pd
import pytest

import hopland as hl

MASTERS = ["a", "b", "stem"]


def analysed(adata, time_key="time", **options):
    hl.tl.chn_fit(adata, time_key, **options)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="fate")
    return adata


@pytest.fixture(scope="module")
def _fitted(switch):
    return analysed(switch())


@pytest.fixture
def fitted(_fitted):
    return _fitted.copy()


def is_true(edges):
    return edges["target"].str.split("_marker").str[0] == edges["source"]


def test_markers_follow_their_masters_although_they_correlate_best_with_one_another(fitted):
    edges = hl.get.regulation(fitted)
    best = edges[edges["target"].str.contains("marker")].drop_duplicates("target")
    assert is_true(best).mean() > 0.7
    assert (best.loc[is_true(best), "weight"] > 0).all()
    assert (fitted.to_df().corr() - np.eye(fitted.n_vars)).filter(like="marker").idxmax().isin(MASTERS).mean() < 0.3
    assert sorted(hl.get.regulators(fitted).index[:3]) == MASTERS


def test_stability_predicts_which_edges_come_back_in_other_cells(switch):
    gains = []
    for seed in range(0, 12, 2):  # One pair of samples gives anything from 0 to 0.7.
        first, second = (hl.tl.chn_fit(switch(200, each), "time", copy=True) for each in (seed, seed + 1))
        assert hl.get.regulation(first)["stability"].isna().all()
        hl.tl.edge_stability(first)
        edges = hl.get.regulation(first).merge(hl.get.regulation(second), on=["source", "target"])
        came_back = edges["weight_y"] / edges["weight_x"] > 0.5
        gains.append(came_back[edges["stability_x"] > 0.85].mean() - came_back[edges["stability_x"] < 0.55].mean())
    assert np.mean(gains) > 0.2


def test_a_signed_prior_gives_its_direction(switch):
    adata = switch(600)
    prior = pd.DataFrame({"source": ["a", "b"], "target": ["a_marker12", "b_marker24"], "mor": [1, -1]})
    hl.tl.chn_fit(adata, "time", prior=prior, prior_strength=1)
    assert hl.get.regulation(adata)[["source", "target"]].to_numpy().tolist() == [["a", "a_marker12"]]


def test_knockouts_rank_masters_above_markers_and_add_up(fitted):
    screen = hl.tl.perturb(fitted)
    assert set(screen.index[:2]) < set(MASTERS)
    assert screen.loc["a", "shift_A"] < -0.2
    assert screen.loc["b", "shift_B"] < -0.2
    assert screen.filter(like="idle", axis=0)["effect"].max() < 0.01
    np.testing.assert_allclose(screen[["shift_A", "shift_B", "blocked"]].sum(axis=1), 0, atol=1e-5)
    np.testing.assert_allclose(screen["baseline_A"], 0.5, atol=0.06)
    assert 0 < screen.loc["a", "error_A"] < 0.15
    assert screen.loc[["a", "b"], "stability"].min() == 1


def test_a_knockout_lowers_the_genes_targets(fitted):
    hl.tl.perturb(fitted, "a")
    change = hl.get.perturbation(fitted, "a")["change"]
    assert change.filter(like="a_marker").max() < -0.3
    assert change.filter(like="idle").abs().max() < 0.05


def test_a_snapshot_starts_from_cells_that_can_still_choose(switch):
    adata = switch()
    screen = hl.tl.perturb(analysed(adata, None, root=adata.obs["age"].idxmin()))
    assert set(screen.index[:2]) == {"a", "b"}
    assert 0.25 < screen.attrs["baseline"]["A"] < 0.75
    assert screen.loc["a", "shift_A"] < -0.1


def test_a_single_fate_can_be_blocked(course):
    sim = course()
    adata = sim.cells(sim.trunk())
    hl.tl.chn_fit(adata, "time")
    hl.tl.fates(adata)
    late, noise = (
        hl.tl.perturb(adata, adata.var.filter(regex=each, axis=0).index, together=True)
        for each in ("late|mature", "noise")
    )
    assert late["blocked"].item() > 0.5 > 0.05 > noise["blocked"].item()
    assert late["delay"].item() > 0.5


def test_a_gene_outside_the_model_does_not_abort_a_list(switch):
    adata = switch(600)
    analysed(adata, mask_var=adata.var_names != "idle0")
    with pytest.warns(UserWarning, match="'idle0' is not in the model"):
        screen = hl.tl.perturb(adata, ["idle0", "a"])
    assert screen["effect"].isna().to_dict() == {"a": False, "idle0": True}


def test_deciders_come_first_and_diverge_before_their_markers(fitted):
    hl.tl.drivers(fitted)
    for fate in "AB":
        table = hl.get.drivers(fitted, fate)
        assert table.index[0] == fate.lower()
        assert table["kind"].value_counts().to_dict() == {"marker": 12, "decider": 1}
        assert table["onset"].iloc[0] < table["onset"].iloc[1:].min()
        assert table["stability"].iloc[0] > 0.8


def test_symbols_name_genes_wherever_they_are_given_or_shown(switch):
    adata = switch(600)
    adata.var["symbol"], adata.var_names = adata.var_names, [f"ENSG{i:011d}" for i in range(adata.n_vars)]
    named = {"gene_symbols": "symbol"}
    hl.tl.drivers(analysed(adata, regulators=MASTERS, **named))
    assert sorted(hl.tl.perturb(adata, **named).index) == MASTERS
    assert set(hl.get.regulation(adata, "a_marker12", **named)["source"]) <= set(MASTERS)
    assert hl.get.drivers(adata, "A", **named).index[0] == "a"
    assert hl.get.terminal_states(adata, **named)["markers"].explode().isin(adata.var["symbol"]).all()
