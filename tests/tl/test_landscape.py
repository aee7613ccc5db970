from itertools import pairwise

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import scipy.sparse as sp
from scipy.spatial import KDTree
from scipy.stats import spearmanr

import hopland as hl
from hopland import _io
from hopland._io._landscape import read_landscape


def place(query, reference):
    return hl.tl.project(query, reference, copy=True).obsm["X_landscape"]


@pytest.fixture(scope="module")
def _mapped():
    adata = hl.datasets.simulated(600, 60)
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    return adata


@pytest.fixture
def adata(_mapped):
    return _mapped.copy()


def positions(adata, **options):
    return hl.tl.landscape(adata, copy=True, **options).obsm["X_landscape"]


def lineage_purity(adata, points):
    known = adata.obs["lineage"].notna().to_numpy()
    lineage = adata.obs["lineage"].to_numpy()[known]
    return np.mean(lineage[KDTree(points[known]).query(points[known], 2)[1][:, 1]] == lineage)


def test_time_runs_down_the_map_and_lineages_stay_apart(adata):
    points = adata.obsm["X_landscape"]
    assert np.corrcoef(points[:, 1], adata.obs["true_time"])[0, 1] < -0.95
    assert lineage_purity(adata, points) > 0.85


def test_surface_is_the_energy_of_the_decoded_expression_among_cells_and_higher_away_from_them(adata):
    (model, points), network = read_landscape(adata), _io.read_fit(adata).network
    surface, height = model.surface, adata.obs["landscape_height"]
    rise = surface.energy - network.energy(model.decoder(surface.points)).reshape(surface.energy.shape)
    assert 0 <= rise.min() < rise[surface.occupied].mean() < 0.1 * rise[0, 0]
    assert np.abs(height - network.energy(model.decoder(points))).mean() < 0.01 * np.ptp(height)
    assert np.corrcoef(height, adata.obs["chn_energy"])[0, 1] > 0.8


def test_lineages_end_in_valleys_with_ridges_between_them(adata):
    (model, points), late = read_landscape(adata), adata.obs["true_time"] > 4.5
    ends = sorted(tuple(np.median(points[late & (adata.obs["lineage"] == name)], axis=0)) for name in "ABC")
    for pair in pairwise(ends):
        height = model.surface.height(np.linspace(*pair))
        assert height.max() > height[[0, -1]].max() + 0.03 * np.ptp(adata.obs["landscape_height"])


def test_the_map_follows_the_embedding_that_the_fit_was_given(adata):
    side = np.arange(adata.n_obs) % 2
    adata.obsm["X_given"] = np.column_stack([adata.obs["true_time"], side * adata.obs["true_time"]])
    hl.tl.chn_fit(adata, "time", use_rep="X_given")
    late = adata.obs["true_time"] > 3
    assert abs(np.corrcoef(positions(adata)[late, 0], side[late])[0, 1]) > 0.9


def test_row_order_does_not_matter_even_when_cells_are_sampled(adata):
    large = hl.datasets.simulated(2600, 60)
    hl.tl.chn_fit(large, "time")
    order = np.random.default_rng(0).permutation(large.n_obs)
    np.testing.assert_allclose(positions(large[order]), positions(large)[order], atol=1e-6)


def test_gene_order_storage_and_units_do_not_matter(adata):
    expected = adata.obsm["X_landscape"]
    np.testing.assert_allclose(positions(adata[:, ::-1]), expected, atol=1e-6)
    adata.X = 10 * adata.X.toarray().astype(float)
    hl.tl.chn_fit(adata, "time")
    np.testing.assert_allclose(positions(adata), expected, atol=0.05)


@pytest.mark.parametrize("options", [{}, {"basis": "pca"}, {"method": "paper"}], ids=str)
def test_saved_reference_gives_its_own_cells_their_own_positions(adata, options, tmp_path):
    if "method" in options:
        pytest.importorskip("GPy")
        adata = adata[:150].copy()
    sc.pp.pca(adata, n_comps=3)
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    hl.tl.landscape(adata, **options)
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    adata.write_h5ad(tmp_path / "saved.h5ad")
    query = ad.AnnData(adata.X[::3, ::-1], var=adata.var.iloc[::-1, :0])
    placed = place(query, ad.read_h5ad(tmp_path / "saved.h5ad"))
    np.testing.assert_allclose(placed, adata.obsm["X_landscape"][::3], atol=1e-6)
    assert not query.obsm


def test_new_cells_land_among_their_like(adata):
    query = hl.datasets.simulated(300, 60, rng=1)
    nearest = KDTree(adata.obsm["X_landscape"]).query(place(query, adata))[1]
    assert np.corrcoef(query.obs["true_time"], adata.obs["true_time"].iloc[nearest])[0, 1] > 0.9


