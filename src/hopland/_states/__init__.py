"""The one space of cell states, its landmarks and their graph."""

from ._embedding import Embedding
from ._graph import SHORTEST_EDGE, spanning_tree
from ._landmarks import Landmarks
from ._outliers import Outliers
from ._space import StateSpace
from ._states import SAMPLE_CELLS, SAMPLE_TILT, States
