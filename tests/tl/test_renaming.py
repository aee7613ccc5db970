"""Renaming or merging fates reaches every result, and loses none that is still true."""

import numpy as np
import pandas as pd
import pytest

import hopland as hl

KEY = "hopland_terminal"


@pytest.fixture(scope="module")
def _analysed():
    adata = hl.datasets.simulated(900, 60)
    adata.obs["culture"] = np.arange(adata.n_obs) % 4
    adata.obs["arm"] = adata.obs["culture"] // 2
    adata.obs["type"] = adata.obs["lineage"].cat.rename_categories({"A": "alpha", "B": "beta", "C": "gamma/1"})
    hl.tl.chn_fit(adata, "time")
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="lineage")
    hl.tl.drivers(adata, n_resamples=2)
    hl.tl.perturb(adata, ["A_1", "B_1"], n_resamples=2)
    hl.tl.gene_trends(adata, lineage_key="hopland_fates")
    hl.tl.compare(adata, "arm", sample_key="culture", control=0)
    hl.tl.delorean(adata, "time", lineage_key="hopland_fates")
    hl.tl.gene_trends(adata, "delorean_pseudotime", key_added="later")
    return adata


@pytest.fixture
def adata(_analysed):
    return _analysed.copy()


def edited(adata, names):
    adata.obs[KEY] = adata.obs[KEY].astype(object).replace(names)
    hl.tl.fates(adata)


def draw_everything(adata):
    for plot in (hl.pl.fates, hl.pl.drivers, hl.pl.perturb, hl.pl.trends, hl.pl.profiles, hl.pl.terminal_states):
        plot(adata, return_fig=True).draw_without_rendering()
    hl.pl.compare(adata, genes="B_1", return_fig=True).draw_without_rendering()


RENAMINGS = {
    "fates": lambda adata: hl.tl.fates(adata, name_by="type"),
    "terminal_states": lambda adata: hl.tl.terminal_states(adata, name_by="type"),
    "by hand": lambda adata: edited(adata, {"A": "alpha", "B": "beta", "C": "gamma/1"}),
}


@pytest.mark.parametrize("how", RENAMINGS)
def test_new_names_reach_everything(adata, _analysed, how, tmp_path):
    RENAMINGS[how](adata)
    names = {"alpha", "beta", "gamma∕1"}
    assert {key for key in _analysed.uns if not key.endswith("_colors")} <= set(adata.uns)
    assert set(adata.obsm["hopland_fates"]) == set(adata.obs["hopland_fate"].dropna()) == names
    assert {name.replace("/", "∕") for name in hl.get.terminal_states(adata).index} == names
    assert set(adata.uns["delorean"]["lineages"]) == set(hl.get.comparison(adata, "fates")["feature"]) == names
    assert list(hl.get.drivers(adata, "alpha").index) == list(hl.get.drivers(_analysed, "A").index)
    np.testing.assert_array_equal(adata.var["trend_fdr_beta"], _analysed.var["trend_fdr_B"])
    assert "trend_fdr_B" not in adata.var
    assert "shift_alpha" in adata.uns["hopland_perturbations"]["columns"]
    pd.testing.assert_series_equal(adata.var["later_fdr"], _analysed.var["later_fdr"])
    draw_everything(adata)
    adata.write_h5ad(tmp_path / "renamed.h5ad")


def test_swapped_names_stay_with_their_cells(adata, _analysed):
    edited(adata, {"A": "B", "B": "A"})
    np.testing.assert_array_equal(adata.var["trend_fdr_A"], _analysed.var["trend_fdr_B"])


def test_merging_keeps_what_is_still_true(adata, _analysed):
    edited(adata, {"C": "B"})
    assert set(hl.get.drivers(adata)["branch"]) <= {"A | B", "B | A"}
    assert list(hl.get.drivers(adata, "A").index) == list(hl.get.drivers(_analysed, "A").index)
    np.testing.assert_array_equal(adata.var["trend_fdr_A"], _analysed.var["trend_fdr_A"])
    np.testing.assert_array_equal(adata.var["trend_fdr_B (C)"], _analysed.var["trend_fdr_C"])
    assert "trend_fdr_B" not in adata.var
    now, before = (each.uns["hopland_perturbations"] for each in (adata, _analysed))
    now, before = (pd.DataFrame(each["table"], columns=each["columns"]) for each in (now, before))
    np.testing.assert_allclose(now["shift_B"], before["shift_B"] + before["shift_C"])
    assert now["error_B"].isna().all()
    draw_everything(adata)


def test_the_parts_of_a_merged_fate_follow_its_next_name(adata):
    edited(adata, {"B": "BC", "C": "BC"})
    edited(adata, {"BC": "inner"})
    assert set(adata.uns["trend"]["lineages"]) == {"A", "inner (B)", "inner (C)"}


def test_merging_across_a_branch_drops_its_drivers(adata):
    edited(adata, {"A": "B"})
    assert "hopland_drivers" not in adata.uns
    assert "trend" in adata.uns


def test_other_fates_clear_what_was_built_on_the_old_ones(adata):
    adata.obs[KEY] = adata.obs[KEY].cat.remove_categories("A")
    with pytest.warns(UserWarning, match="not among the terminal states"):
        hl.tl.fates(adata)
    assert {"hopland_drivers", "trend", "delorean", "later"}.isdisjoint(adata.uns)


@pytest.mark.parametrize("lineage_key", ["hopland_fates", "hopland_fate"])
def test_cells_of_a_dropped_lineage_stay_out_of_the_others_trends(lineage_key):
    adata = hl.datasets.simulated(1500, 100, rng=3)
    hl.tl.terminal_states(adata, "time", name_by="lineage")
    adata.obs[KEY] = adata.obs[KEY].cat.remove_categories("A")
    hl.tl.pseudotime(adata)
    with pytest.warns(UserWarning, match="not among the terminal states"):
        hl.tl.fates(adata)
    hl.tl.gene_trends(adata, lineage_key=lineage_key)
    called = (adata.var["trend_fdr_B"] < 0.05).groupby(adata.var["program"], observed=True).sum()
    assert called["A"] <= 2
    assert called["B"] == 10
