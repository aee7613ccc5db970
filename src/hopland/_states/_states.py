"""The cells of one data set among their landmarks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._cells import Cells, Times
from .._numerics import closest, nearest
from ._landmarks import Landmarks, n_neighbours

SAMPLE_CELLS = 15_000  # so that a population of 0.5% has cells enough to show its own axis
SAMPLE_TILT = 4.0  # the last stage gives this many times the cells of the first, since states multiply with time


@dataclass(frozen=True)
class States:
    """What pseudotime, terminal states and fates all start from."""

    z: np.ndarray  # cells × dimensions
    times: Times | None
    sample: np.ndarray  # rows of distinct cells, in an order that ignores the order of the rows
    landmarks: Landmarks

    @cached_property
    def cells(self) -> Cells:
        """The coordinates, for passes in blocks."""
        return Cells.of(self.z)

    @cached_property
    def landmark(self) -> np.ndarray:
        """Each cell's nearest landmark."""
        return self.cells.gather(lambda z: closest(z, self.landmarks.points))

    @cached_property
    def mass(self) -> np.ndarray:
        """The number of cells at each landmark."""
        return np.bincount(self.landmark, minlength=len(self.landmarks.points))

    @cached_property
    def stages(self) -> np.ndarray:
        """The stages that have cells."""
        return np.empty(0, int) if self.times is None else np.unique(self.times.stage[self.times.known])

    @cached_property
    def stage_mass(self) -> np.ndarray:
        """Stages × landmarks: the number of cells."""
        if self.times is None:
            return np.zeros((0, len(self.mass)))
        counts = [
            np.bincount(self.landmark[self.times.stage == stage], minlength=len(self.mass)) for stage in self.stages
        ]
        return np.array(counts, float)

    @cached_property
    def mean_stage(self) -> np.ndarray:
        """The mean rank of the stages of the cells around each landmark. Where none has a time, it is the last."""
        if self.times is None:
            return np.zeros(len(self.mass))
        to_come = (len(self.stages) - 1 - np.searchsorted(self.stages, self.times.stage)) * self.times.known
        return len(self.stages) - 1 - self.around_landmarks(to_come) / (self.around_landmarks(self.times.known) + 1e-4)

    @cached_property
    def vicinity(self) -> np.ndarray:
        """Landmarks × the nearest cells, as positions in the sample. Resampling needs more than a landmark averages."""
        return nearest(self.landmarks.points, self.z[self.sample], 3 * n_neighbours(len(self.sample)) // 2)[1]

    def with_sample(self, rows: np.ndarray) -> Self:
        """Take other rows as the sample. What was worked out from all cells is kept."""
        other = replace(self, sample=rows)
        vars(other).update({name: value for name, value in vars(self).items() if name not in ("sample", "vicinity")})
        return other

    def smooth(self, sampled: np.ndarray, copies: np.ndarray | None = None) -> np.ndarray:
        """Average values of the sampled cells around each landmark, with so many `copies` of each cell."""
        counts = np.ones(self.vicinity.shape, np.float32) if copies is None else copies[self.vicinity]
        weights = np.diff(counts.cumsum(axis=1).clip(max=n_neighbours(len(self.sample))), prepend=np.float32(0)) + 1e-9
        weights /= weights.sum(axis=1, keepdims=True)
        pointers = np.arange(len(weights) + 1) * weights.shape[1]
        return sp.csr_array((weights.ravel(), self.vicinity.ravel(), pointers), (len(weights), len(sampled))) @ sampled

    def around_landmarks(self, values: np.ndarray) -> np.ndarray:
        """Average a value that every cell has around each landmark."""
        return self.smooth(values[self.sample])

    def bootstrap(self, rng: np.random.Generator) -> np.ndarray:
        """Draw the number of copies of each sampled cell."""
        return rng.poisson(size=len(self.sample)).astype(np.float32)

    def resampled_landmarks(self, rng: np.random.Generator) -> Landmarks:
        """Move the landmarks as a bootstrap sample of the cells would. The edges stay."""
        z = self.z[self.sample]
        shift = self.smooth(z, self.bootstrap(rng)) - self.smooth(z)
        return replace(self.landmarks, points=self.landmarks.points + shift)
