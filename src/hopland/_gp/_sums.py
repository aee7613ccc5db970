"""One pass over the cells that gathers all that a regression of each gene needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._cells import Cells

_SUMS_AT_ONCE = 2**22  # every block of cells makes this many, so more genes take another pass
_FEWEST_GENES = 512
_LEAST_WEIGHT = 1e-3  # a cell with less is left out of a set, which spares most of the work for many lineages


@dataclass(frozen=True)
class Sums:
    """Weighted sums over a set of cells, for the columns D of a design and the genes x."""

    gram: np.ndarray  # DᵀWD
    projections: np.ndarray  # DᵀWx, columns × genes
    squares: np.ndarray  # xᵀWx
    totals: np.ndarray  # of x, before anything is regressed out
    detections: np.ndarray  # cells in which x is not 0
    n_cells: float
    n_removed: int = 0  # the rank of what has been regressed out

    @property
    def mean(self) -> np.ndarray:
        """Mean of each gene."""
        return self.totals / max(self.n_cells, _LEAST_WEIGHT)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            *(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def combined(self, mixing: np.ndarray) -> Self:
        """Give the sums for the design D · mixing."""
        return replace(self, gram=mixing.T @ self.gram @ mixing, projections=mixing.T @ self.projections)

    def whitening(self, columns: slice) -> np.ndarray:
        """Give the map from some columns to an orthonormal basis of their span."""
        values, vectors = np.linalg.eigh(self.gram[columns, columns])
        kept = values > 1e-9 * max(self.n_cells, values.max(initial=0))
        return vectors[:, kept] / np.sqrt(values[kept])

    def without(self, n_columns: int) -> Self:
        """Regress the first columns out of the others and of the genes. A gene that they explain gets squares of 0."""
        whitening = self.whitening(slice(n_columns))
        cross, explained = whitening.T @ self.gram[:n_columns, n_columns:], whitening.T @ self.projections[:n_columns]
        left = self.squares - np.einsum("cg,cg->g", explained, explained)
        return replace(
            self,
            gram=self.gram[n_columns:, n_columns:] - cross.T @ cross,
            projections=self.projections[n_columns:] - cross.T @ explained,
            squares=np.where(left <= 1e-10 * self.squares, 0, left),
            n_removed=self.n_removed + whitening.shape[1],
        )


def weighted_sums(
    cells: Cells,
    functions: Callable,
    times: np.ndarray,
    weights: np.ndarray,
    covariates: np.ndarray,
    groups: sp.csr_array | None = None,
) -> list[Sums]:
    """Sum over the cells, for each column of `weights`. `times` may have a column for each, too.

    The design is D = [1, covariates, groups, functions(times)]. The `groups` are sparse indicators, as of batches,
    so that their number adds next to nothing to the cost.
    """
    groups = sp.csr_array((cells.n_cells, 0)) if groups is None else groups
    times = times.reshape(cells.n_cells, -1)
    n_columns = 1 + covariates.shape[1] + groups.shape[1] + functions(times[:1, 0]).shape[1]
    n_passes = -(-cells.n_genes // max(_SUMS_AT_ONCE // (n_columns * weights.shape[1]), _FEWEST_GENES))
    passes = [
        cells.genes(genes).sum(partial(_gene_sums, functions), times, weights, covariates, groups)
        for genes in np.array_split(np.arange(cells.n_genes), n_passes)
    ]
    sums = []
    for which, by_gene in enumerate(np.concatenate(passes, axis=2)):
        gram = _gram(functions, times[:, which % times.shape[1]], weights[:, which], covariates, groups)
        sums.append(Sums(gram, by_gene[:-2], by_gene[-2], by_gene[0], by_gene[-1], gram[0, 0]))
    return sums


def _gene_sums(
    functions: Callable,
    x: np.ndarray,
    times: np.ndarray,
    weights: np.ndarray,
    covariates: np.ndarray,
    groups: sp.csr_array,
) -> np.ndarray:
    """Give sets × (the columns of the design, then the squares and the detections) × genes."""
    weights = np.where(weights >= _LEAST_WEIGHT, weights, 0).astype(float).T
    n_fixed, n_groups, shared = 1 + covariates.shape[1], groups.shape[1], functions(times[:, 0])
    sums = np.zeros((len(weights), n_fixed + n_groups + shared.shape[1] + 2, x.shape[1]))
    sums[:, -1] = weights.astype(np.float32) @ (x != 0).astype(np.float32)
    x, dense = x.astype(float), np.r_[:n_fixed, n_fixed + n_groups : sums.shape[1] - 2]

    def design(which: np.integer, rows: np.ndarray | slice) -> np.ndarray:
        values = shared[rows] if times.shape[1] == 1 else functions(times[rows, which])
        return weights[which, rows] * np.vstack([np.ones(len(values)), covariates[rows].T, values.T])

    # One product serves all the large sets. A small one is quicker on a copy of its own rows.
    is_large = 3 * np.count_nonzero(weights, axis=1) >= len(x)
    if len(large := np.flatnonzero(is_large)):
        products = np.vstack([design(which, slice(None)) for which in large]) @ x
        sums[np.ix_(large, dense)] = products.reshape(len(large), len(dense), -1)
    for which in np.flatnonzero(~is_large):
        rows = np.flatnonzero(weights[which])
        sums[which, dense] = design(which, rows) @ x[rows]
    by_group = groups.tocsc()
    for column, rows in enumerate(np.split(by_group.indices, by_group.indptr[1:])[:-1], n_fixed):
        if len(rows):
            sums[:, column] = weights[:, rows] @ x[rows]
    sums[:, -2] = weights @ np.square(x, out=x)
    return sums


def _gram(
    functions: Callable, times: np.ndarray, weights: np.ndarray, covariates: np.ndarray, groups: sp.csr_array
) -> np.ndarray:
    members, n_fixed, total = np.flatnonzero(weights >= _LEAST_WEIGHT), 1 + covariates.shape[1], 0.0
    for rows in np.array_split(members, 1 + len(members) // 2**14):
        root = np.sqrt(weights[rows, None].astype(float))
        dense = np.hstack([root, root * covariates[rows], root * functions(times[rows])])
        sparse = (groups[rows] * root).tocsr()
        cross = sparse.T @ dense
        total = total + np.block([[dense.T @ dense, cross.T], [cross, (sparse.T @ sparse).toarray()]])
    order = np.r_[:n_fixed, dense.shape[1] : len(cross) + dense.shape[1], n_fixed : dense.shape[1]]
    return np.asarray(total)[np.ix_(order, order)]
