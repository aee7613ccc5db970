"""What one perturbation does to the other genes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._io._perturbations import stored_perturbation


def perturbation(adata: AnnData, name: str, *, gene_symbols: str | None = None) -> pd.DataFrame:
    """Give the change in each gene that a perturbation is predicted to cause, the largest first.

    It is the change in mean expression over all cells where they end, so it holds both the direct effects on targets
    and those of cells that take another fate or stall.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.perturb`.
    name
        A row of the table that it last returned.
    gene_symbols
        Column of `var` with the names to give the genes by.

    Returns
    -------
    One row a gene, with its `change` in the units of the expression, and whether it was `held`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time", regulators=["A_1", "B_1", "C_1"])
    >>> hl.tl.fates(adata)
    >>> screen = hl.tl.perturb(adata)
    >>> bool(hl.get.perturbation(adata, "A_1").loc["A_2", "change"] < 0)
    True
    """
    record, row = stored_perturbation(adata, name)
    held = _io.read_fit(adata).preprocessing.genes[~np.isnan(record["levels"][row])]
    columns = {"change": record["changes"][row], "held": pd.Index(record["genes"]).isin(held)}
    table = pd.DataFrame(columns, pd.Index(_io.shown_names(adata, record["genes"], gene_symbols), name="gene"))
    return table.sort_values("change", key=np.abs, ascending=False, kind="stable")
