"""How a fit read its AnnData, and the same reading again for a later tool or a query."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cells import Cells, Times
from .._feedback import warn
from ._design import read_batches
from ._expression import expression
from ._names import UnknownNameError, check_unique, listing, obs_column
from ._records import read
from ._time_labels import TimeScale


@dataclass(frozen=True)
class Preprocessing:
    """How a fit read its AnnData. It is stored with the fit, and later tools follow it."""

    genes: np.ndarray
    dropped_genes: np.ndarray  # constant, also within each batch, or seen in one cell
    layer: str | None
    time_key: str | None
    time_scale: TimeScale | None
    batch_key: str | None
    batch_names: np.ndarray | None
    batch_offsets: np.ndarray | None  # batches × genes

    def of(self, genes: np.ndarray) -> Self:
        """Keep the genes at these positions, or under this mask."""
        offsets = None if self.batch_offsets is None else self.batch_offsets[:, genes]
        return replace(self, genes=self.genes[genes], batch_offsets=offsets)


def read_preprocessing(adata: AnnData, step: str) -> Preprocessing:
    """Read how the fit in `uns[step]` read its AnnData."""
    return read(adata, step, "recipe", Preprocessing)


def transform(adata: AnnData, preprocessing: Preprocessing) -> Cells:
    """Read the genes of a fit from its own AnnData, a subset of its cells, or a query.

    Cells of a batch that the fit saw lose that batch's offsets; other cells are read as they are.
    """
    cells = expression(adata, preprocessing.layer).genes(fitted_genes(adata, preprocessing))
    if preprocessing.batch_offsets is None:
        return cells
    if preprocessing.batch_key not in adata.obs.columns:
        _warn_of_new_batches(f"There is no adata.obs[{preprocessing.batch_key!r}] to give the cells' batches")
        return cells
    batch, names = read_batches(adata, str(preprocessing.batch_key))
    known = pd.Index(preprocessing.batch_names).get_indexer(pd.Index(names))
    if (known < 0).any():
        _warn_of_new_batches(
            f"The fit did not see {listing(names[known < 0])} in adata.obs[{preprocessing.batch_key!r}]"
        )
    return replace(cells, batch=batch, offsets=preprocessing.batch_offsets[known] * (known >= 0)[:, None])


def transform_times(adata: AnnData, preprocessing: Preprocessing) -> Times | None:
    """Read the capture times on the scale of a fit; None if it had none, or these cells have none."""
    if preprocessing.time_scale is None or preprocessing.time_key not in adata.obs.columns:
        return None
    times = Times.of(preprocessing.time_scale.read(obs_column(adata, str(preprocessing.time_key))))
    return times if times.known.any() else None


def fitted_genes(adata: AnnData, preprocessing: Preprocessing) -> np.ndarray:
    """Positions in `var` of the genes of a fit."""
    check_unique(adata.var_names, "var")
    columns = adata.var_names.get_indexer(pd.Index(preprocessing.genes))
    if (columns < 0).any():
        raise UnknownNameError(
            f"adata.var_names lacks {(columns < 0).sum()} of the {len(columns)} genes that the model was fitted on: "
            f"{listing(preprocessing.genes[columns < 0])}. Keep those genes, or fit again without them."
        )
    return columns


def _warn_of_new_batches(cause: str) -> None:
    warn(
        f"{cause}, so no offset is removed from those cells, and a batch effect would pass for biology. "
        "Give them the name of a batch that they match, or fit on all cells together."
    )
