"""Cells that are ahead of or behind their capture time."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._delorean import Model
from .._io._orderings import capture_times


def timing(adata: AnnData, *, key: str = _io.DELOREAN) -> pd.DataFrame:
    """List the cells that have a capture time, from the furthest ahead of it to the furthest behind.

    Parameters
    ----------
    adata
        After `hl.tl.delorean`.
    key
        The `key_added` of that call.

    Returns
    -------
    One row a cell, with `capture_time`, `pseudotime`, its interval `lower` and `upper`, and

    `lead`
        Pseudotime less capture time.
    `lead_in_sigmas`
        The same in units of its stage's `sigma_tau`. Beyond about 2, a cell is unusual for its capture time.
    `timing`
        "ahead" or "behind" if the interval excludes the capture time, else "on time".

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.delorean(adata, "time")
    >>> hl.get.timing(adata)["timing"].iloc[[0, -1]].tolist()
    ['ahead', 'behind']
    """
    model = _io.require(adata, key, _io.DELOREAN).decode("model", Model)
    captured = capture_times(adata, _io.read_preprocessing(adata, key)).values
    columns = {name: _io.obs_column(adata, _io.delorean_column(key, name)) for name in ("pseudotime", "lower", "upper")}
    table = pd.DataFrame({"capture_time": captured} | columns)
    table["lead"] = table["pseudotime"] - captured
    table["lead_in_sigmas"] = model.lead_in_sigmas(captured, table["pseudotime"].to_numpy())
    side = 1 + (table["lower"] > captured).to_numpy(int) - (table["upper"] < captured).to_numpy(int)
    table["timing"] = pd.Categorical.from_codes(side, pd.Index(["behind", "on time", "ahead"]), ordered=True)
    return table[~np.isnan(captured)].sort_values("lead", ascending=False, kind="stable")
