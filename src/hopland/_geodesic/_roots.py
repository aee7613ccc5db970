"""The cells at which development begins."""

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra

from .._numerics import thinned
from .._states import States

_CANDIDATES = 100
_RIDGE = 0.75  # in stages
_LEAST_ORIGIN = 0.1  # of the first stage


def origins(states: States) -> list[np.ndarray]:
    """Split the rows of the first stage into starting populations: those that only later cells connect."""
    assert states.times is not None
    first, stage = np.flatnonzero(states.times.stage == states.stages[0]), states.mean_stage
    early = stage < np.median(stage[states.landmark[first]]) + _RIDGE
    piece = connected_components(states.landmarks.graph() * np.outer(early, early) > 0)[1][states.landmark[first]]
    large = np.flatnonzero(np.bincount(piece, early[states.landmark[first]]) >= _LEAST_ORIGIN * len(first))
    return [first[piece == each] for each in large] if len(large) > 1 else [first]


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
    candidates = candidates[company >= np.median(company) - 1e-4]
    landmarks, sources = states.landmarks, states.landmark[candidates]
    outside = np.bincount(states.landmark, ~inside | inside.all(), len(states.mass))
    if outside @ landmarks.beyond_gaps(sources) < outside.sum():
        length = dijkstra(landmarks.graph(), indices=sources) @ outside
        # Landmarks may coincide, and rounding must not decide between them.
        return int(candidates[(length >= (1 - 1e-4) * length.max()).argmax()])
    # Every path out crosses a gap, and where that was bridged is chance. The group's main axis should point across it.
    points = landmarks.points[:, : landmarks.n_dimensions]
    axis = np.linalg.eigh(
        np.atleast_2d(np.cov(points.T, aweights=np.bincount(states.landmark[group], minlength=len(points)), ddof=0))
    )[1][:, -1]
    across = np.average(points, axis=0, weights=outside) - points[sources].mean(axis=0)
    return int(candidates[(states.z[candidates, : len(axis)] @ axis * (across @ axis)).argmin()])
