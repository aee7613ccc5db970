"""Retrace a pseudotime without some of the genes that made it, so that those can be tested against it.

A gene's noise nudges the pseudotime that it helps to make, and then seems to follow it. The genes are split
into folds, and each fold gets the pseudotime that the main axes of the other folds predict.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import pinvh
from scipy.stats import beta, rankdata

from .._cells import Cells
from .._numerics import principal_axes
from ._association import trend_pvalues

_FOLDS = 5
_MIN_AXES = 3
_MAX_AXES = 20
_CELLS_PER_AXIS = 15
_CHANCE = 1e-3


def gene_folds(names: np.ndarray) -> np.ndarray:
    """Deal the genes into folds by name, whatever their order."""
    return (rankdata(names.astype(str), "ordinal").astype(int) - 1) % _FOLDS


def retrace(
    cells: Cells,
    sample: np.ndarray,
    rows: np.ndarray,
    folds: np.ndarray,
    times: np.ndarray,
    period: float | None,
    stages: np.ndarray | None,
) -> np.ndarray:
    """Cells × folds: the order of `times` (or the phase) as the genes of `cells` outside each fold predict it.

    `sample` holds the given `rows` of `cells`.
    Where `times` are known to come from these genes, `stages` marks the capture times that also went into them
    (cells × stages, perhaps none). Otherwise, times that genes predict no better than chance stay as they are.
    """
    known = ~np.isnan(times)
    targets = np.zeros((len(times), 1 if period is None else 2))
    if period is None:
        targets[known, 0] = rankdata(times[known]) / known.sum() - 0.5
    else:
        targets[known] = np.c_[np.cos(2 * np.pi * times / period), np.sin(2 * np.pi * times / period)][known]
    fixed = np.c_[known, np.zeros((len(times), 0), bool) if stages is None else stages]
    # Genes that plainly follow the times retrace them best; the rest would only blur the axes.
    counted, no_covariates = known[rows, None].astype(float), np.zeros((len(rows), 0))
    pvalues = trend_pvalues(Cells.of(sample), np.nan_to_num(times[rows]), counted, no_covariates, period)[:, 0]
    if len(following := np.flatnonzero(pvalues < _CHANCE / len(pvalues))) > 1:
        cells, sample, folds = cells.genes(following), sample[:, following], folds[following]
    centre, axes = sample.mean(axis=0), _axes(sample, folds, known.sum())
    design = partial(_design, centre, np.hstack(axes))
    moments = cells.sum(partial(_moments, design), fixed, targets)

    with_targets = moments[:, -targets.shape[1] :]
    owner = np.repeat(np.arange(-1, _FOLDS), [fixed.shape[1], *(part.shape[1] for part in axes)])
    coefficients, telling = np.zeros((len(owner), _FOLDS, targets.shape[1])), np.zeros(_FOLDS, bool)
    for fold in range(_FOLDS):
        columns = np.flatnonzero(np.isin(owner, (-1, fold)))
        inverse, rank = pinvh(moments[np.ix_(columns, columns)], rtol=1e-10, return_rank=True)
        coefficients[columns, fold] = inverse @ with_targets[columns]
        constant = np.square(with_targets[0]).sum() / known.sum()
        share = (np.sum(coefficients[columns, fold] * with_targets[columns]) - constant) / (
            np.sum(targets**2) - constant
        )
        telling[fold] = stages is not None or beta.sf(share, (rank - 1) / 2, (known.sum() - rank) / 2) < _CHANCE

    predicted = cells.gather(partial(_predict, design, coefficients), fixed)
    if period is not None:
        predicted = np.arctan2(predicted[..., 1:], predicted[..., :1]) * period / (2 * np.pi)
    return np.where(telling & known[:, None], predicted[..., 0], times[:, None])


def _axes(sample: np.ndarray, folds: np.ndarray, n_cells: int) -> list[np.ndarray]:
    """Give each fold the main axes of the other genes, as genes × axes."""
    sd, axes = sample.std(axis=0), []
    for fold in range(_FOLDS):
        others = (folds != fold) | (folds == fold).all()
        found = principal_axes((sample / sd)[:, others], int(np.clip(n_cells // _CELLS_PER_AXIS, _MIN_AXES, _MAX_AXES)))
        loadings = found.loadings[:, : max(found.n_signal, _MIN_AXES)]
        axes.append(np.zeros((len(sd), loadings.shape[1]), np.float32))
        axes[-1][others] = loadings / sd[others, None] * (folds != fold).any()
    return axes


def _design(centre: np.ndarray, axes: np.ndarray, x: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    return np.hstack([fixed, (x - centre) @ axes], dtype=float)


def _moments(design: Callable, x: np.ndarray, fixed: np.ndarray, targets: np.ndarray) -> np.ndarray:
    columns = np.hstack([design(x, fixed), targets])[fixed[:, 0]]
    return columns.T @ columns


def _predict(design: Callable, coefficients: np.ndarray, x: np.ndarray, fixed: np.ndarray) -> np.ndarray:
    return np.tensordot(design(x, fixed), coefficients, 1)
