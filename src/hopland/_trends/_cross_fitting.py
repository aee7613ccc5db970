"""Cross-fitting over genes: predict a pseudotime without some of the genes that made it, to test those against it.

A gene's noise nudges the pseudotime that it helps to make, and then seems to follow it. The genes are split
into folds, and each fold gets the pseudotime that the main axes of the other folds predict:

    rank(τ) ≈ aₛ + bₛ · PCA(genes outside the fold),

by least squares within each capture time s. On a cycle, the targets are the cosine and the sine of the phase.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.stats import beta, rankdata

from .._cells import Cells
from .._numerics import principal_axes
from ._association import Nuisance, crossed, trend_pvalues

_FOLDS = 5
_MIN_AXES = 3
_MAX_AXES = 20
_SIGNIFICANCE = 1e-3


def gene_folds(names: np.ndarray) -> np.ndarray:
    """Deal the genes into folds by name, whatever their order."""
    return (rankdata(names.astype(str), "ordinal").astype(int) - 1) % _FOLDS


def cross_fit(
    cells: Cells,
    sample: np.ndarray,
    rows: np.ndarray,
    folds: np.ndarray,
    times: np.ndarray,
    period: float | None,
    stage: np.ndarray | None,
) -> np.ndarray:
    """Cells × folds: the order of `times` (or the phase) as the genes of `cells` outside each fold predict it.

    `sample` holds the given `rows` of `cells`.
    Where `times` are known to come from these genes, `stage` numbers the capture times that also went into them,
    and each gets a regression of its own. Otherwise, times that genes predict no better than chance stay as they are.
    """
    known = ~np.isnan(times)
    targets = np.zeros((len(times), 1 if period is None else 2))
    if period is None:
        targets[known, 0] = rankdata(times[known]) / known.sum() - 0.5
    else:
        targets[known] = np.c_[np.cos(2 * np.pi * times / period), np.sin(2 * np.pi * times / period)][known]
    group = np.where(known, 0 if stage is None else crossed(stage), -1)
    # Genes that plainly follow the times predict them best; the rest would only blur the axes.
    all_genes = [(np.arange(sample.shape[1]), times[rows])]
    pvalues = trend_pvalues(Cells.of(sample), all_genes, known[rows, None], Nuisance.none(len(rows)), period)[:, 0]
    if len(following := np.flatnonzero(pvalues < _SIGNIFICANCE / len(pvalues))) > 1:
        cells, sample, folds = cells.genes(following), sample[:, following], folds[following]
    centre, axes = sample.mean(axis=0), _axes(sample, folds)
    design = partial(_design, centre, np.hstack(axes))
    moments = cells.sum(partial(_moments, design, group.max() + 1), group, targets)

    with_targets = moments[..., -targets.shape[1] :]
    owner = np.repeat(np.arange(-1, _FOLDS), [1, *(part.shape[1] for part in axes)])
    coefficients = np.zeros((len(moments), len(owner), _FOLDS, targets.shape[1]))
    predicts = np.ones(_FOLDS, bool)
    for fold in range(_FOLDS):
        columns = np.flatnonzero(np.isin(owner, (-1, fold)))
        inverses = np.linalg.pinv(moments[:, columns][..., columns], rtol=1e-10, hermitian=True)
        coefficients[:, columns, fold] = inverses @ with_targets[:, columns]
        if stage is None:
            constant = np.square(with_targets[0, 0]).sum() / known.sum()
            explained = np.sum(coefficients[0, columns, fold] * with_targets[0, columns]) - constant
            r2 = explained / (np.sum(targets**2) - constant)
            predicts[fold] = beta.sf(r2, (len(columns) - 1) / 2, (known.sum() - len(columns)) / 2) < _SIGNIFICANCE

    predicted = cells.gather(partial(_predict, design, coefficients), group)
    if period is not None:
        predicted = np.arctan2(predicted[..., 1:], predicted[..., :1]) * period / (2 * np.pi)
    return np.where(predicts & known[:, None], predicted[..., 0], times[:, None])


def _axes(sample: np.ndarray, folds: np.ndarray) -> list[np.ndarray]:
    """Give each fold the main axes of the other genes, as genes × axes."""
    sd, axes = sample.std(axis=0), []
    for fold in range(_FOLDS):
        others = (folds != fold) | (folds == fold).all()
        found = principal_axes((sample / sd)[:, others], _MAX_AXES)
        loadings = found.loadings[:, : max(found.n_signal, _MIN_AXES)]
        axes.append(np.zeros((len(sd), loadings.shape[1]), np.float32))
        axes[-1][others] = loadings / sd[others, None] * (folds != fold).any()
    return axes


def _design(centre: np.ndarray, axes: np.ndarray, x: np.ndarray) -> np.ndarray:
    return np.c_[np.ones(len(x)), (x - centre) @ axes]


def _moments(design: Callable, n_groups: int, x: np.ndarray, group: np.ndarray, targets: np.ndarray) -> np.ndarray:
    columns = np.hstack([design(x), targets])
    return np.array([own.T @ own for own in (columns[group == each] for each in range(n_groups))])


def _predict(design: Callable, coefficients: np.ndarray, x: np.ndarray, group: np.ndarray) -> np.ndarray:
    columns, predicted = design(x), np.zeros((len(x), *coefficients.shape[2:]))
    for each, own in enumerate(coefficients):
        predicted[group == each] = np.tensordot(columns[group == each], own, 1)
    return predicted
