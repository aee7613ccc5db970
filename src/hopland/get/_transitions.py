"""Where the groups of one time are at another."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._fitting import read_history
from .._flow import group_transitions
from .._numerics import one_blas_thread

_NO_CELL = 1e-9


@one_blas_thread
def transitions(adata: AnnData, groupby: str, *, start: object = None, stop: object = None) -> pd.DataFrame:
    """Give the share of each group's cells that is in each group at another capture time.

    The shares are those of the flow's transport, multiplied over the times in between. After subsetting, they are
    those of the cells that are left. Cells of a lineage that the other sample lacks stay in their group.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.flow`, with capture times.
    groupby
        Column of `obs` with the groups, such as cell types.
    start
        A capture time, as its label or its number. The default is the first.
    stop
        Another. The default is the last. If it is before `start`, the table shows where the groups came from.

    Returns
    -------
    A row for each group that has cells at `start`, and a column for each group. The rows sum to 1. If cells
    without a label take a share, it is in a last column, `"NA"`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.flow(adata, "time")
    >>> table = hl.get.transitions(adata, "lineage", start=4, stop=5)
    >>> bool(table.loc["A", "A"] > 0.95)
    True
    """
    history = read_history(adata)
    first = history.stage(start, "start", default=0)
    second = history.stage(stop, "stop", default=-1)
    if first == second:
        raise ValueError(f"`start` and `stop` are the same time. The times are {_io.listing(history.labels, 20)}.")
    labels = history.groups(groupby)
    counts = history.counts(labels)
    if not counts[first, :, :-1].any():
        raise ValueError(f"No cell of {history.labels[first]!r} has a label in adata.obs[{groupby!r}].")
    moved = group_transitions(history.chain, counts, min(first, second), max(first, second))
    moved = moved if first < second else moved.T
    moved += np.diag(moved.sum(axis=1) < _NO_CELL)
    shares = moved[:-1] / moved[:-1].sum(axis=1, keepdims=True)
    table = pd.DataFrame(shares, labels.categories.rename(groupby), [*labels.categories, "NA"])
    table = table[counts[first, :, :-1].any(axis=0)]
    return table if table.iloc[:, -1].max() > _NO_CELL else table.iloc[:, :-1]
