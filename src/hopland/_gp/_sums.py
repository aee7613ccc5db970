"""One pass over the cells that gathers all that a regression of each gene on time needs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import pinvh

from .._cells import Cells


@dataclass(frozen=True)
class Sums:
    """Weighted sums over cells, with the covariates regressed out of the functions Φ and the genes x."""

    n_cells: float
    n_covariates: int
    mean: np.ndarray  # per gene
    mean_function: np.ndarray
    gram: np.ndarray  # ΦᵀWΦ
    squared_gram: np.ndarray  # ΦᵀW²Φ
    effective_cells: float
    projections: np.ndarray  # ΦᵀWx
    squares: np.ndarray  # xᵀWx; zero for a constant gene


def weighted_sums(
    cells: Cells, functions: Callable, times: np.ndarray, weights: np.ndarray, covariates: np.ndarray
) -> list[Sums]:
    """Sum in one pass, for each column of `weights`; `times` may have one each. A constant joins the covariates."""
    totals = cells.sum(partial(_block_sums, functions), times, weights, covariates)
    return [_partial_out(covariates.shape[1] + 1, *parts) for parts in zip(*totals, strict=True)]


def _block_sums(
    functions: Callable, x: np.ndarray, times: np.ndarray, weights: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, ...]:
    fixed, x = np.c_[np.ones(len(x)), covariates], x.astype(float)
    design = np.stack([np.c_[fixed, functions(own)] for own in np.atleast_2d(times.T)])
    weighted = weights.T[:, None] * design.mT
    projections = (weighted.reshape(-1, len(x)) @ x).reshape(len(weighted), design.shape[2], -1)
    return weighted @ design, weighted @ weighted.mT, projections, weighted[:, 0] @ np.square(x, out=x)


def _partial_out(n: int, gram: np.ndarray, squared: np.ndarray, projections: np.ndarray, squares: np.ndarray) -> Sums:
    """Regress the first `n` columns of the design out of the rest."""
    inverse, rank = pinvh(gram[:n, :n], rtol=1e-10, return_rank=True)
    residual = np.vstack([-inverse @ gram[:n, n:], np.eye(len(gram) - n)])
    left = squares - np.einsum("cg,cg->g", projections[:n], inverse @ projections[:n])
    return Sums(
        n_cells=gram[0, 0],
        n_covariates=rank,
        mean=projections[0] / gram[0, 0],
        mean_function=gram[0, n:] / gram[0, 0],
        gram=residual.T @ gram @ residual,
        squared_gram=residual.T @ squared @ residual,
        effective_cells=gram[0, 0] ** 2 / squared[0, 0],
        projections=residual.T @ projections,
        squares=np.where(left <= 1e-11 * squares, 0, left),
    )
