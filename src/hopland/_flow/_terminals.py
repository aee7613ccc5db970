"""Terminal states: the places from which development leads no further.

This is density-peak clustering (Rodriguez and Laio 2014) with pseudotime in place of density. With δ the distance from
a landmark to the nearest that is further along, its prominence is

    δ / √(r s) · √p,

where r is the radius of a neighbourhood, s the spread of all cells (1 in the state space), and p the share of the
pseudotime or of the stages that lies behind it, whichever is less. Against r alone, the far side of a wide cloud would
pass in precise data; against s alone, noise would pass in noisy data.

Among many lineages, sisters lie close together and r grows with the dimensions. So a somewhat less prominent landmark
is a peak too if the cells thin out on the way to that nearest one, as between the modes of a density.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import cdist
from scipy.special import bdtr

from .._states import Landmarks, States

_LEAST_PROMINENCE, _LEAST_WITH_TROUGH = 1.05, 0.75
_TUBE = 1.3  # the radius around a line within which cells are counted, in radii of a neighbourhood
_TROUGH_LEVEL = 1e-3
_LEAST_DETOUR = 0.3  # of δ
_WHOLE_STAGE = 0.8
_CLOCK_STRETCH = 2.0  # less than in pseudotime, or all cells of the last stage would be equally far along
_RESAMPLES = 20


@dataclass(frozen=True)
class Peaks:
    """Finds the peaks of pseudotime: the landmarks at which lineages end."""

    landmarks: Landmarks
    cells: np.ndarray  # sampled cells × dimensions, without the clock
    sources: np.ndarray  # the roots' landmarks
    occupied: np.ndarray  # which landmarks have cells
    stage_mass: np.ndarray  # stages × landmarks
    stage_progress: np.ndarray  # the share of the stages that each landmark's cells have passed; 1 without times

    @classmethod
    def of(cls, states: States, roots: np.ndarray) -> Self:
        """Search from the cells `roots`."""
        progress = (states.mean_stage + 1e-3) / (max(len(states.stages) - 1, 0) + 1e-3)
        cells = states.z[states.sample, : states.landmarks.n_dimensions]
        return cls(states.landmarks, cells, states.landmark[roots], states.mass > 0, states.stage_mass, progress)

    @cached_property
    def pseudotime(self) -> np.ndarray:
        """Each landmark's distance from the root, without ties."""
        distance = dijkstra(self._graph, indices=self.sources, min_only=True)
        return distance + np.linspace(1e-7, 2e-7, len(distance))

    def find(self, n_states: int | None = None) -> np.ndarray:
        """Give the peaks, the most prominent first, or the `n_states` landmarks that come nearest to being peaks."""
        time = self.pseudotime
        later = (time > time[:, None]) & self.occupied
        apart = np.where(later, self._apart, 1e9)
        isolation, next_later = apart.min(axis=1), apart.argmin(axis=1)
        progress = np.minimum(time / time.max(), self.stage_progress)
        prominence = isolation * np.sqrt(progress / self.landmarks.radius) * self.occupied
        is_peak = prominence > _LEAST_PROMINENCE
        for each in np.flatnonzero(~is_peak & (prominence > _LEAST_WITH_TROUGH)).tolist():
            is_peak[each] = self._has_trough(each, next_later[each])
        # Any number that is asked for has that many candidates to spare.
        ranked = np.lexsort([-prominence, ~is_peak])[: is_peak.sum() + 2 * (n_states or 0)]
        is_end = self._is_end(ranked, later[ranked], isolation[ranked])
        return ranked[np.argsort(~is_end, kind="stable")][: n_states or max(1, is_end.sum())]

    def regions(self, peaks: np.ndarray) -> np.ndarray:
        """Give each landmark the number of the peak that it is within a neighbourhood's radius of, or −1."""
        return np.where(self._apart[peaks].min(axis=0) <= self.landmarks.radius, self._apart[peaks].argmin(axis=0), -1)

    def support(self, states: States, absorption: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Give the share of bootstrap samples of the cells in which each terminal state has a peak.

        `absorption` is landmarks × states. A peak counts for the nearest state within two radii.
        """
        distance = np.array([self._apart[:, held >= held.max() / 2].min(axis=1) for held in absorption.T])
        found = np.zeros((_RESAMPLES, len(distance)), bool)
        for hits in found:
            peaks = replace(self, landmarks=states.resampled_landmarks(rng)).find()
            hits[distance[:, peaks].argmin(axis=0)[distance[:, peaks].min(axis=0) <= 2 * self.landmarks.radius]] = True
        return found.mean(axis=0)

    @cached_property
    def _graph(self) -> sp.csr_array:
        return self.landmarks.graph(_CLOCK_STRETCH)

    @cached_property
    def _apart(self) -> np.ndarray:
        points = self.landmarks.points[:, : self.landmarks.n_dimensions]
        return cdist(points, points)

    def _has_trough(self, one: int, other: int) -> bool:
        """Test whether the cells midway between two landmarks are less than half as dense as at either."""
        start, end = self.landmarks.points[[one, other], : self.landmarks.n_dimensions]
        offsets, length = self.cells - start, self._apart[one, other]
        along = offsets @ (end - start) / length
        in_tube = np.einsum("ij,ij->i", offsets, offsets) - along**2 < (_TUBE * self.landmarks.radius) ** 2
        *ends, midway = (np.count_nonzero(np.abs(along[in_tube] / length - at) < 1 / 6) for at in (0, 1, 0.5))
        return bool(bdtr(midway, midway + min(ends), 1 / 3) < _TROUGH_LEVEL)

    def _is_end(self, peaks: np.ndarray, later: np.ndarray, isolation: np.ndarray) -> np.ndarray:
        """Tell ends from passing stages, which are isolated too if each is a cluster of its own.

        A state that is still there at the last time is an end. Any other is one only if paths to later states do not
        run through it, and if it is not nearly all of its stage, from which the later cells must descend.
        """
        detour = dijkstra(self._graph, indices=peaks) + self.pseudotime[peaks, None] - self.pseudotime
        off_path = detour.min(axis=1, where=later, initial=np.inf) >= _LEAST_DETOUR * isolation
        if len(self.stage_mass) < 2:
            return off_path
        shares = (self._apart[peaks] <= 2 * self.landmarks.radius) @ self.stage_mass.T / self.stage_mass.sum(axis=1)
        return (shares[:, -1] >= shares.max(axis=1) / 2) | (off_path & (shares.max(axis=1) <= _WHOLE_STAGE))
