"""The plots of pseudotimes, profiles and trends."""

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_hex

import hopland as hl

ODD = r"$\frac/<α$"


@pytest.fixture(scope="module")
def adata(tmp_path_factory):
    adata = hl.datasets.simulated(300, 60)
    adata.var_names = [ODD, *adata.var_names[1:]]
    adata.obs["time"] = pd.Categorical.from_codes(adata.obs["time"].astype(int), [ODD, *"bcdef"], ordered=True)
    adata.obs.loc[adata.obs_names[:10], "time"] = np.nan
    adata.uns["lineage_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    hl.tl.delorean(adata, "time", lineage_key="lineage")
    hl.tl.gene_trends(adata, "delorean_pseudotime", lineage_key="lineage")
    path = tmp_path_factory.mktemp("plots") / "cells.h5ad"
    adata.write_h5ad(path)
    return ad.read_h5ad(path)


def drawn(ax, kind):
    return next(artist for artist in ax.collections if isinstance(artist, kind))


def test_pseudotime_shows_every_cell_with_its_interval(adata):
    ax = hl.pl.pseudotime(adata, color="lineage", show=False)
    x, y = drawn(ax, PathCollection).get_offsets().T
    np.testing.assert_allclose(np.sort(y), np.sort(adata.obs["delorean_pseudotime"]))
    assert (x > 5.5).sum() == 10
    lower = [segment[0, 1] for segment in drawn(ax, LineCollection).get_segments()]
    np.testing.assert_allclose(np.sort(lower), np.sort(adata.obs["delorean_lower"]))
    assert [label.get_text() for label in ax.get_xticklabels()][1:] == [*"bcdef", "none"]


def test_pseudotime_from_the_landscape():
    adata = hl.datasets.simulated(200, 30)
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    y = drawn(hl.pl.pseudotime(adata, show=False), PathCollection).get_offsets()[:, 1]
    np.testing.assert_allclose(np.sort(y), np.sort(adata.obs["hopland_pseudotime"]))


def test_cells_are_spread_in_order_only_where_they_have_intervals(adata):
    adata = adata.copy()
    adata.obs["bare"] = adata.obs["delorean_pseudotime"]
    for key, is_ordered in ("delorean_pseudotime", True), ("bare", False):
        x, y = drawn(hl.pl.pseudotime(adata, key, show=False), PathCollection).get_offsets().T
        assert (np.corrcoef(x[x.round() == 2], y[x.round() == 2])[0, 1] > 0.5) == is_ordered


def test_the_numbers_under_a_heat_map_stay_apart(adata):
    ax = hl.pl.trends(adata, lineages="B", show=False)
    ax.set_xlim(100, 101.45)
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent().padded(3) for label in ax.get_xticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize(("key", "slot"), [(None, "delorean_profile_by_lineage"), ("trend", "trend_by_lineage")])
def test_profiles_draw_the_stored_curves_in_the_lineages_colours(adata, key, slot):
    ax = hl.pl.profiles(adata, "B_1", key=key, ax=plt.subplots()[1], show=False)
    assert [to_hex(line.get_color()) for line in ax.lines] == list(adata.uns["lineage_colors"])
    assert np.isin(ax.lines[1].get_ydata(), adata.varm[slot][adata.var_names.get_loc("B_1"), 1]).all()


def test_profiles_have_a_panel_for_each_gene_and_colour(adata):
    assert len(hl.pl.profiles(adata, show=False)) == 4
    assert len(hl.pl.profiles(adata, ["A_1", "B_1"], color=["time", "late_1"], show=False)) == 4


def test_trends_are_significant_genes_in_order_of_peak(adata):
    ax = hl.pl.trends(adata, lineages="B", n_genes=20, show=False)
    genes = [label.get_text().replace(r"\$", "$") for label in ax.get_yticklabels()]
    assert len(genes) == 20
    assert adata.var.loc[genes, "trend_peak_B"].is_monotonic_increasing
    assert (adata.var.loc[genes, "trend_fdr_B"] < 0.05).all()
    np.testing.assert_allclose(ax.images[0].get_array().max(axis=1), 1)


@pytest.mark.parametrize(("plot", "args"), [("pseudotime", ()), ("profiles", (ODD,)), ("trends", (ODD,))])
def test_views_stay_views_and_names_stay_text(adata, plot, args):
    view = adata[::2]
    getattr(hl.pl, plot)(view, *args, return_fig=True).canvas.draw()
    assert view.is_view


@pytest.mark.parametrize(
    ("plot", "call"), [("pseudotime", "pseudotime"), ("profiles", "delorean"), ("trends", "gene_trends")]
)
def test_missing_step_is_named(plot, call):
    with pytest.raises(ValueError, match=f"hl.tl.{call}"):
        getattr(hl.pl, plot)(hl.datasets.simulated(20))


def test_bad_names_open_no_figure(adata):
    with pytest.raises(KeyError, match="Did you mean"):
        hl.pl.profiles(adata, "B1")
    with pytest.raises(KeyError, match="lineages"):
        hl.pl.trends(adata, lineages="D")
    with pytest.raises(ValueError, match="No gene has a trend"):
        hl.pl.trends(adata, max_fdr=-1)
    assert not plt.get_fignums()


def test_profiles_share_one_legend(adata):
    assert [ax.get_legend() is not None for ax in hl.pl.profiles(adata, show=False)] == [False, False, False, True]


def test_modules_have_a_panel_each_and_a_curve_for_each_lineage(adata):
    axes = hl.pl.trends(adata, modules=True, return_fig=True).axes
    axes[0].figure.canvas.draw()
    sizes = adata.var["trend_module"].value_counts(sort=False)
    assert [ax.get_title().splitlines()[0] for ax in axes] == [f"module {name} (n = {n})" for name, n in sizes.items()]
    assert axes[0].lines[0].get_ydata()[0] > 0.8 > 0.2 > axes[-1].lines[0].get_ydata()[0]
    ax = hl.pl.trends(adata, "A_1", modules=True, show=False)
    assert ax.get_title().startswith(f"module {adata.var['trend_module']['A_1']} ")
    assert ax.lines[0].get_ydata()[-1] > min(line.get_ydata()[-1] for line in ax.lines[1:3]) + 0.2
