"""The design of the experiment: which cells were captured when, and in which batch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.sparse.csgraph import connected_components

from .._cells import Times
from .._feedback import warn
from ._expression import check_not_empty
from ._names import listing, obs_column
from ._time_labels import TimeScale, parse_times

_MAX_BATCHES = 200


@dataclass(frozen=True)
class Design:
    """Cells grouped by stage and batch. Without times or batches, there is one of each."""

    times: Times | None
    time_scale: TimeScale | None
    batch: np.ndarray  # per cell
    batch_names: np.ndarray
    group: np.ndarray  # per cell
    group_stage: np.ndarray  # −1 for cells without a time
    group_batch: np.ndarray


def read_design(adata: AnnData, time_key: str | None, batch_key: str | None, *, need_times: bool) -> Design:
    """Read and check the time and batch columns."""
    check_not_empty(adata)
    times, scale = _read_times(adata, time_key, need_times)
    stage = np.full(adata.n_obs, -1) if times is None else times.stage
    batch, names = np.zeros(adata.n_obs, int), np.array([""], object)
    if batch_key is not None:
        batch, names = fitted_batches(adata, batch_key)
    group, pairs = pd.factorize((stage.astype(int) + 1) * len(names) + batch, sort=True)
    design = Design(times, scale, batch, names, group, pairs // len(names) - 1, pairs % len(names))
    if times is not None:
        _check_batches_share_times(design, f"adata.obs[{batch_key!r}]", f"adata.obs[{time_key!r}]")
    return design


def fitted_batches(adata: AnnData, batch_key: str) -> tuple[np.ndarray, np.ndarray]:
    """Read batches that are each to get an offset, and refuse too many."""
    batch, names = read_batches(adata, batch_key)
    if len(names) > _MAX_BATCHES:
        raise ValueError(
            f"adata.obs[{batch_key!r}] has {len(names):,} batches, and the limit is {_MAX_BATCHES}. "
            "Name a coarser column, such as the sequencing run."
        )
    return batch, names


def read_batches(adata: AnnData, batch_key: str) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's position in the sorted batch names, and those names."""
    column = obs_column(adata, batch_key)
    codes, labels = pd.factorize(column)
    if (codes < 0).any():
        raise ValueError(
            f"adata.obs[{batch_key!r}] has no batch for {listing(adata.obs_names[codes < 0], 3)}. "
            "Give those cells a batch, or remove them."
        )
    names, position = np.unique(np.array([str(label) for label in labels], object), return_inverse=True)
    return position[codes], names


def _check_batches_share_times(design: Design, batch_slot: str, time_slot: str) -> None:
    """Batches can be compared only through a chain of shared times. Say where there is none."""
    timed = design.group_stage >= 0
    batches, row = np.unique(design.group_batch[timed], return_inverse=True)
    if len(batches) < 2:
        return
    names, present = design.batch_names[batches], np.zeros((len(batches), design.group_stage.max() + 1))
    present[row, design.group_stage[timed]] = 1
    n_sets, linked = connected_components(present @ present.T)
    if n_sets == len(names):
        raise ValueError(
            f"Batch and time cannot be told apart: no two batches of {batch_slot} ({listing(names)}) "
            f"share a time in {time_slot}. Leave out `batch_key`."
        )
    if n_sets > 1:
        sets = "; ".join(listing(names[linked == each], 4) for each in range(n_sets))
        warn(
            f"The batches of {batch_slot} fall into {n_sets} sets that share no time in {time_slot}: {sets}. "
            "Offsets are removed within each set. Differences between the sets cannot be told from time, and stay in."
        )


def _read_times(adata: AnnData, time_key: str | None, need_times: bool) -> tuple[Times | None, TimeScale | None]:
    if time_key is None:
        if need_times:
            raise ValueError("This needs a `time_key` with the capture times. `hl.tl.chn_fit` works without times.")
        return None, None
    values, scale = parse_times(obs_column(adata, time_key))
    times = Times.of(values)
    if len(times.stage_times) > 1:
        return times, scale
    problem = f"adata.obs[{time_key!r}] has {'only one' if len(times.stage_times) else 'no'} time point"
    if need_times:
        raise ValueError(f"{problem}, and this needs two or more. `hl.tl.chn_fit` works without times.")
    warn(f"{problem}, so the fit goes on without times.")
    return None, None
