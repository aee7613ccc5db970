"""The ancestors and descendants of some cells."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _flow, _io
from .._fitting import read_history
from .._numerics import one_blas_thread


@one_blas_thread
def relatives(adata: AnnData, cells: _io.CellNames) -> pd.Series:
    """Give each cell's probability of being an ancestor or a descendant of some cells.

    Cells are destroyed when they are measured, so an ancestor is a cell in the state that the ancestors were in.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.flow`.
    cells
        A cell's name, several, a mask, or `{column: value}`, such as `{"cell_type": "PE", "day": 4.5}`.

    Returns
    -------
    A value for each cell. The given cells have 1, and the others of their time 0. An earlier cell has the share of its
    descendants that are among them, and a later one the share of its ancestors. If they come from several times, a cell
    has its highest share. For a cell without a time, their pseudotimes stand for their times, and it has the
    mean of its shares.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.flow(adata, "time")
    >>> related = hl.get.relatives(adata, {"lineage": "A", "time": 5})
    >>> round(float(related[adata.obs["time"] == 0].mean()), 1)
    0.3
    """
    history = read_history(adata)
    chosen = np.zeros(adata.n_obs, bool)
    chosen[_io.cells_named(adata, cells)] = True
    values = _flow.relatives(history.chain, history.states.landmark, history.cell_stage, chosen)
    return pd.Series(values, adata.obs_names, name="relative")
