"""The space of cell states."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._numerics import in_tiles
from ._clock import Clock
from ._embedding import Embedding

_CLOCK_CELLS = 3000


@dataclass(frozen=True)
class StateSpace:
    """An embedding, with the clock as its last axis if there were capture times."""

    embedding: Embedding
    clock: Clock | None
    # Labels often carry a batch effect too. A heavier clock would give each sample landmarks of its own.
    clock_weight: float = 0.3

    @classmethod
    def fit(cls, embedding: Embedding, x: np.ndarray, times: np.ndarray, clock_genes: np.ndarray) -> Self:
        """Add the clock, from shuffled cells × genes and their times, which are NaN where unknown."""
        known = np.flatnonzero(~np.isnan(times))[:_CLOCK_CELLS]
        if len(np.unique(times[known])) < 2:
            return cls(embedding, None)
        scaled = embedding.scaled(x[known])
        return cls(embedding, Clock.fit(scaled, embedding.coordinates(scaled), times[known], clock_genes))

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Cells × dimensions."""
        return in_tiles(self._transform, x)

    def _transform(self, x: np.ndarray) -> np.ndarray:
        scaled = self.embedding.scaled(x)
        z = self.embedding.coordinates(scaled)
        return z if self.clock is None else np.column_stack([z, self.clock_weight * self.clock.read(scaled, z)])
