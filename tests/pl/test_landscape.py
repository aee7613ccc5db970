import io

import anndata as ad
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from matplotlib.collections import PathCollection

import hopland as hl
from hopland.pl._common import Lookup
from hopland.pl._relief import Relief
from hopland.pl._scene import Scene


@pytest.fixture(scope="module")
def _analysed():
    adata = hl.datasets.simulated(400, 60)
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    adata.obs["day"] = pd.Categorical([f"day {time:.0f}" for time in adata.obs["time"]])
    adata.uns["paga"] = {"groups": "day", "connectivities": sp.csr_matrix(np.eye(6, k=1) + np.eye(6, k=-1))}
    return adata


@pytest.fixture
def adata(_analysed):
    return _analysed.copy()


def of_kind(ax, kind):
    return [artist for artist in ax.collections if isinstance(artist, kind)]


def test_each_cell_is_drawn_at_its_place_with_its_value(adata):
    axes = hl.pl.landscape(adata, color=["hopland_pseudotime", "A_1"], show=False)
    for ax, values in zip(axes, [adata.obs["hopland_pseudotime"], adata[:, "A_1"].X.toarray()[:, 0]], strict=True):
        (dots,) = of_kind(ax, PathCollection)
        drawn = np.column_stack([dots.get_offsets(), dots.get_array()])
        expected = np.column_stack([adata.obsm["X_landscape"], values])
        np.testing.assert_allclose(np.unique(drawn, axis=0), np.unique(expected, axis=0))
    assert [ax.get_title() for ax in axes] == ["hopland_pseudotime", "A_1"]


def test_ground_is_opaque_under_the_cells_and_clear_in_the_corners(adata):
    opacity = hl.pl.landscape(adata, show=False).images[0].get_array()[..., 3]
    surface = Scene.of(adata, [], Lookup(), key="landscape").surface.resampled(len(opacity))
    assert opacity[surface.nodes(adata.obsm["X_landscape"])].min() > 0.9
    assert opacity[[0, 0, -1, -1], [0, -1, 0, -1]].max() == 0


def test_tree_has_every_edge(adata):
    (tree,) = [line for line in hl.pl.landscape(adata, tree=True, show=False).lines if line.get_label() == "_tree"]
    assert np.isfinite(tree.get_xdata()).sum() == 2 * (adata.n_obs - 1)


def test_a_large_tree_is_pruned_to_its_boughs(adata, monkeypatch):
    monkeypatch.setattr("hopland.pl._scene._MAX_EDGES", 200)
    edges = Scene.of(adata, [], Lookup(), key="landscape", tree=True).tree
    assert 50 < len(edges) <= 200
    assert len(np.unique(edges.reshape(-1, 2), axis=0)) == len(edges) + 1


def test_flow_runs_downhill(adata):
    scene = Scene.of(adata, [], Lookup(), key="landscape", flow=True)
    drops = np.array([-np.diff(scene.surface.height(line[[0, -1]]))[0] for line in scene.flow])
    assert drops.sum() > 0.8 * np.abs(drops).sum()


@pytest.mark.parametrize("projection", ["2d", "3d"])
def test_every_overlay_on_a_saved_view(adata, projection, tmp_path):
    adata.write_h5ad(tmp_path / "saved.h5ad")
    view = ad.read_h5ad(tmp_path / "saved.h5ad")[::2]
    path = pd.DataFrame(np.linspace(*view.obsm["X_landscape"][:2]), columns=["x", "y"])
    settings = dict(plt.rcParams)
    overlays = dict.fromkeys(["tree", "flow", "attractors", "paga"], True)
    ax = hl.pl.landscape(view, color="lineage", projection=projection, path=path, show=False, **overlays)
    ax.figure.savefig(io.BytesIO(), format="pdf", dpi=50)
    labels = {text.get_text().strip() for text in ax.texts}
    assert labels == {*adata.obs["day"], *adata.obsm["hopland_fates"].columns}
    assert view.is_view
    assert dict(plt.rcParams) == settings


def test_names_are_drawn_as_plain_text(adata):
    names = [r"$\oops{$", "_hidden", "α/<b>"]
    adata.obs[r"$\key$"] = pd.Categorical.from_codes(np.arange(adata.n_obs) % 3, names)
    page = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        hl.pl.landscape(adata, color=r"$\key$", return_fig=True).savefig(page, format="svg")
    for name in [r"$\key$", *names[:2], "α/&lt;b&gt;"]:
        assert f">{name}<" in page.getvalue()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:scanpy")
def test_scanpy_draws_the_map(adata):
    ax = sc.pl.embedding(adata, "landscape", color="landscape_height", show=False)
    assert len(ax.collections[0].get_offsets()) == adata.n_obs


def test_a_missing_step_is_named_before_a_figure_opens(adata):
    with pytest.raises(ValueError, match="other groups"):
        hl.pl.landscape(adata[adata.obs["time"] > 0], paga=True)
    hl.tl.chn_fit(adata)
    with pytest.raises(ValueError, match=r"hl\.tl\.landscape"):
        hl.pl.landscape(adata)
    hl.tl.landscape(adata)
    del adata.uns["paga"]
    for option, call in {
        "tree": "pseudotime",
        "attractors": "fates",
        "paga": "paga",
        "path": "transition_path",
    }.items():
        with pytest.raises(ValueError, match=rf"tl\.{call}"):
            hl.pl.landscape(adata, **{option: True})
    assert not plt.get_fignums()


