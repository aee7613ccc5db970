"""The space of cell states."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._cells import Cells
from .._numerics import in_tiles
from ._clock import Clock
from ._embedding import Embedding
from ._nuisance import DEPTH_CELLS, DepthEffect, condition_offsets

_CLOCK_CELLS = 3000


@dataclass(frozen=True)
class StateSpace:
    """An embedding, freed of depth and condition, with the clock as its last axis if there were capture times."""

    embedding: Embedding
    clock: Clock | None
    # Labels often carry a batch effect too. A heavier clock would give each sample landmarks of its own.
    clock_weight: float = 0.3
    depth: DepthEffect | None = None
    condition_offsets: np.ndarray | None = None  # conditions × dimensions
    stretch: np.ndarray | None = None  # dimensions; it restores a total variance of 1 after those corrections

    @classmethod
    def fit(cls, embedding: Embedding, x: np.ndarray, times: np.ndarray, clock_genes: np.ndarray) -> Self:
        """Add the clock, from shuffled cells × genes and their times, which are NaN where unknown."""
        known = np.flatnonzero(~np.isnan(times))[:_CLOCK_CELLS]
        if len(np.unique(times[known])) < 2:
            return cls(embedding, None)
        scaled = embedding.scaled(x[known])
        return cls(embedding, Clock.fit(scaled, embedding.coordinates(scaled), times[known], clock_genes))

    def without_depth(self, cells: Cells, sample: np.ndarray, rows: np.ndarray) -> Self:
        """Learn the effect of depth from the `sample` of some `rows`, if the values show it."""
        rows = rows[:DEPTH_CELLS]
        if cells.offsets is None or cells.batch is None:
            return replace(self, depth=DepthEffect.fit(sample[:DEPTH_CELLS], self.transform))
        offsets = cells.offsets[cells.batch[rows]]
        measured = replace(cells, offsets=None).take(rows)
        return replace(self, depth=DepthEffect.fit(measured, lambda x: self.transform(x - offsets)))

    def finish(self, z: np.ndarray, sample: np.ndarray, condition: np.ndarray | None) -> Self:
        """Learn the conditions' offsets and the final scale from the `sample` of rows of `z`, and apply both to it."""
        sampled = z[sample]
        offsets = None
        if condition is not None:
            offsets = condition_offsets(z, condition + 1, condition.max() + 2)[1:]
            sampled -= np.pad(offsets, [(0, 1), (0, 0)])[condition[sample]]
        n_dimensions = z.shape[1] - (self.clock is not None)
        stretch = np.ones(z.shape[1], np.float32)
        stretch[:n_dimensions] = 1 / np.sqrt(sampled[:, :n_dimensions].var(axis=0).sum() + 1e-12)
        space = replace(self, condition_offsets=offsets, stretch=stretch)
        space._adjust(z, condition)
        return space

    def place(self, cells: Cells, condition: np.ndarray | None = None) -> np.ndarray:
        """Give cells × dimensions. A `condition` of −1 is one that has no offset."""
        if self.depth is None:
            z = cells.gather(self.transform)
        else:
            # Depth shows only in the values as they were measured, so the batches' offsets come off later.
            batch = np.zeros(cells.n_cells, np.int8) if cells.batch is None else cells.batch
            z = replace(cells, offsets=None).gather(_AtTypicalDepth(self, cells.offsets), batch)
        self._adjust(z, condition)
        return z

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Give the coordinates of cells × genes, before any correction."""
        return in_tiles(self._transform, x)

    def _transform(self, x: np.ndarray) -> np.ndarray:
        scaled = self.embedding.scaled(x)
        z = self.embedding.coordinates(scaled)
        return z if self.clock is None else np.column_stack([z, self.clock_weight * self.clock.read(scaled, z)])

    def _adjust(self, z: np.ndarray, condition: np.ndarray | None) -> None:
        if self.condition_offsets is not None and condition is not None:
            z -= np.pad(self.condition_offsets, [(0, 1), (0, 0)])[condition]
        if self.stretch is not None:
            z *= self.stretch


@dataclass(frozen=True)
class _AtTypicalDepth:
    """Places a block of measured cells. Unlike a closure, it can be sent to another process."""

    space: StateSpace
    batch_offsets: np.ndarray | None

    def __call__(self, x: np.ndarray, batch: np.ndarray) -> np.ndarray:
        assert self.space.depth is not None
        z = self.space.transform(x if self.batch_offsets is None else x - self.batch_offsets[batch])
        return self.space.depth.remove(z, x)
