"""The cell at which a group of cells begins."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from .._numerics import thinned
from .._states import States
from ._predictor import CLOCK_STRETCH

_CANDIDATES = 100


def far_end(states: States, group: np.ndarray) -> int:
    """Choose the member of a `group` of rows that has the longest mean path to the cells outside it.

    Only members that lie among their own kind count, so a mislabelled cell far away is not chosen.
    """
    if len(group) == 1:
        return int(group[0])
    inside = np.zeros(len(states.z), bool)
    inside[group] = True
    # Sorted by state, so that the order of the rows does not matter.
    candidates = thinned(group[np.argsort(states.z[group, 0], kind="stable")], _CANDIDATES)
    company = states.around_landmarks(inside)[states.landmark[candidates]]
    candidates = candidates[company >= np.median(company)]
    outside = np.bincount(states.landmark, ~inside | inside.all(), len(states.mass))
    path_lengths = dijkstra(states.landmarks.graph(CLOCK_STRETCH), indices=states.landmark[candidates]) @ outside
    return int(candidates[path_lengths.argmax()])