def test_basis_keeps_the_embedding_beside_the_first_landscape(adata):
    own = adata.obsm["X_landscape"].copy()
    adata.obsm["X_umap"] = 7 * own[:, ::-1] + 20
    hl.tl.landscape(adata, basis="umap", key_added="over_umap")
    np.testing.assert_array_equal(adata.obsm["X_over_umap"], adata.obsm["X_umap"])
    np.testing.assert_array_equal(adata.obsm["X_landscape"], own)
    assert np.corrcoef(adata.obs["over_umap_height"], adata.obs["landscape_height"])[0, 1] > 0.98


def test_a_view_leaves_its_parent_alone_and_a_new_fit_clears_the_landscape(adata):
    before = adata.obsm["X_landscape"].copy()
    view = adata[:200]
    hl.tl.landscape(view)
    np.testing.assert_array_equal(adata.obsm["X_landscape"], before)
    np.testing.assert_allclose(place(adata, adata), before)
    hl.tl.chn_fit(view)
    assert "X_landscape" not in view.obsm
    assert "landscape_height" not in view.obs


@pytest.mark.parametrize("method", ["hopland", "paper"])
@pytest.mark.parametrize("rows", [range(3), range(5), [0] * 30 + [1, 2, 3], [*range(60)] + [0] * 30], ids=len)
def test_few_cells_and_copies(adata, rows, method):
    if method == "paper":
        pytest.importorskip("GPy")
    few = adata[: len(rows)].copy()
    few.X, few.obs["chn_energy"] = adata.X[list(rows)], adata.obs["chn_energy"].to_numpy()[list(rows)]
    few.obsm["X_hopland"] = adata.obsm["X_hopland"][list(rows)]
    hl.tl.landscape(few, method=method)
    assert np.isfinite(few.obs["landscape_height"]).all()
    assert np.ptp(few.obsm["X_landscape"][np.equal(rows, 0)], axis=0).max() < 1e-6


def test_noise_free_cells_on_a_line_in_two_genes():
    time = np.linspace(0.1, 1, 50)
    adata = ad.AnnData(np.column_stack([time, 2 * time]))
    hl.tl.chn_fit(adata, root="0")
    assert spearmanr(positions(adata)[:, 1], time)[0] < -0.95


def test_bad_input_is_refused(adata):
    with pytest.raises(ValueError, match="chn_fit"):
        hl.tl.landscape(hl.datasets.simulated(50))
    with pytest.raises(ValueError, match="'paper'"):
        hl.tl.landscape(adata, method="papre")
    with pytest.raises(KeyError, match="'X_umap' is not in"):
        hl.tl.landscape(adata, basis="umap")
    with pytest.raises(ValueError, match="its own map"):
        hl.tl.landscape(adata, basis="landscape", method="paper")
    with pytest.raises(ValueError, match="at least 3 cells"):
        hl.tl.landscape(adata[:2])
    with pytest.raises(ValueError, match="up to 5,000 cells"):
        hl.tl.landscape(ad.AnnData(sp.csr_matrix((5001, 2))), method="paper")
    adata.obsm["X_umap"] = np.full((adata.n_obs, 2), np.nan)
    with pytest.raises(ValueError, match="two finite coordinates"):
        hl.tl.landscape(adata, basis="umap")
    adata.obsm["X_umap"] = np.ones((adata.n_obs, 2))
    with pytest.raises(ValueError, match="one point"):
        hl.tl.landscape(adata, basis="umap")
    adata.X = adata.X.toarray()
    adata.X[7, adata.var_names.get_loc("A_1")] = np.nan
    with pytest.raises(ValueError, match="'A_1' in cell 'cell7'"):
        hl.tl.landscape(adata)


def test_guo_has_the_zygote_on_high_ground_and_three_lineages_apart_on_low_ground(shared_data):
    adata = ad.read_h5ad(shared_data / "guo2010_lineages.h5ad")
    hl.tl.chn_fit(adata, "time")
    hl.tl.landscape(adata)
    height = adata.obs["landscape_height"]
    by_stage, by_lineage = (
        pd.Series.groupby(height, adata.obs[k], observed=True).median() for k in ("stage", "lineage")
    )
    assert by_stage.idxmax() == "1C"
    assert by_lineage[["TE", "PE", "EPI"]].max() < by_stage["8C"]
    late = adata[adata.obs["stage"] == "64C"]
    assert lineage_purity(late, np.asarray(late.obsm["X_landscape"])) > 0.95
