import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import Delaunay
from scipy.spatial.distance import cdist

from hopland._states._graph import measured, neighbour_edges, spanning_tree


def graph(points, k=28):
    return measured(neighbour_edges(points, k, spanning_tree(points)), points)


def test_paths_on_a_sphere_are_great_circles():
    points = np.random.default_rng(0).normal(size=(512, 3))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    exact, found = np.arccos(np.clip(points @ points[0], -1, 1)), dijkstra(graph(points), indices=0)
    assert np.abs(found - exact).mean() < 0.02 * exact.mean()
    assert found.max() == pytest.approx(np.pi, rel=0.04)


def test_paths_over_a_hill_match_exact_mesh_geodesics():
    solver = pytest.importorskip("pygeodesic.geodesic").PyGeodesicAlgorithmExact
    plane = np.stack(np.meshgrid(*[np.linspace(-1, 1, 23)] * 2), axis=-1).reshape(-1, 2)
    points = np.column_stack([plane, np.exp(-3 * np.square(plane).sum(axis=1))])
    exact = solver(points, Delaunay(plane).simplices).geodesicDistances(np.array([0]), None)[0]
    found = dijkstra(graph(points), indices=0)
    np.testing.assert_allclose(found, exact, rtol=0.04)
    assert np.abs(cdist(points[:1], points)[0] - exact).max() > 3 * np.abs(found - exact).max()


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([0, 1, 1000])), min_size=3, max_size=30))
def test_any_points_even_equal_or_far_apart_are_connected(coordinates):
    points = np.array(coordinates, float)
    assert spanning_tree(points).shape == (2, len(points) - 1)
    assert connected_components(graph(points, 1))[0] == 1
    assert (dijkstra(graph(points, 1), indices=0) >= cdist(points[:1], points)[0]).all()
