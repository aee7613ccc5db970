"""The terminal states, with their support and markers."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io


def terminal_states(adata: AnnData, *, gene_symbols: str | None = None) -> pd.DataFrame:
    """List the states of `obs["hopland_terminal"]` as they now stand.

    A state that you renamed keeps its support and markers. One that you merged has the least support of its parts and
    the markers of all. One that you added has neither until :func:`~hopland.tl.flow` has run.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.flow`, :func:`~hopland.tl.terminal_states` or :func:`~hopland.tl.chn_fit`.
    gene_symbols
        Column of `var` with the names to give the markers by.

    Returns
    -------
    One row a state, with

    `n_cells`
        The cells that are labelled with it.
    `support`
        The probability that a lineage ends there, from how far it lies from the others, its own genes, how far along it
        is and whether it lasts. Under a half, the search would not have accepted it.
    `markers`
        A list of the five genes that set it apart best.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.terminal_states(adata, "time", name_by="lineage")
    >>> hl.get.terminal_states(adata).loc["A", "markers"][0].startswith("A_")
    True
    """
    record = _io.require(adata, _io.TERMINAL)
    for column in (_io.TERMINAL, _io.TERMINAL_FOUND):
        _io.read_slot(adata, _io.TERMINAL, "obs", column)
    labels = _io.read_labels(adata, _io.TERMINAL)
    found = _io.read_labels(adata, _io.TERMINAL_FOUND).set_categories(record["names"]).codes
    markers = _io.shown_names(adata, record["markers"], gene_symbols)
    sizes, rows = np.bincount(found + 1, minlength=len(record["names"]) + 1), []
    for code in range(len(labels.categories)):
        shared = np.bincount(found[labels.codes == code] + 1, minlength=len(sizes))
        parts = np.flatnonzero(shared[1:] > np.minimum(sizes[1:], shared.sum()) / 2)
        best = list(dict.fromkeys(markers[parts].T.ravel()))[: markers.shape[1]]
        rows.append((shared.sum(), min(record["support"][parts], default=np.nan), best))
    return pd.DataFrame(rows, pd.Index(labels.categories, name="state"), ["n_cells", "support", "markers"])
