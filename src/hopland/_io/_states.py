"""The state space's place in `obsm` and `uns`."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._cells import Cells
from .._states import Landmarks, StateSpace
from ._keys import STATES
from ._labels import read_labels
from ._names import computed, unknown
from ._preprocessing import Preprocessing
from ._records import read

_MAX_DIMENSIONS = 1000


@dataclass(frozen=True)
class StateModel:
    """How cells get their states, and the landmarks among them."""

    preprocessing: Preprocessing  # with the genes that the space reads
    use_rep: str | None  # the embedding that it reads instead
    mask: np.ndarray | None  # the genes that `mask_var` allowed
    space: StateSpace
    landmarks: Landmarks
    return_time: float | None  # from which on the cells are back in their first state, and count as unlabelled
    condition_key: str | None = None
    conditions: np.ndarray | None = None  # the names of those that have an offset


def read_state_model(adata: AnnData) -> StateModel:
    """Read the stored model."""
    return read(adata, STATES, "model", StateModel)


def condition_codes(adata: AnnData, key: str | None, conditions: np.ndarray | None) -> np.ndarray | None:
    """Give each cell's position among the `conditions` of a fit, or −1. None if there are no conditions."""
    if key is None or conditions is None or key not in adata.obs.columns:
        return None
    return np.asarray(read_labels(adata, key).set_categories(conditions).codes, int)


def representation(adata: AnnData, use_rep: str) -> Cells:
    """Read an embedding from `obsm`, with or without its prefix `X_`."""
    key = use_rep if use_rep in adata.obsm or f"X_{use_rep}" not in adata.obsm else f"X_{use_rep}"
    if key not in adata.obsm:
        raise unknown(key, "adata.obsm", adata.obsm)
    entry = computed(adata.obsm[key])
    dtypes = entry.dtypes if isinstance(entry, pd.DataFrame) else [entry.dtype]
    is_numeric = all(map(pd.api.types.is_numeric_dtype, dtypes))
    if entry.ndim != 2 or not 0 < entry.shape[1] <= _MAX_DIMENSIONS or not is_numeric:
        raise ValueError(
            f"adata.obsm[{key!r}] must hold 1 to {_MAX_DIMENSIONS:,} numbers a cell to serve as `use_rep`."
        )

    def describe(row: int, _: int, value: float) -> str:
        return f"adata.obsm[{key!r}] holds {value} for cell {adata.obs_names[row]!r}. Compute it again."

    matrix = entry if sp.issparse(entry) else np.asarray(entry, np.float32)
    return Cells(matrix, np.arange(entry.shape[1]), describe=describe)
