import numpy as np
import pytest
from hopland._geodesic._graph import attach_cells, neighbour_graph, neighbour_means
from hypothesis import given, settings
from hypothesis import strategies as st
from pygeodesic.geodesic import PyGeodesicAlgorithmExact
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist


def distances_from_first(points, k=28):
    return dijkstra(neighbour_graph(points, k, points)[0], indices=0)


def test_paths_on_a_sphere_are_great_circles():
    points = np.random.default_rng(0).normal(size=(512, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    exact = np.arccos(np.clip(points @ points[0], -1, 1))
    found = distances_from_first(points)
    assert np.abs(found - exact).mean() < 0.02 * exact.mean()
    assert found.max() == pytest.approx(np.pi, rel=0.04)


def test_paths_over_a_hill_match_exact_mesh_geodesics():
    plane = np.stack(np.meshgrid(*[np.linspace(-1, 1, 23)] * 2), axis=-1).reshape(-1, 2)
    points = np.column_stack([plane, np.exp(-3 * np.square(plane).sum(axis=1))])
    exact = PyGeodesicAlgorithmExact(points, Delaunay(plane).simplices).geodesicDistances(np.array([0]), None)[0]
    found = distances_from_first(points)
    np.testing.assert_allclose(found, exact, rtol=0.04)
    assert np.abs(cdist(points[:1], points)[0] - exact).max() > 3 * np.abs(found - exact).max()


def test_terrain_measures_edges_but_does_not_choose_them():
    points = np.random.default_rng(0).normal(size=(60, 2))
    plain, stretched = (neighbour_graph(points, 5, points * [1, factor])[0].toarray() for factor in (1, 4))
    np.testing.assert_allclose(stretched, (plain > 0) * cdist(points * [1, 4], points * [1, 4]), atol=1e-8)


def test_neighbour_means_average_the_nearest_cells():
    cells = np.array([[0.0], [1], [3], [10]])
    means, radii = neighbour_means(cells[:1], cells, 2 * cells, 3)
    np.testing.assert_allclose(means, [[8 / 3]])
    np.testing.assert_allclose(radii, [[0, 1, 3]])


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 1, 1000])), min_size=3, max_size=30))
def test_any_points_even_equal_or_far_apart_get_one_tree(coordinates):
    points = np.array(coordinates, float)
    graph, tree = neighbour_graph(points, 1, points)
    assert (dijkstra(graph, indices=0) >= cdist(points[:1], points)[0]).all()
    n_cells = 2 * len(points)
    grown = attach_cells(tree, np.arange(0, n_cells, 2), np.arange(n_cells) % len(points), np.zeros(n_cells))
    assert connected_components(graph)[0] == connected_components(grown)[0] == 1
    assert grown.nnz == 2 * (n_cells - 1)