@pytest.mark.parametrize("projection", ["2d", "3d"])
def test_a_query_is_drawn_on_the_surface_of_its_reference(adata, projection):
    query = hl.tl.project(hl.datasets.simulated(100, 60, speed=0.5, rng=1), adata, copy=True)
    ax = hl.pl.landscape(query, reference=adata, projection=projection, attractors=True, flow=True, show=False)
    (dots,) = of_kind(ax, PathCollection)
    np.testing.assert_allclose(np.sort(dots.get_offsets(), axis=0), np.sort(query.obsm["X_landscape"], axis=0))
    assert {text.get_text() for text in ax.texts} == set(adata.obsm["hopland_fates"].columns)
    if projection == "2d":
        np.testing.assert_array_equal(
            ax.images[0].get_array(), hl.pl.landscape(adata, show=False).images[0].get_array()
        )


def test_cells_from_another_map_are_refused(adata):
    query = hl.tl.project(hl.datasets.simulated(100, 60, rng=1), adata, copy=True)
    with pytest.raises(ValueError, match="`reference=`"):
        hl.pl.landscape(query, flow=True)
    for other in hl.datasets.simulated(100, 60), hl.tl.landscape(adata[:200], copy=True):
        with pytest.raises(ValueError, match=r"hl\.tl\.project"):
            hl.pl.landscape(other, reference=adata)


def test_overlays_follow_other_keys(adata):
    hl.tl.landscape(adata, key_added="map")
    hl.tl.pseudotime(adata, key_added="order")
    hl.tl.fates(adata, terminal_states={"a": {"lineage": "A"}, "bc": {"lineage": ["B", "C"]}}, key_added="two")
    del adata.uns["landscape"], adata.obsp["hopland_tree"]
    ax = hl.pl.landscape(adata, key="map", tree="order", attractors="two", show=False)
    assert {text.get_text() for text in ax.texts} == {"a", "bc"}
    assert all(ax.images for ax in hl.pl.fates(adata, key="two", basis="X_map", show=False))
    assert len(hl.pl.fit(adata, "fates", fates_key="two", show=False).collections) == 2


def test_attractors_lie_among_the_last_cells_of_their_fates(adata):
    for name, place in Scene.of(adata, [], Lookup(), key="landscape", attractors=True).attractors.items():
        cell = adata.obs.iloc[np.linalg.norm(adata.obsm["X_landscape"] - place, axis=1).argmin()]
        assert (cell["hopland_fate"], cell["true_time"] > 4) == (name, True)


@pytest.mark.parametrize("projection", ["2d", "3d"])
def test_panels_line_up_whatever_their_legends(adata, projection):
    axes = hl.pl.landscape(adata, color=["day", "time", "A_1", None], projection=projection, ncols=2, show=False)
    axes[0].figure.canvas.draw()
    (left, bottom, width, _) = np.array([ax.get_position().bounds for ax in axes]).T
    np.testing.assert_allclose([*left[:2], *bottom[::2]], [*left[2:], *bottom[1::2]], atol=0.005)
    assert np.ptp(width) < 0.005


def test_a_saved_query_carries_the_surface_of_its_reference(adata, tmp_path):
    hl.tl.project(hl.datasets.simulated(100, 60, rng=1), adata, copy=True).write_h5ad(tmp_path / "query.h5ad")
    query, expected = ad.read_h5ad(tmp_path / "query.h5ad"), hl.pl.landscape(adata, show=False).images[0].get_array()
    for ax in hl.pl.landscape(query, show=False), *hl.pl.fates(query, show=False):
        np.testing.assert_array_equal(ax.images[0].get_array(), expected)
    with pytest.raises(ValueError, match=r"hl\.tl\.project"):
        hl.pl.landscape(query, reference=hl.tl.landscape(adata[:200], copy=True))


def test_the_title_and_the_energy_scale_hug_the_block(adata):
    ax = hl.pl.landscape(adata, color="time", projection="3d", show=False)
    ax.figure.canvas.draw()
    (relief,), (scale,) = [each for each in ax.artists if isinstance(each, Relief)], ax.child_axes
    (_, bottom), (_, top) = ax.transAxes.transform(relief.extent())
    assert 0 < ax.title.get_window_extent().y0 - top < 20
    assert 0 < bottom - scale.get_window_extent().y1 < 30


@pytest.mark.parametrize("projection", ["2d", "3d"])
def test_the_legend_stays_inside_the_figure(adata, projection):
    adata.obs["type"] = adata.obs["day"].cat.rename_categories(lambda name: f"Endocrine, {name}")
    ax = hl.pl.landscape(adata, color="type", projection=projection, show=False)
    ax.figure.canvas.draw()
    assert ax.get_legend().get_window_extent().x1 <= ax.figure.bbox.x1


@pytest.mark.parametrize("projection", ["2d", "3d"])
@pytest.mark.parametrize("most_rimmed", [20_000, 100])
def test_cells_of_the_colour_of_the_ground_can_be_seen(adata, projection, most_rimmed, monkeypatch):
    monkeypatch.setattr("hopland.pl._common._MAX_RIMMED_POINTS", most_rimmed)
    adata.obs["type"], adata.uns["type_colors"] = "pale", ["#c9d6d8"]

    def picture(size):
        figure = hl.pl.landscape(adata, color="type", projection=projection, size=size, return_fig=True)
        figure.set_dpi(200)
        figure.canvas.draw()
        return np.asarray(figure.canvas.buffer_rgba())[..., :3].mean(axis=2) / 255

    assert np.sum(picture(4) < 0.5) - np.sum(picture(1e-6) < 0.5) > adata.n_obs
