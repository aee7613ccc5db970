import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc
from matplotlib.colors import to_hex

import hopland as hl
from hopland.pl import _common
from hopland.pl._common import Lookup


@pytest.fixture
def adata():
    adata = hl.datasets.simulated(200, 20)
    adata.obsm["X_map"] = np.random.default_rng(0).normal(size=(200, 2))
    return adata


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:scanpy")
@pytest.mark.parametrize("n_groups", [3, 15, 25, 40])
def test_default_palette_is_the_one_scanpy_chooses(adata, n_groups):
    adata.obs["group"] = [f"g{i % n_groups}" for i in range(adata.n_obs)]
    ours = _common.palette(adata, "group")
    sc.pl.embedding(adata, "map", color="group", show=False)
    theirs = map(to_hex, adata.uns["group_colors"])
    assert ours == dict(zip(adata.obs["group"].cat.categories, theirs, strict=True))


def test_points_take_the_stored_palette_and_missing_values_are_grey(adata):
    adata.uns["lineage_colors"] = ["red", "#00ff00", "blue"]
    rows, (ax,) = _common.shown_cells(adata.n_obs), _common.panels(1)
    dots = _common.scatter(ax, adata.obsm["X_map"][rows], _common.coloring(adata, "lineage", rows, Lookup()))
    expected = np.array(["#ff0000", "#00ff00", "#0000ff", "#d3d3d3"])[adata.obs["lineage"].cat.codes.iloc[rows]]
    assert [to_hex(color) for color in dots.get_facecolors()] == expected.tolist()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["A", "B", "C", "NA"]


def test_genes_come_from_the_layer_and_misspellings_get_a_hint(adata):
    adata.layers["doubled"], rows = 2 * adata.X, np.array([9, 3, 4])
    values = _common.coloring(adata, "A_1", rows, Lookup("doubled")).values
    np.testing.assert_allclose(values, 2 * adata[rows, "A_1"].X.toarray().ravel())
    with pytest.raises(KeyError, match="Did you mean 'lineage'"):
        _common.coloring(adata, "linage", rows, Lookup())


def test_large_data_are_thinned_without_repeats():
    assert len(set(_common.shown_cells(1_000_000))) == _common.MAX_POINTS


def test_panels_follow_the_figure_size_and_refuse_axes_that_do_not_fit():
    with plt.rc_context({"figure.figsize": (3, 2)}):
        axes = _common.panels(5, ncols=3)
    assert axes[0].figure.get_size_inches().tolist() == [9, 4]
    for n, options, message in [(2, {}, "one panel"), (1, {"projection": "3d"}, "disagree"), (0, {}, "nothing")]:
        with pytest.raises(ValueError, match=message):
            _common.panels(n, ax=axes[0], **options)


def test_what_a_plot_returns(monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(True))
    axes = _common.panels(2)
    assert _common.finish(axes, show=False) == axes
    assert _common.finish(axes[:1], show=False) is axes[0]
    assert _common.finish(axes, show=None, return_fig=True) is axes[0].figure
    assert not shown
    assert _common.finish(axes, show=None) is None
    assert shown


def test_genes_are_found_by_symbol_and_in_raw(adata):
    adata.var["symbol"], rows = adata.var_names.str.lower(), np.arange(5)
    expected = adata[rows, ["A_1", "B_1"]].X.toarray().T
    adata.raw = adata
    adata = adata[:, adata.var_names != "B_1"].copy()
    adata.X = 2 * adata.X

    def values(gene, **options):
        return _common.coloring(adata, gene, rows, Lookup.of_fit(adata, **options)).values

    np.testing.assert_allclose([values("a_1", gene_symbols="symbol"), values("b_1", gene_symbols="symbol")], expected)
    np.testing.assert_allclose(values("A_1", use_raw=False), 2 * expected[0])
    with pytest.raises(KeyError, match="'B_1' is not in"):
        values("B_1", use_raw=False)
    with pytest.raises(ValueError, match="no `layer`"):
        values("A_1", use_raw=True, layer="counts")
