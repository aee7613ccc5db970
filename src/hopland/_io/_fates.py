"""The fates' place in `obsm`."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ._keys import FATES
from ._lazy import computed
from ._records import read_slot, require


def read_fates(adata: AnnData, key: str) -> pd.DataFrame:
    """Read the probabilities (cells × fates). Projected cells have them without a record."""
    if isinstance(table := computed(adata.obsm.get(key)), pd.DataFrame):
        return table
    names = list(require(adata, key, FATES)["names"])
    return pd.DataFrame(np.asarray(read_slot(adata, key, "obsm", key)), adata.obs_names, names, copy=False)
