"""Where lineages end, and the evidence for each end.

The candidates are the landmarks that lie far from any later one: density peaks (Rodriguez and Laio 2014), with
pseudotime in place of density. From the latest to the earliest, each is held against the nearest state that already
leads somewhere: a root, a landmark further on, or an ancestor of an end that has been accepted. Its log odds are a
weighted sum of `vanishing` and the logs of the other terms:

- separation is its distance from that state, over the spread of all cells,
- contrast is how far its three most distinct genes differ from there, in their SDs, beyond noise and the cell cycle,
- distinctness is the same against the nearest landmark further on, which it might otherwise turn into,
- size is the number of cells that lie on its side of that state, over the square root of the sample's,
- progress is its share of the longest pseudotime,
- vanishing is 1 if the last capture time has no such cells, and falls to 0 if it does, and
- rivals is the number of ends that it is held against, since each further end is less likely beforehand.

Its support is the probability for those odds, and it is an end if that is over a half. The weights were fitted to
public data and simulations, and `benchmarks/terminal_states.py` tests such a fit on tissues that it has not seen.

Every side of a single cloud lies far from the others. So all odds fall if the cells look normally distributed in the
direction of every end, unless they follow the capture times.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.special import expit, ndtri

from .._geodesic import GeodesicPredictor
from .._numerics import closest, squared_distances
from .._states import States

MAX_ENDS = 100
_REGION = 1.5  # the radius of a terminal state, in radii of a neighbourhood
_CONTRAST_GENES = 3
_OWN_GENES = 2.0  # in SDs; a state whose markers are this far above all lineages' is as likely an end as not
_ONWARD = 1 / 3  # A landmark is further on if the way there gains this share of its length in pseudotime.
_STRAYS = 0.05  # later cells that are fewer than this share of a candidate's own
_CLEARLY_NOT = -3.0  # log odds. The others were accepted beside the latest, so only a clear no drops it.
_NOISE_CELLS = 2000
_NEARLY_NORMAL = 0.015  # 1 − r² of a normal quantile plot, which the logs of counts reach in a single cloud


class Evidence(NamedTuple):
    """The terms of a candidate's log odds, or their weights."""

    separation: float
    contrast: float
    distinctness: float
    size: float
    progress: float
    vanishing: float
    rivals: float
    constant: float = 1.0


WEIGHTS = Evidence(
    separation=2.7, contrast=3.6, distinctness=3.5, size=0.9, progress=1.4, vanishing=-2.0, rivals=-0.8, constant=-4.8
)


class Ancestors(NamedTuple):
    """The landmarks that lead to an end."""

    through_all: np.ndarray  # one from each stage
    nearest: np.ndarray  # passing over a stage that lacks the lineage, as a sorted sample may


class Candidates(NamedTuple):
    """Possible ends, the best supported first."""

    landmarks: np.ndarray
    support: np.ndarray
    evidence: np.ndarray  # candidates × terms
    accepted: np.ndarray


