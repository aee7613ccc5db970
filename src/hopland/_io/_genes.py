"""The genes that a fit may choose from."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from ._keys import CHOSEN_GENES
from ._names import as_mask, var_column

type GeneMask = str | np.ndarray | pd.Series | Sequence[bool] | None


def check_enough_genes(n_genes: int, where: str = "between cells") -> None:
    """Refuse a matrix in which next to nothing varies."""
    if n_genes < 2:
        raise ValueError(f"Only {n_genes} of the genes vary {where}, and a fit needs at least 2. Give it more genes.")


def chosen_genes(adata: AnnData, mask_var: GeneMask, max_genes: int) -> np.ndarray | None:
    """Give the columns that the user chose to model, by `mask_var` or with `select_genes`, if any."""
    if mask_var is None and CHOSEN_GENES not in adata.var.columns:
        return None
    columns = masked_genes(adata, CHOSEN_GENES if mask_var is None else mask_var)
    if len(columns) > max_genes:
        raise ValueError(
            f"{len(columns):,} genes were chosen, and the limit is {max_genes:,}. "
            f"Choose fewer with `hl.pp.select_genes(adata, n_top_genes={max_genes})` and leave out `mask_var`."
        )
    return columns


def masked_genes(adata: AnnData, mask_var: GeneMask) -> np.ndarray:
    """Positions of the genes under a boolean mask, or under the column of `var` that holds one."""
    mask = as_mask(var_column(adata, mask_var) if isinstance(mask_var, str) else mask_var, adata.var_names)
    if mask is None:
        raise ValueError(f"`mask_var` must be {adata.n_vars} booleans, one a gene, or a column of adata.var of them.")
    return np.flatnonzero(mask)
