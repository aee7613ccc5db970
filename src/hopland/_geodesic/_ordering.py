"""Order the cells: shortest paths among the landmarks, then one pass that places each cell.

Path length in a neighbour graph approximates geodesic distance, as in Isomap (Tenenbaum et al. 2000). With the energy
as height, that is the pseudotime of HopLand (Guo and Zheng 2017).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._states import SHORTEST_EDGE, States, spanning_tree
from ._calibration import Calibration
from ._predictor import GeodesicPredictor, starts_in_first_stage
from ._stage_order import in_stage_order


class Geodesics(NamedTuple):
    """The pseudotime of the cells, and the model that gives it to others."""

    values: np.ndarray
    predictor: GeodesicPredictor
    calibration: Calibration


def order_cells(states: States, roots: np.ndarray, height: np.ndarray | None = None) -> Geodesics:
    """Measure from the cells `roots`, over ground with the given `height` at each cell."""
    predictor = GeodesicPredictor.fit(states, roots, height)
    travelled = np.empty(len(states.z), np.float32)

    def stage_medians(distance: np.ndarray) -> np.ndarray:
        assert states.times is not None
        travelled[:] = states.cells.gather(replace(predictor, distance=distance).predict)
        return np.array([np.median(travelled[states.times.stage == stage]) for stage in states.stages])

    if starts_in_first_stage(states, roots):
        # The landmarks are in order already, but cells are averages of several.
        predictor = replace(predictor, distance=in_stage_order(predictor.distance, states.stage_mass, stage_medians))
    else:
        travelled[:] = states.cells.gather(predictor.predict)
    calibration = Calibration.fit(travelled, float(predictor.distance.max()), states.times)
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
    trunk = occupied[spanning_tree(points[occupied])]
    ends = np.hstack([hub[trunk], [cells[others], hub[states.landmark[others]]]])
    lengths = np.r_[np.linalg.norm(points[trunk[0]] - points[trunk[1]], axis=1), offset[others]].astype(float)
    one_way = sp.csr_matrix((lengths + SHORTEST_EDGE, ends), shape=(len(cells),) * 2)
    return one_way + one_way.T
