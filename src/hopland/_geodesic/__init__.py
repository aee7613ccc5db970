"""Pseudotime as geodesic distance in the state space."""

from ._calibration import Calibration
from ._ordering import cell_tree, order_cells
from ._predictor import GeodesicPredictor
from ._roots import far_end, origins
