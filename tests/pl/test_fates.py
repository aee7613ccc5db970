import matplotlib.pyplot as plt
import numpy as np
import pytest

import hopland as hl


@pytest.fixture(scope="module")
def adata():
    adata = hl.datasets.simulated()
    adata.obs["lineage"] = adata.obs["lineage"].cat.rename_categories({"A": r"$^{A$"})
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata, terminal_states="lineage")
    adata.obsm["X_truth"] = np.column_stack([np.arange(adata.n_obs), adata.obs["true_time"]])
    return adata


def test_each_fate_gets_a_panel_on_the_ground_with_one_scale(adata):
    axes = hl.pl.fates(adata, show=False)
    assert [ax.get_title() for ax in axes] == [r"\$^{A\$", "B", "C"]
    assert all(ax.images and ax.collections[-1].get_clim() == (0, 1) for ax in axes)
    assert len(axes[0].figure.axes) == 4
    axes[0].figure.canvas.draw()


def test_cells_carry_their_own_probabilities_on_another_basis(adata):
    dots = hl.pl.fates(adata, "B", basis="truth", show=False).collections[-1]
    rows = dots.get_offsets()[:, 0].astype(int)
    np.testing.assert_array_equal(dots.get_array(), adata.obsm["hopland_fates"]["B"].iloc[rows])


def test_committed_cells_lie_on_their_own_branch(adata):
    view = adata[:800]
    ax = hl.pl.fates(view, kind="tree", color="true_time", show=False)
    ax.figure.canvas.draw()
    dots = ax.collections[-1]
    cells = view.obs.set_index("true_time").loc[dots.get_array()]
    time, level = dots.get_offsets().T
    np.testing.assert_allclose(time, cells["hopland_pseudotime"])
    branch = {label.get_text().replace(r"\$", "$"): label.xy[1] for label in ax.texts}
    late = cells["lineage"].notna().to_numpy() & (time > 4.8)
    assert np.mean(level[late].round() == cells["lineage"][late].map(branch).to_numpy()) > 0.9
    assert level[time < 0.5].std() < 0.1
    assert view.is_view


def test_a_single_fate_is_drawn_by_every_plot():
    adata = hl.datasets.simulated(500, 60)
    adata = adata[adata.obs["true_time"] < 2].copy()
    hl.tl.chn_fit(adata, "time", terminal_states={"all": {"time": 2}})
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    hl.tl.perturb(adata, ["early_1"])
    hl.pl.terminal_states(adata, return_fig=True).canvas.draw()
    hl.pl.landscape(adata, projection="3d", attractors=True, return_fig=True).canvas.draw()
    assert hl.pl.fates(adata, show=False).get_title() == "all"
    assert [text.get_text() for text in hl.pl.fates(adata, kind="tree", show=False).texts] == ["all"]
    assert [text.get_text() for text in hl.pl.perturb(adata, show=False).get_legend().texts] == ["all", "blocked"]
    hl.pl.perturb(adata, "early_1", return_fig=True).canvas.draw()
    hl.pl.fit(adata, return_fig=True).canvas.draw()


def test_mistakes_are_refused_before_a_figure_is_opened(adata):
    for options, message in [
        ({"fates": "b"}, "Did you mean 'B'"),
        ({"basis": "umap"}, "'X_umap' is not in adata.obsm"),
        ({"color": "time"}, 'kind="tree"'),
        ({"kind": "tree", "color": "tim"}, "Did you mean 'time'"),
    ]:
        with pytest.raises(ValueError, match=message):
            hl.pl.fates(adata, **options)
    with pytest.raises(ValueError, match=r"hl.tl.fates\(adata\)"):
        hl.pl.fates(hl.datasets.simulated(20, 10))
    assert not plt.get_fignums()
