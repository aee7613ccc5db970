"""The flow among the cells: terminal states, transitions and fate probabilities."""

from ._branching import Branch, branch_interval, branch_points
from ._chain import Chain
from ._ends import MAX_ENDS, Candidates, EndSearch
from ._flow import Flow, absorption_of, terminal_means
from ._growth import net_growth, score_weights
from ._markers import marker_genes
from ._naming import label_votes
from ._predictor import FatePredictor, Fates, merged_into
from ._refits import pseudotime_error
from ._relatives import group_transitions, relatives
from ._tree import Tree
