"""From a sample of cells and their flow to a network in the data's units."""

from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np

from .._flow import Flow
from .._states import States
from ._course import Course
from ._fit import fit_dynamics
from ._network import Network


class Trained(NamedTuple):
    """A fitted network, and the loss at each step."""

    network: Network
    loss: np.ndarray


@dataclass(frozen=True)
class Training:
    """What the default fit needs besides the cells and their flow. It is stored, so that the fit can be repeated."""

    centre: np.ndarray  # each gene's mean
    scale: np.ndarray  # each gene's SD
    prior: np.ndarray | None  # edges × 2, positions of genes
    prior_strength: float

    def standardise(self, x: np.ndarray) -> np.ndarray:
        """Expression in SDs from the mean."""
        return ((x - self.centre) / self.scale).astype(np.float32)

    def fit(
        self,
        sample: np.ndarray,
        states: States,
        flow: Flow,
        terminal: np.ndarray,
        xp: ModuleType = np,
        min_steps: int = 0,
    ) -> Trained:
        """Fit a network to the flow's sampled cells × genes."""
        course = Course.of(self.standardise(sample), states, flow, terminal)
        dynamics, loss = fit_dynamics(course, self._edge_scale(), xp, min_steps)
        return Trained(Network.from_standardised(dynamics, self.centre, self.scale, course.time_unit), loss)

    def _edge_scale(self) -> np.ndarray | None:
        if self.prior is None:
            return None
        listed = np.eye(len(self.centre), dtype=bool)
        listed[tuple(self.prior.T)] = True
        return np.where(listed | listed.T, 1.0, 1 - self.prior_strength)