@dataclass(frozen=True)
class EndSearch:
    """Weighs the evidence that a lineage ends at a landmark."""

    states: States
    pseudotime: np.ndarray  # landmarks, without ties
    sources: np.ndarray  # the roots' landmarks
    profiles: np.ndarray  # landmarks × genes, in the genes' SDs
    error: np.ndarray  # genes: the standard error of a profile
    cycling: np.ndarray  # which genes belong to the cell cycle

    @classmethod
    def of(cls, states: States, geodesics: GeodesicPredictor, x: np.ndarray, cycling: np.ndarray) -> Self:
        """Prepare from the sampled cells × genes, of which those marked `cycling` belong to the cell cycle."""
        few = x[:_NOISE_CELLS]
        profiles = states.smooth(x)
        # The marker of a rare state may be missing from a few cells, but not from the profiles.
        shares = (states.mass / states.mass.sum()).astype(np.float32)
        between = shares @ np.square(profiles - shares @ profiles)
        sd = np.sqrt(np.maximum(few.var(axis=0), between) + 1e-12)
        profiles /= sd
        noise = few / sd - profiles[states.landmark[states.sample[:_NOISE_CELLS]]]
        error = np.sqrt(np.einsum("ij,ij->j", noise, noise) / len(noise) / states.n_averaged)
        return cls(states, geodesics.order, closest(geodesics.roots, geodesics.landmarks), profiles, error, cycling)

    def candidates(self, weights: Evidence = WEIGHTS) -> Candidates:
        """Test the peaks of pseudotime. The latest is taken for an end until there are others to hold it against."""
        prominence = self._isolation * self.states.mass.astype(bool) * np.sqrt(self.pseudotime)
        peaks = np.argsort(-prominence, kind="stable")[: min(MAX_ENDS, np.count_nonzero(prominence))]
        latest, *others = peaks[np.argsort(-self.pseudotime[peaks])]
        evidence = {}
        ends: tuple[int, ...] = (latest,)
        for peak in others:
            evidence[peak] = self._evidence(peak, ends)
            if np.dot(weights, evidence[peak]) > 0:
                ends += (peak,)
        evidence[latest] = self._evidence(latest, ends[1:])
        landmarks = np.array(list(evidence))
        terms = np.array(list(evidence.values()))
        log_odds = terms @ weights + self._odds_of_structure(ends)
        support = expit(log_odds)
        accepted = np.isin(landmarks, ends) & (log_odds > np.where(landmarks == latest, _CLEARLY_NOT, 0))
        accepted[landmarks == latest] |= not accepted.any()  # Cells must end somewhere.
        order = np.lexsort([-support, ~accepted])
        return Candidates(landmarks[order], support[order], terms[order], accepted[order])

    def found(self, n_states: int | None = None) -> Candidates:
        """Give the candidates that are accepted, or the best `n_states` of them all."""
        candidates = self._candidates
        return Candidates(*(each[: n_states or candidates.accepted.sum()] for each in candidates))

    def support(self, absorption: np.ndarray) -> np.ndarray:
        """Give the support of states that were not searched for. `absorption` is landmarks × states."""
        held = absorption >= absorption.max(axis=0) / 2
        tips = np.where(held, self._isolation[:, None], -1).argmax(axis=0)
        later = self.pseudotime[tips] > self.pseudotime[tips, None]
        # The latest state has no later one, so it is held against all others.
        is_rival = np.where(later.any(axis=1, keepdims=True), later, ~np.eye(len(tips), dtype=bool))
        evidence = [self._evidence(tip, tuple(tips[row])) for tip, row in zip(tips, is_rival, strict=True)]
        return expit(np.array(evidence) @ WEIGHTS + self._odds_of_structure(tuple(tips)))

    def side_ends(self) -> np.ndarray:
        """Give each landmark's probability of being an end too small to be accepted.

        Those are late candidates that last, and whose genes are high where no accepted lineage has them. Each takes the
        landmarks at which those genes are at least half as high.
        """
        candidates = self._candidates
        ends = candidates.landmarks[candidates.accepted]
        highest = self.profiles[
            np.concatenate([self.sources, *(self._ancestors(end).through_all for end in ends)])
        ].max(axis=0)
        probability = np.zeros(len(self.pseudotime))
        for peak, terms in zip(candidates.landmarks, map(Evidence._make, candidates.evidence), strict=True):
            if peak in ends or terms.vanishing > 0.5 or terms.progress < np.log(0.5):
                continue
            excess = np.where(self.cycling, 0, self.profiles[peak] - highest - 2 * self.error)
            genes = np.argsort(excess)[-_CONTRAST_GENES:]
            if (strength := excess[genes].mean() / _OWN_GENES) > 1:
                levels = (self.profiles[:, genes] - highest[genes]).mean(axis=1)
                members = levels > levels[peak] / 2
                probability[members] = np.maximum(probability[members], expit(WEIGHTS.contrast * np.log(strength)))
        return probability

    def regions(self, ends: np.ndarray) -> np.ndarray:
        """Give each landmark the number of the end that it is within a neighbourhood's radius of, or −1."""
        apart = self._apart[ends]
        region = np.where(apart.min(axis=0) <= _REGION * self.states.landmarks.radius, apart.argmin(axis=0), -1)
        region[ends] = np.arange(len(ends))
        return region

    def _evidence(self, peak: int, rivals: tuple[int, ...]) -> Evidence:
        later = self._next(peak)
        vanishing = self._vanishing(peak)
        # If a state is all that a stage has, it leads on to everything, unless it is still there at the end.
        paths = [each.through_all if vanishing > 0.5 else each.nearest for each in map(self._ancestors, rivals)]
        leading_on = np.concatenate([self.sources, *paths, later])
        nearest = leading_on[self._apart[peak, leading_on].argmin()]
        return Evidence(
            separation=np.log(self._apart[peak, nearest] + 0.01),
            contrast=np.log(self._contrast(peak, nearest) + 0.2),
            distinctness=np.log(self._contrast(peak, later[0] if len(later) else nearest) + 0.2),
            size=np.log(self._size(peak, nearest)),
            progress=np.log(self.pseudotime[peak] / self.pseudotime.max() + 0.01),
            vanishing=vanishing,
            rivals=np.log(max(len(rivals), 1)),
        )

    def _next(self, peak: int) -> np.ndarray:
        """Give the nearest landmark further on, if any. A handful of strays, such as doublets, does not count."""
        onward = np.flatnonzero(self._is_further_on[peak])
        by_distance = onward[np.argsort(self._apart[peak, onward])]
        n_cells = self.states.mass[by_distance].cumsum()
        own = self.states.mass[self._apart[peak] < self._isolation[peak]].sum()
        return by_distance[n_cells >= min(_STRAYS * own, n_cells.max(initial=0))][:1]

    def _odds_of_structure(self, ends: tuple[int, ...]) -> float:
        """Give 0, or a negative log factor if the cells are normally distributed in the direction of every end."""
        if self._follows_time:
            return 0.0
        n_dimensions = self.states.landmarks.n_dimensions
        z = self.states.z[self.states.sample[:_NOISE_CELLS], :n_dimensions]
        along = np.sort(z @ (self.states.landmarks.points[list(ends), :n_dimensions] - z.mean(axis=0)).T, axis=0)
        normal = ndtri((np.arange(len(z)) + 0.5) / len(z))
        fit = np.square(normal @ along) / (normal @ normal * len(z) * along.var(axis=0) + 1e-12)
        # The statistic of Shapiro and Francia (1972), which stays under about 3 / n in a normal sample
        return 10 * min(float(np.log(np.max(1 - fit, initial=1e-6) / (_NEARLY_NORMAL + 3 / len(z)))), 0)

    def _contrast(self, peak: int, other: int) -> float:
        """Give how much further the most distinct genes differ than noise and a gain in the cell cycle's genes do."""

        def strongest(differences: np.ndarray) -> float:
            return max(np.sort(differences)[-_CONTRAST_GENES:].mean(), 0) if len(differences) else 0

        difference = self.profiles[peak] - self.profiles[other]
        of_all = strongest(np.abs(difference) - 2 * self.error)
        of_cycle = strongest((difference - 2 * self.error)[self.cycling])
        return float(np.sqrt(max(of_all**2 - of_cycle**2, 0)))

    def _size(self, peak: int, other: int) -> float:
        """Count the sampled cells around a peak that are nearer to it than to the `other` landmark."""
        is_own = self._apart[peak] < np.minimum(self._apart[other], self._apart[peak, other])
        n_sampled = len(self.states.sample)
        return float((1 + n_sampled * np.average(is_own, weights=self.states.mass)) / np.sqrt(n_sampled))

    def _vanishing(self, peak: int) -> float:
        stage_mass = self.states.stage_mass
        if len(stage_mass) < 2:
            return 0.0
        near = self._apart[peak] < 2 * self.states.landmarks.radius
        shares = stage_mass @ near / stage_mass.sum(axis=1)
        return float(np.exp(-10 * shares[-1] / (shares.max() + 1e-12)))

    def _trace(self, end: int) -> Ancestors:
        """Trace an end back: to the nearest cells of each earlier stage or, without times, along the likeliest path."""
        states = self.states
        if states.times is None or len(states.stages) < 2:
            path = [end]
            while self._previous[path[-1]] >= 0:
                path.append(self._previous[path[-1]])
            return Ancestors(np.array(path), np.array(path))

        def traced(stage_mass: np.ndarray) -> np.ndarray:
            path = [end]
            for mass in stage_mass[::-1]:
                path.append(int(np.where(mass > 0, self._apart[path[-1]], np.inf).argmin()))
            return np.array(path)

        around = states.sample[states.vicinity[end, : states.n_averaged]]
        earlier = states.stage_mass[: np.searchsorted(states.stages, states.times.stage[around].max())]
        return Ancestors(traced(earlier), traced(earlier.cumsum(axis=0)))

    @property
    def _follows_time(self) -> bool:
        """Whether the cells' places explain most of their capture times, in which case they are not one cloud."""
        states = self.states
        if len(states.stages) < 2:
            return False
        ranks = np.arange(len(states.stages))
        between = np.cov(states.mean_stage, aweights=states.mass, ddof=0)
        return bool(between > np.cov(ranks, aweights=states.stage_mass.sum(axis=1), ddof=0) / 2)

    @cached_property
    def _ancestors(self) -> Callable[[int], Ancestors]:
        return cache(self._trace)

    @cached_property
    def _candidates(self) -> Candidates:
        return self.candidates()

    @cached_property
    def _previous(self) -> np.ndarray:
        """The landmark before each on the likeliest path from a root. A Gaussian step costs its squared length."""
        costs = self.states.landmarks.graph().power(2)
        return dijkstra(costs, indices=self.sources, min_only=True, return_predecessors=True)[1]

    @cached_property
    def _apart(self) -> np.ndarray:
        points = self.states.landmarks.points[:, : self.states.landmarks.n_dimensions]
        return np.sqrt(squared_distances(points.astype(float), points.astype(float)))

    @cached_property
    def _is_further_on(self) -> np.ndarray:
        """Landmarks × landmarks. The tip of a short branch has later ones beside it, but does not lead to them."""
        terrain = self.states.landmarks.terrain
        gain = self.pseudotime - self.pseudotime[:, None]
        return (gain > _ONWARD * np.sqrt(squared_distances(terrain, terrain))) & (self.states.mass > 0)

    @cached_property
    def _isolation(self) -> np.ndarray:
        """The distance to the nearest later landmark that has cells. It is huge for the last one."""
        is_later = (self.pseudotime > self.pseudotime[:, None]) & (self.states.mass > 0)
        return np.clip(np.where(is_later, self._apart, np.inf).min(axis=1), 1e-9, 1e9)
