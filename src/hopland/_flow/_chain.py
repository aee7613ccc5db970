"""The Markov chain among the landmarks, and its absorption probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._numerics import NEGLIGIBLE, squared_distances
from ._transport import attractions, gibbs_kernel

_START = 0.05  # the share of a snapshot's cells, the least far along, that its flux comes from
_FORWARD = 2.0  # the log odds of a step forward over one back, for a step of the usual length
_WITHIN_REACH = 1e-6  # A fate is out of reach where its probability is under this share of its mean.
_BORROWED_CELLS = 30  # from the next stage, so that a stage of few cells is no bottleneck


@dataclass(frozen=True)
class Chain:
    """Cells move to the next capture time by optimal transport, and otherwise walk up the pseudotime.

    The chain stops in terminal states, so fate probabilities are its absorption probabilities, as in Palantir
    (Setty et al. 2019) and CellRank (Lange et al. 2022).
    """

    points: np.ndarray  # landmarks × dimensions
    noise: float  # typical squared distance from a cell to its nearest landmark
    pseudotime: np.ndarray  # landmarks
    mass: np.ndarray  # cells at each landmark
    stage_mass: np.ndarray  # stages × landmarks; no stages without times
    gaps: np.ndarray  # the time from each stage to the next
    growth: np.ndarray  # each landmark's net rate of division
    absorption: np.ndarray  # landmarks × terminal states: the probability of stopping there
    centroids: np.ndarray | None = None  # the mean of each landmark's cells, if it is not the landmark

    @property
    def cell_means(self) -> np.ndarray:
        """Where each landmark's cells are. The landmark itself is drawn to dense regions, and hides how they lean."""
        return self.points if self.centroids is None else self.centroids

    @cached_property
    def cost(self) -> np.ndarray:
        """Squared distances between landmarks."""
        return squared_distances(self.points.astype(float), self.points.astype(float))

    @cached_property
    def walk(self) -> np.ndarray:
        """Landmarks × landmarks: a random walk that is biased toward later pseudotimes.

        A step from i to j has the weight mⱼ exp(−cᵢⱼ / hᵢ) logistic(k Δt / √hᵢ), with m the cells, c the cost and Δt
        the gain in pseudotime. The bandwidth hᵢ reaches to the nearest later landmark, so the walk crosses any gap.
        """
        cost = self.cost.astype(np.float32)
        gain = np.subtract(self.pseudotime, self.pseudotime[:, None], dtype=float).astype(np.float32)
        later = (gain > 0) & (self.mass > 0)
        # The latest landmark need not be an end, and then heads for the nearest.
        is_last = ~later.any(axis=1)
        later[is_last] = self.absorption.any(axis=1)
        gain[is_last] = 0
        nearest = np.where(later, cost, np.inf).min(axis=1, keepdims=True)
        bandwidth = (np.where(np.isfinite(nearest), nearest, 0) + np.float32(self.noise)) / 2
        nearness = np.exp(np.maximum(-cost / bandwidth, NEGLIGIBLE))
        odds_against = np.exp(np.clip(gain * (-_FORWARD / np.sqrt(bandwidth)), NEGLIGIBLE, -NEGLIGIBLE / 4))
        weights = nearness / (1 + odds_against) * self.mass
        weights[np.diag_indices_from(weights)] = 1e-100  # A cell stays only if it has nowhere to go.
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def kernel(self) -> np.ndarray:
        """Landmarks × landmarks: how easily transport moves a cell from one to another.

        A stage's shares may drift or come from sorting, and transport alone would fill them with cells of other types.
        So a cell may go only to states that head for fates which the walk can take it to.
        """
        within_reach = self.heading > _WITHIN_REACH * np.average(self.heading, axis=0, weights=self.mass)
        cells = self.cell_means.astype(float)
        return gibbs_kernel(squared_distances(cells, cells), within_reach @ self.heading.T > 0.5)

    @cached_property
    def heading(self) -> np.ndarray:
        """Landmarks × terminal states: where the walk alone ends."""
        return self.absorbed(self.walk)

    @cached_property
    def targets(self) -> np.ndarray:
        """Intervals × landmarks: the cells at the end of each, with a few borrowed from the stage after that."""
        targets = self.stage_mass[1:].copy()
        targets[:-1] += _BORROWED_CELLS * self.stage_mass[2:] / self.stage_mass[2:].sum(axis=1, keepdims=True)
        return targets

    @cached_property
    def attraction(self) -> np.ndarray:
        """Intervals × landmarks: the pull that makes transport fill the targets."""
        offspring = self.stage_mass[:-1] * np.exp(np.outer(self.gaps, self.growth - self.growth.max()))
        return attractions(self.kernel, offspring, self.targets, self.stage_mass[1:].sum(axis=1))

    def step(self, interval: int) -> np.ndarray:
        """Give landmarks × landmarks: where a cell is at the end of an interval. A row is 0 if it can reach no cell."""
        weights = self.kernel * self.attraction[interval]
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)

    @cached_property
    def transitions(self) -> np.ndarray:
        """Landmarks × landmarks. The cells that transport does not move, such as those of the last stage, walk."""
        return self._after_transport(self.walk)

    @cached_property
    def advances(self) -> np.ndarray:
        """The transitions without the walk's steps back, which would blur a lag and let cells wait out a block."""
        forward = self.walk * (self.pseudotime > self.pseudotime[:, None])
        # The latest landmark has no step forward, and keeps those that it has.
        forward = np.where(forward.any(axis=1, keepdims=True), forward, self.walk)
        return self._after_transport(forward / forward.sum(axis=1, keepdims=True))

    def _after_transport(self, walk: np.ndarray) -> np.ndarray:
        if not len(self.gaps):
            return walk
        totals = np.maximum(self.attraction @ self.kernel.T, 1e-250)
        moved = self.kernel * ((self.stage_mass[:-1] / totals).T @ self.attraction)
        unmoved = np.maximum(self.stage_mass.sum(axis=0) - moved.sum(axis=1), 0)
        counts = moved + (unmoved + 1e-3)[:, None] * walk
        return counts / counts.sum(axis=1, keepdims=True)

    @cached_property
    def fate_probabilities(self) -> np.ndarray:
        """Landmarks × terminal states."""
        return self.absorbed(self.transitions) if len(self.gaps) else self.heading

    def flux(self) -> np.ndarray:
        """Give the number of cells that take each step: landmarks × landmarks.

        In a snapshot, cells are few where they pass quickly, so the flux follows the chain's visits from the start.
        Sorting and growth also change the density, so it is the geometric mean of the visits and the cells.
        """
        going_on = self.advances * (1 - self.absorption.sum(axis=1))[:, None]
        if len(self.gaps):
            return self.mass[:, None] * going_on
        latest = np.quantile(self.pseudotime, _START, weights=self.mass, method="inverted_cdf")
        start = self.mass * (self.pseudotime <= latest)
        visits = np.linalg.solve(np.eye(len(start)) - (1 - 1e-9) * going_on.T, start).clip(0)
        return np.sqrt(self.mass * visits)[:, None] * going_on

    def resampled(self, rng: np.random.Generator) -> Self:
        """Weigh the cells by the Bayesian bootstrap (Rubin 1981), which makes each count a gamma variate."""
        stage_mass = rng.gamma(self.stage_mass)
        untimed = rng.gamma(np.maximum(self.mass - self.stage_mass.sum(axis=0), 0))
        other = replace(self, mass=stage_mass.sum(axis=0) + untimed, stage_mass=stage_mass)
        # The landmarks stay where they are, and so does what is within their reach.
        vars(other).update({"cost": self.cost} | ({"kernel": self.kernel} if len(self.gaps) else {}))
        return other

    def absorbed(self, transitions: np.ndarray) -> np.ndarray:
        """Solve F = A + (1 − A1) ∘ P F."""
        going_on = (1 - self.absorption.sum(axis=1, keepdims=True)) * transitions
        reached = np.linalg.solve(np.eye(len(going_on)) - (1 - 1e-9) * going_on, self.absorption).clip(1e-30)
        return reached / reached.sum(axis=1, keepdims=True)
