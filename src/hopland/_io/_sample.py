"""Samples of cells that do not depend on the order of the rows."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._numerics import sample_rows


def shuffle_by_name(adata: AnnData) -> np.ndarray:
    """All rows, in an arbitrary order that their names decide."""
    return np.argsort(pd.util.hash_array(adata.obs_names.to_numpy(object), categorize=False))


def sample_in_order(
    order: np.ndarray, stage: np.ndarray, size: int, rng: np.random.Generator | None, tilt: float = 1.0
) -> np.ndarray:
    """About `size` of the rows `order`, shared between the stages and kept in that order."""
    return order[sample_rows(stage[order], size, rng, tilt)]
