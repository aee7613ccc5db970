"""The fates' place in `obsm`."""

import numpy as np
import pandas as pd
from anndata import AnnData

from ._records import read_slot, require


def read_fates(adata: AnnData, key: str) -> pd.DataFrame:
    """Read the probabilities (cells × fates)."""
    names = list(require(adata, key)["names"])
    return pd.DataFrame(np.asarray(read_slot(adata, key, "obsm", key)), adata.obs_names, names, copy=False)
