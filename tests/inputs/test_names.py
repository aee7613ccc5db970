"""Cells and fates are found by the names that users know."""

import pandas as pd
import pytest

import hopland as hl


@pytest.fixture(scope="module")
def slashed():
    adata = hl.datasets.simulated(300, 40)
    adata.obs["lineage"] = adata.obs["lineage"].cat.rename_categories({"A": "Mo/DC"})
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, name_by="lineage")
    hl.tl.drivers(adata, n_resamples=2)
    return adata


def path(adata, fate):
    pytest.importorskip("skfmm")
    return hl.tl.transition_path(adata, fate, "B")


@pytest.mark.parametrize(
    "table",
    [
        hl.get.drivers,
        lambda adata, fate: hl.tl.compare_lineages(adata, fate, "B"),
        lambda adata, fate: hl.tl.simulate(adata, {"hopland_fate": fate}, n_steps=1).obs,
        path,
    ],
    ids=["drivers", "compare_lineages", "cells", "transition_path"],
)
def test_a_fate_can_be_named_with_the_slash_of_its_label(slashed, table):
    pd.testing.assert_frame_equal(table(slashed, "Mo/DC"), table(slashed, "Mo∕DC"))


def test_plots_take_a_fate_with_the_slash_of_its_label(slashed):
    adata = hl.tl.gene_trends(slashed, lineage_key="hopland_fates", copy=True)
    for figure in hl.pl.fates(adata, "Mo/DC", return_fig=True), hl.pl.trends(adata, lineages="Mo/DC", return_fig=True):
        assert "Mo∕DC" in figure.axes[0].get_title()


def test_a_mask_of_cells_is_read_by_name_after_sorting_or_subsetting(fitted):
    first_day = fitted.obs["time"] == 0
    for cells in fitted[::-1], fitted[:100]:
        starts = hl.tl.simulate(cells, first_day, n_steps=1).obs["start"]
        assert set(starts) == set(cells.obs_names[cells.obs["time"] == 0])


def test_an_empty_selection_is_not_the_first_cell(fitted, refused):
    refused(lambda adata: hl.tl.simulate(adata, {}), fitted, "names no cells")
    refused(lambda adata: hl.tl.fates(adata, terminal_states={"A": {}}), fitted, "names no cells")


def test_delorean_says_that_it_needs_times(adata, refused):
    refused(lambda adata: hl.tl.delorean(adata, None), adata, "needs a `time_key`")


def test_a_wrong_level_gets_all_kinds_of_level_named(fitted, refused):
    refused(lambda adata: hl.tl.simulate(adata, "cell0", perturb={"A_1": "ko"}), fitted, "'overexpress' or a number")


def test_a_key_that_is_taken_is_refused_before_expression_is_read(fitted, refused, monkeypatch):
    fitted.obs["dpt_pseudotime"], fitted.var["de_fdr"] = 0.0, 1.0
    monkeypatch.setattr(hl._io, "expression", None)
    refused(lambda adata: hl.tl.delorean(adata, "time", key_added="dpt"), fitted, "dpt_pseudotime")
    refused(lambda adata: hl.tl.gene_trends(adata, key_added="de"), fitted, "de_fdr")
