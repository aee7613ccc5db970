"""When each gene comes to differ between the two sides of a branch, and how much of the difference it drives.

Let g(t) be the gap between the mean profiles of the cells bound for either side, at the pseudotime t, and B the effects
of the regulation. A regulator's influence is its share of Σₜ gᵣ(t) Σⱼ Bᵣⱼ gⱼ(t). Its score is that, times a logistic
function of its lead: the time by which its gap opens before those of the other genes on its side.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from ._edges import RegulationFit

_GRID = 40
_BANDWIDTH = 0.04  # of the range of pseudotime
_LEAST_DIFFERENCE, _LEAST_Z = 0.5, 4.0  # in SDs of the cells' noise, and of the resamples
_DECISIVE = 0.25  # of the best score on a side


class Divergence(NamedTuple):
    """One value for each gene."""

    difference: np.ndarray  # the largest, first side less second, in SDs of the cells' noise
    onset: np.ndarray  # the pseudotime at which it first reaches half of that
    influence: np.ndarray  # its share in the difference that the regulation explains


def branch_drivers(
    estimates: Sequence[RegulationFit], sources: np.ndarray, sides: np.ndarray, pseudotime: np.ndarray
) -> dict[str, np.ndarray]:
    """Give the columns of a table with a row for each branch and each gene that differs there.

    The first of the `estimates` is from the cells, and the others are from resamples. `sides` is branches × 2 × fates,
    and `pseudotime` is that of the landmarks, NaN where unknown.
    """
    tables = []
    for branch, pair in enumerate(sides):
        divergences = [_divergence(each, sources, pair, pseudotime) for each in estimates]
        difference, onset, influence = np.swapaxes(divergences, 0, 1)
        size = np.abs(difference[0])
        differs = (size >= _LEAST_DIFFERENCE) & (size >= _LEAST_Z * difference[1:].std(axis=0, ddof=1))
        for side, genes in enumerate((differs & (difference[0] > 0), differs & (difference[0] < 0))):
            if not genes.any():
                continue
            lead = np.median(onset[:, genes], axis=1, keepdims=True) - onset[:, genes]
            score = influence[:, genes] * expit(2 * lead / (np.abs(lead[0]).mean() + 1e-12))
            decides = score > _DECISIVE * score.max(axis=1, keepdims=True)
            columns = {
                "gene": np.flatnonzero(genes),
                "branch": np.full(genes.sum(), branch),
                "side": np.full(genes.sum(), side),
                "decides": decides[0],
                "score": score[0],
                "influence": influence[0, genes],
                "difference": size[genes],
                "onset": onset[0, genes],
                "onset_sd": onset[1:, genes].std(axis=0, ddof=1),
                "lead": lead[0],
                "stability": (decides[1:] == decides[0]).mean(axis=0),
            }
            tables.append(columns)
    if not tables:
        raise ValueError("No gene differs between the fates by more than noise. Check the terminal states.")
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _divergence(estimate: RegulationFit, sources: np.ndarray, sides: np.ndarray, pseudotime: np.ndarray) -> Divergence:
    """Compare the cells bound for two `sides` (2 × fates) at equal pseudotimes. A side that has ended stays put."""
    profiles, known = estimate.profiles, np.flatnonzero(np.isfinite(pseudotime))
    known = known[np.argsort(pseudotime[known])]
    time = pseudotime[known]
    mass = sides @ estimate.chain.fate_probabilities[known, :-1].T * profiles.weight[known] + 1e-30
    ends = [time[np.searchsorted(weight.cumsum(), 0.95 * weight.sum())] for weight in mass]
    grid, curves = np.linspace(time[0], max(ends), _GRID), []
    for weight, end in zip(mass, ends, strict=True):
        kernel = np.exp(-0.5 * np.square((np.minimum(grid, end)[:, None] - time) / (_BANDWIDTH * np.ptp(time) + 1e-12)))
        kernel = (kernel + 1e-12) * weight
        curves.append((kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32) @ profiles.values[known])
    gap, genes = curves[0] - curves[1], np.arange(profiles.values.shape[1])
    difference = gap[np.abs(gap).argmax(axis=0), genes]
    reached = gap / np.where(difference == 0, 1, difference)
    after = np.maximum((reached >= 0.5).argmax(axis=0), 1)
    below, above = reached[after - 1, genes], reached[after, genes]
    onset = grid[after - 1] + (grid[1] - grid[0]) * np.clip((0.5 - below) / np.maximum(above - below, 1e-9), 0, 1)

    influence = np.zeros(len(genes))
    influence[sources] = np.maximum(np.sum(gap[:, sources] * (gap @ estimate.effects(sources).T), axis=0), 0)
    return Divergence(difference, onset, influence / (influence.sum() + 1e-30))
