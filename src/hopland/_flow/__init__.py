"""The flow among the cells: terminal states, transitions and fate probabilities."""

from ._branching import Branch, branch_interval, branch_points
from ._chain import Chain
from ._flow import Flow
from ._growth import net_growth, score_weights
from ._markers import marker_genes
from ._predictor import FatePredictor, Fates
from ._terminals import Peaks
from ._tree import Tree
