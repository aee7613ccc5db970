"""Traces of parts that were prepared one by one and then joined."""

import numpy as np
from scipy.stats import iqr

from ._cells import Cells
from ._moments import Moments

_FOLD = np.log(2)  # Totals that differ by less pass for a difference in depth.
_SAME_TOTAL = 0.02  # the spread of the log totals among cells that were normalised together
_RUNS, _CELLS_PER_RUN = 8, 32
_FEWEST_CELLS = 10
_EXPECTED = 5.0  # A gene is expected in a batch if its mean there should be so many standard errors above 0.
_FEWEST_ABSENT = 3


def part_totals(cells: Cells, unit: float, batch: np.ndarray) -> np.ndarray | None:
    """Give the totals that parts of the cells were normalised to, if they are far apart.

    The parts are the batches, or else groups of cells that have one and the same total.
    """
    # A few runs of rows are quick to read from a disk, and they meet each part whether or not the parts were shuffled.
    starts = np.linspace(0, cells.n_cells, _RUNS, endpoint=False).astype(int)
    rows = np.unique(np.minimum(starts[:, None] + np.arange(_CELLS_PER_RUN), cells.n_cells - 1))
    sums = cells.unlogged_sums(rows, unit)
    seen = np.isfinite(sums) & (sums > 0)
    totals = np.log(sums[seen])
    ascending = np.sort(totals)
    by_total = np.split(ascending, 1 + np.flatnonzero(np.diff(ascending) > _FOLD))
    by_batch = [totals[batch[rows[seen]] == each] for each in np.unique(batch)]
    # If genes were filtered after normalising, the totals of a batch are only roughly equal.
    for parts, widest in ((by_total, _SAME_TOTAL), (by_batch, _FOLD / 2)):
        typical = np.unique([np.median(part) for part in parts if len(part) >= _FEWEST_CELLS and iqr(part) < widest])
        if len(typical) > 1 and np.ptp(typical) > _FOLD:
            return np.exp(typical)
    return None


def unmeasured_genes(moments: Moments, batch: np.ndarray, stage: np.ndarray) -> np.ndarray:
    """Mark the genes that an outer join filled with zeros in some batch, given each group's `batch` and `stage`.

    A batch may also lack a cell type, and so its markers. But then most of those are rare in it, not absent.
    """
    unmeasured = np.zeros(moments.means.shape[1], bool)
    sums = moments.counts[:, None] * moments.means
    stages, position = np.unique(stage, return_inverse=True)
    in_stage = position == np.arange(len(stages))[:, None]
    stage_means = in_stage @ sums / (in_stage @ moments.counts)[:, None]
    for each in np.unique(batch):
        own = batch == each
        found = np.abs(sums[own]).sum(axis=0)
        expected = moments.counts[own] @ stage_means[position[own]]
        is_expected = expected > _EXPECTED * np.sqrt(moments.variance * moments.counts[own].sum())
        absent = is_expected & (found == 0)
        rare = is_expected & (found > 0) & (found < expected / 10)
        if absent.sum() >= max(_FEWEST_ABSENT, 2 * rare.sum()):
            unmeasured |= found == 0
    return unmeasured


def centred_by_stage(moments: Moments, stage: np.ndarray) -> bool:
    """Whether the stages' means agree far better than those of random groups of cells would."""
    degrees = len(np.unique(stage[stage >= 0])) - 1
    n_genes = len(moments.within)
    if degrees * n_genes < 20:
        return False  # So few means may agree by chance.
    chance = degrees * moments.variance / moments.counts[stage >= 0].sum()
    return bool(np.mean(moments.between(stage) / chance) < -3 / 4)
