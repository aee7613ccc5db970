"""Per-gene offsets between batches, told apart from change over time."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .._numerics import principal_axes
from ._cells import Cells
from ._genes import varying
from ._moments import Moments

_N_AXES = 10
_AXIS_CELLS = 3000


def without_batches(
    cells: Cells,
    moments: Moments,
    sample: np.ndarray,
    rows: np.ndarray,
    batch: np.ndarray,
    group_batch: np.ndarray,
    group_stage: np.ndarray,
) -> tuple[Cells, Moments, np.ndarray]:
    """Remove the offsets of each cell's `batch` from the cells, their moments and the `sample` of their `rows`.

    Genes that only mark a batch are constant then, and are dropped.
    """
    few = sample[:_AXIS_CELLS]
    centred = few - pd.DataFrame(few).groupby(batch[rows[:_AXIS_CELLS]]).transform("mean").to_numpy()
    offsets = batch_offsets(moments, group_batch, group_stage, centred).astype(np.float32)
    moments = replace(moments, means=moments.means - offsets[group_batch])
    left = np.flatnonzero(varying(moments))
    cells = replace(cells, batch=batch, offsets=offsets)
    sample -= offsets[batch[rows]]
    return cells.genes(left), moments.genes(left), sample.take(left, axis=1)


def batch_offsets(
    moments: Moments, batch: np.ndarray, stage: np.ndarray, within_batches: np.ndarray | None
) -> np.ndarray:
    """Offsets (batches × genes), from the `batch` and `stage` of each group in `moments`.

    Batches are compared at the stages that they share, and what could be either batch or time stays in.
    A batch with no times cannot be compared so. It loses its difference from the others except along the axes
    on which cells also vary `within_batches` (a sample, centred by batch), where the difference may be biology.
    """
    in_batch = np.eye(batch.max() + 1)[batch]
    timed = stage >= 0
    offsets = np.zeros((in_batch.shape[1], moments.means.shape[1]))
    has_times = in_batch[timed].any(axis=0)
    if timed.any():
        weight = np.sqrt(moments.counts[timed])[:, None]
        stages = weight * (stage[timed, None] == np.unique(stage[timed]))
        stages /= np.linalg.norm(stages, axis=0)
        design = weight * in_batch[timed]
        design -= stages @ (stages.T @ design)
        # With this scaling, the least-norm solution leaves the mean of each set of linked batches where it was.
        scale = 1 / np.sqrt(np.maximum(moments.counts[timed] @ in_batch[timed], 1))
        offsets = scale[:, None] * np.linalg.pinv(design * scale, rtol=1e-6) @ (weight * moments.means[timed])
    if not has_times.all():
        members = in_batch[:, ~has_times].T * moments.counts
        others = moments.counts * (has_times[batch] if timed.any() else 1)
        centre = others @ (moments.means - offsets[batch]) / others.sum()
        offsets[~has_times] = members @ moments.means / members.sum(axis=1, keepdims=True) - centre
        if within_batches is not None:
            sd = np.sqrt(moments.variance)
            axes = principal_axes(within_batches / sd, _N_AXES)
            biology = axes.loadings[:, : axes.n_signal]
            offsets[~has_times] -= offsets[~has_times] / sd @ biology @ biology.T * sd
    return offsets
