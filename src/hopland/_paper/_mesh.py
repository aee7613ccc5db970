"""The published pseudotime (Algorithm 4): geodesics on a triangle mesh of the cells, then a spanning tree."""

import igraph
import numpy as np
import scipy.sparse as sp
from scipy.spatial import Delaunay, QhullError

from .._feedback import import_extra, progress
from .._numerics import most_central

EXTENT = np.array([1.0, 1.0, 2.0])  # the authors' box for x, y and height
DUPLICATE_LENGTH = 1e-12  # a sparse matrix would lose an edge of length 0


def order_as_published(
    xy: np.ndarray, height: np.ndarray, groups: list[np.ndarray]
) -> tuple[np.ndarray, sp.csr_matrix, np.ndarray]:
    """Give path lengths from 0 to 1, the tree that they run on, and the roots: the most central cell of each group."""
    tree, roots = mesh_tree(xy, height), np.array([rows[most_central(xy[rows])] for rows in groups])
    length = path_lengths(tree, roots)
    return length / length.max(), tree, roots


def mesh_tree(xy: np.ndarray, height: np.ndarray) -> sp.csr_matrix:
    """Minimum spanning tree of the geodesic distances between cells, as a symmetric matrix of edge lengths."""
    vertices = np.column_stack([xy, height]).astype(float)
    span = np.ptp(vertices, axis=0)
    vertices = (vertices - vertices.min(0)) / np.where(span > 0, span, 1) * EXTENT
    _, distinct, twin = np.unique(vertices[:, :2].round(6), axis=0, return_index=True, return_inverse=True)

    distances = geodesic_distances(vertices[distinct])
    rows, columns = np.triu_indices(len(distinct), 1)
    lengths = np.minimum(distances[rows, columns], distances[columns, rows])
    # An edge that is longer than the mesh's longest cannot be in the tree, since the mesh connects every cell.
    faces = _triangulate(vertices[distinct])
    longest = distances[faces, np.roll(faces, 1, axis=1)].max()
    edges, lengths = np.column_stack([rows, columns])[lengths <= longest], lengths[lengths <= longest]
    kept = igraph.Graph(len(distinct), edges).spanning_tree(weights=lengths, return_tree=False)

    copies = np.setdiff1d(np.arange(len(vertices)), distinct)
    pairs = np.vstack([distinct[edges[kept]], np.column_stack([copies, distinct[twin[copies]]])])
    weights = np.concatenate([lengths[kept], np.full(len(copies), DUPLICATE_LENGTH)])
    tree = sp.csr_matrix((weights, (pairs[:, 0], pairs[:, 1])), shape=(len(vertices),) * 2)
    return tree + tree.T


def path_lengths(tree: sp.csr_matrix, roots: np.ndarray) -> np.ndarray:
    """Distance along the tree from each cell to its nearest root."""
    edges = sp.triu(tree, format="coo")
    graph = igraph.Graph(edges.shape[0], np.column_stack([edges.row, edges.col]))
    return np.min(graph.distances(source=np.unique(roots).tolist(), weights=edges.data), axis=0)


def geodesic_distances(vertices: np.ndarray) -> np.ndarray:
    """Fast-marching distances between all pairs of distinct points (n × 3) of a surface over the plane."""
    potpourri3d = import_extra("potpourri3d", "gpy")
    solver = potpourri3d.MeshFastMarchingDistanceSolver(vertices, _triangulate(vertices))
    sources = progress(range(len(vertices)), "Fast marching")
    return np.array([solver.compute_distance([[(source, [])]]) for source in sources])


def _triangulate(vertices: np.ndarray) -> np.ndarray:
    try:
        return Delaunay(vertices[:, :2]).simplices
    except QhullError:
        raise ValueError(
            "The cells lie on one line of the map, so they span no mesh. Use the default method."
        ) from None
