import anndata as ad
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components, dijkstra, minimum_spanning_tree
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from hopland._paper._mesh import geodesic_distances, mesh_tree, path_lengths


@pytest.fixture(scope="module")
def xy():
    return np.vstack([[[0, 0], [1, 1]], np.random.default_rng(0).random((200, 2))])


def test_geodesics_on_a_hill_are_near_the_exact_ones_and_beat_paths_along_edges(xy):
    geodesic = pytest.importorskip("pygeodesic.geodesic")
    vertices = np.column_stack([xy, 0.3 * np.exp(-20 * np.sum((xy - 0.5) ** 2, axis=1))])
    faces, is_edge = Delaunay(xy).simplices, np.zeros((len(xy),) * 2)
    is_edge[faces, np.roll(faces, 1, axis=1)] = 1
    solver = geodesic.PyGeodesicAlgorithmExact(vertices, faces)
    exact = np.array([solver.geodesicDistances(np.array([source]))[0] for source in range(20)])
    marching, along_edges = (
        np.abs(distances[:20] - exact).sum() / exact.sum()
        for distances in (geodesic_distances(vertices), dijkstra(is_edge * cdist(vertices, vertices), directed=False))
    )
    assert marching < min(0.06, along_edges)


def test_tree_on_a_tilted_plane_is_the_euclidean_spanning_tree(xy):
    vertices = np.column_stack([xy, 2 * xy[:, 0]])
    tree = mesh_tree(10 * xy, xy[:, 0] - 7)
    assert (tree != tree.T).nnz == 0
    assert tree.nnz == 2 * (len(xy) - 1)
    assert tree.sum() / 2 == pytest.approx(minimum_spanning_tree(cdist(vertices, vertices)).sum(), rel=0.05)


def test_path_lengths_run_to_the_nearest_root_and_copies_stay_attached(xy):
    xy = np.vstack([xy, np.tile(xy[9], (30, 1))])
    tree = mesh_tree(xy, np.sin(3 * xy[:, 1]))
    lengths = path_lengths(tree, np.array([0, 1]))
    assert connected_components(tree)[0] == 1
    np.testing.assert_allclose(lengths, dijkstra(tree, indices=[0, 1], min_only=True))
    np.testing.assert_allclose(lengths[-30:], lengths[9])


def test_cells_on_a_line_are_refused():
    with pytest.raises(ValueError, match="one line"):
        mesh_tree(np.arange(20.0).reshape(10, 2), np.arange(10.0))


@pytest.mark.parametrize("name", ["guo2010", "yan2013", "synthetic5"])
def test_the_authors_map_gives_the_authors_pseudotime(shared_data, name):
    adata = ad.read_h5ad(shared_data / f"{name}.h5ad")
    tree = mesh_tree(adata.obsm["matlab_latent"], adata.obs["matlab_energy"].to_numpy())
    assert np.corrcoef(path_lengths(tree, [adata.uns["iroot"]]), adata.obs["matlab_pseudotime"])[0, 1] > 0.99
