"""The Markov chain among the landmarks, and its absorption probabilities."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._numerics import kernel_weights, squared_distances, unlocked_property
from ._transport import transport

_START = 0.05  # the share of a snapshot's cells, the least far along, that its flux comes from


@dataclass(frozen=True)
class Chain:
    """Cells move to the next capture time by optimal transport, and otherwise walk up the pseudotime.

    The chain stops in terminal states, so fate probabilities are its absorption probabilities, as in Palantir
    (Setty et al. 2019) and CellRank (Lange et al. 2022).
    """

    points: np.ndarray  # landmarks × dimensions
    noise: float
    pseudotime: np.ndarray  # landmarks
    mass: np.ndarray  # cells at each landmark
    stage_mass: np.ndarray  # stages × landmarks; no stages without times
    gaps: np.ndarray  # the time from each stage to the next
    growth: np.ndarray  # each landmark's net rate of division
    absorption: np.ndarray  # landmarks × terminal states: the probability of stopping there

    @unlocked_property
    def cost(self) -> np.ndarray:
        """Squared distances between landmarks."""
        return squared_distances(self.points.astype(float), self.points.astype(float))

    @unlocked_property
    def walk(self) -> np.ndarray:
        """Step to a nearby landmark that is further along, in proportion to its cells. The last steps to an end."""
        allowed = (self.pseudotime > self.pseudotime[:, None]) & (self.mass > 0)
        allowed[~allowed.any(axis=1)] = self.absorption.any(axis=1)
        weights = kernel_weights(np.where(allowed, self.cost, np.inf), self.noise) * allowed * self.mass
        return weights / weights.sum(axis=1, keepdims=True)

    @unlocked_property
    def couplings(self) -> np.ndarray:
        """Intervals × landmarks × landmarks: how many cells of a stage go where by the next.

        A lineage that dwindles or ends early has no place for them there, so its surplus is left out.
        """
        couplings = np.zeros((len(self.gaps), *self.cost.shape))
        if not len(self.gaps):
            return couplings
        heading = self.absorbed(self.walk)
        ended = self.stage_mass @ self.absorption / self.stage_mass.sum(axis=1, keepdims=True)
        for stage, gap in enumerate(self.gaps):
            lasting = np.minimum((ended[stage + 1] + 1e-9) / (ended[stage] + 1e-9), 1)
            moving = self.stage_mass[stage] * (heading @ lasting + 1e-9)
            offspring = moving * np.exp((self.growth - self.growth.max()) * gap)
            couplings[stage] = moving[:, None] * transport(self.cost, offspring, self.stage_mass[stage + 1])
        return couplings

    @unlocked_property
    def transitions(self) -> np.ndarray:
        """Landmarks × landmarks. The cells that no coupling moves, such as those of the last stage, walk."""
        moved = self.couplings.sum(axis=0)
        counts = moved + (np.maximum(self.stage_mass.sum(axis=0) - moved.sum(axis=1), 0) + 1e-3)[:, None] * self.walk
        return counts / counts.sum(axis=1, keepdims=True)

    @unlocked_property
    def fate_probabilities(self) -> np.ndarray:
        """Landmarks × terminal states."""
        return self.absorbed(self.transitions)

    def flux(self) -> np.ndarray:
        """Give the number of cells that take each step: landmarks × landmarks.

        In a snapshot, cells are few where they pass quickly, so the flux follows the chain's visits from the start.
        Sorting and growth also change the density, so it is the geometric mean of the visits and the cells.
        """
        going_on = self.transitions * (1 - self.absorption.sum(axis=1))[:, None]
        if len(self.gaps):
            return self.mass[:, None] * going_on
        latest = np.quantile(self.pseudotime, _START, weights=self.mass, method="inverted_cdf")
        start = self.mass * (self.pseudotime <= latest)
        visits = np.linalg.solve(np.eye(len(start)) - (1 - 1e-9) * going_on.T, start).clip(0)
        return np.sqrt(self.mass * visits)[:, None] * going_on

    def resampled(self, rng: np.random.Generator) -> Self:
        """Weigh the cells by the Bayesian bootstrap (Rubin 1981), which makes each count a gamma variate."""
        stage_mass = rng.gamma(self.stage_mass)
        untimed = rng.gamma(self.mass - self.stage_mass.sum(axis=0))
        return replace(self, mass=stage_mass.sum(axis=0) + untimed, stage_mass=stage_mass)

    def absorbed(self, transitions: np.ndarray) -> np.ndarray:
        """Solve F = A + (1 − A1) ∘ P F."""
        going_on = (1 - self.absorption.sum(axis=1, keepdims=True)) * transitions
        reached = np.linalg.solve(np.eye(len(going_on)) - (1 - 1e-9) * going_on, self.absorption).clip(1e-30)
        return reached / reached.sum(axis=1, keepdims=True)
