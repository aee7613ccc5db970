"""Order the cells: shortest paths among the landmarks, then one pass that places each cell."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra

from .._states import SHORTEST_EDGE, States, spanning_tree
from ._calibration import Calibration
from ._predictor import CLOCK_STRETCH, GeodesicPredictor


class Geodesics(NamedTuple):
    """The pseudotime of the cells, and the model that gives it to others."""

    values: np.ndarray
    predictor: GeodesicPredictor
    calibration: Calibration


def order_cells(states: States, roots: np.ndarray, height: np.ndarray) -> Geodesics:
    """Measure from the cells `roots`, over ground with the given `height` at each cell."""
    landmarks = states.landmarks
    graph = landmarks.graph(CLOCK_STRETCH, states.around_landmarks(height))
    distance = dijkstra(graph, indices=states.landmark[roots], min_only=True).astype(np.float32)
    bridged = landmarks.beyond_gaps(states.landmark[roots])
    predictor = GeodesicPredictor(landmarks.points, distance, bridged, states.z[roots], landmarks.noise)
    travelled = states.cells.gather(predictor.predict)
    calibration = Calibration.fit(travelled, float(distance.max()), states.times)
    return Geodesics(calibration.apply(travelled), predictor, calibration)


def cell_tree(states: States) -> sp.csr_matrix:
    """Span the cells that stand nearest to the landmarks, and hang every other cell on that of its landmark."""
    points, cells = states.landmarks.points, np.arange(len(states.z))
    offset = states.cells.gather(lambda z, own: np.linalg.norm(z - points[own], axis=1), states.landmark)
    least = np.full(len(points), np.inf, offset.dtype)
    np.minimum.at(least, states.landmark, offset)
    hub, central = np.zeros(len(points), int), offset == least[states.landmark]
    hub[states.landmark[central]] = cells[central]
    occupied, others = np.flatnonzero(states.mass), hub[states.landmark] != cells
    boughs = occupied[spanning_tree(points[occupied])]
    ends = np.hstack([hub[boughs], [cells[others], hub[states.landmark[others]]]])
    lengths = np.r_[np.linalg.norm(points[boughs[0]] - points[boughs[1]], axis=1), offset[others]].astype(float)
    one_way = sp.csr_matrix((lengths + SHORTEST_EDGE, ends), shape=(len(cells),) * 2)
    return one_way + one_way.T
