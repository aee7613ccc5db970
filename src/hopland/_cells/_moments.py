"""Means and variances of every gene, by group of cells, from one pass."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp

from ._blocks import Blocks
from ._columns import column_panels, is_column_major
from ._matrix import Matrix, is_sparse

_STORED_PER_CELL = 2000  # about as many genes as are seen in one cell


@dataclass(frozen=True)
class Moments:
    """Sufficient statistics for gene means and variances."""

    counts: np.ndarray  # cells in each group
    means: np.ndarray  # groups × genes
    within: np.ndarray  # per gene, the sum of squares about the groups' means

    @property
    def mean(self) -> np.ndarray:
        """Mean of each gene."""
        return self.counts @ self.means / self.counts.sum()

    @property
    def variance(self) -> np.ndarray:
        """Variance of each gene, with ddof = 1."""
        return (self.within + self.counts @ (self.means - self.mean) ** 2) / (self.counts.sum() - 1)

    def genes(self, positions: np.ndarray) -> Self:
        """Keep some genes."""
        return type(self)(self.counts, self.means[:, positions], self.within[positions])

    def between(self, labels: np.ndarray) -> np.ndarray:
        """Variance of each gene's mean across the `labels` of the groups, less what chance gives. −1 is no label."""
        members = (labels == np.unique(labels[labels >= 0])[:, None]) * self.counts
        sizes = members.sum(axis=1)
        means = members @ self.means / sizes[:, None]
        spread = sizes @ (means - sizes @ means / sizes.sum()) ** 2
        chance = (len(sizes) - 1) * self.within / max(self.counts.sum() - len(self.counts), 1)
        return (spread - chance) / sizes.sum()


def group_moments(matrix: Matrix, group: np.ndarray) -> Moments:
    """Summarise all genes. `group` numbers the cells' groups from 0, with none empty."""
    counts = np.bincount(group)
    sums = partial(_sums, len(counts))
    if is_column_major(matrix):
        total = np.hstack([sums(panel, group) for panel in column_panels(matrix, np.arange(matrix.shape[1]))])
    else:
        width = min(matrix.shape[1], _STORED_PER_CELL) if is_sparse(matrix) else matrix.shape[1]
        total = Blocks(matrix, (group,), width).sum(sums)
    means = total[:-1] / counts[:, None]
    with np.errstate(invalid="ignore"):  # The caller reports infinite input.
        return Moments(counts, means, np.maximum(total[-1] - counts @ means**2, 0))


def _sums(n_groups: int, block: Matrix, group: np.ndarray) -> np.ndarray:
    """One row of sums for each group, then the sums of squares."""
    n_cells, n_genes = block.shape
    if not sp.issparse(block):
        x = block.astype(float)
        members = sp.csc_array((np.ones(n_cells), group, np.arange(n_cells + 1)), shape=(n_groups, n_cells))
        return np.vstack([members @ x, np.einsum("ij,ij->j", x, x)])
    if not block.has_canonical_format:
        block = block + sp.csr_array(block.shape)  # This adds up duplicate entries without sorting them.
    # Giving each group its own range of columns turns the grouped sums into one matrix-vector product.
    values, ones = block.data.astype(float), np.ones(n_cells)
    shifted = block.indices + np.repeat(group.astype(block.indices.dtype) * n_genes, np.diff(block.indptr))
    sums = sp.csc_array((values, shifted, block.indptr), shape=(n_groups * n_genes, n_cells)) @ ones
    squares = sp.csc_array((values**2, block.indices, block.indptr), shape=(n_genes, n_cells)) @ ones
    return np.vstack([sums.reshape(n_groups, n_genes), squares])
