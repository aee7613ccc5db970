"""Read expression for a test: check that it is logged and not smoothed, and find each cell's depth."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._cells import Cells
from .._feedback import log, warn
from .._io._expression import matrix_slot
from .._trends import log_depth, looks_smoothed, read_depth

_GENES = 2000
_CELLS = 1500


def measured(
    adata: AnnData, layer: str | None, depth_key: str | None, pseudotime: np.ndarray
) -> tuple[Cells, np.ndarray]:
    """Give all genes, and each cell's log depth, which is 0 for all if it is unknown."""
    cells, depth = _io.expression(adata, layer), None if depth_key is None else _given_depth(adata, depth_key)
    # An arbitrary choice of genes that their names decide, so that their order does not matter.
    some = cells.genes(np.argsort(pd.util.hash_array(adata.var_names.to_numpy(object)))[:_GENES])
    # Cells that are close in pseudotime, since those are the ones that smoothing mixes.
    sample = some.take(np.argsort(np.abs(pseudotime - np.nanmedian(pseudotime)), kind="stable")[:_CELLS])
    _io.check_logged(sample, layer)
    if looks_smoothed(sample):
        warn(
            f"{matrix_slot(layer)} looks smoothed or imputed: neighbouring cells share their noise. That makes "
            "p-values too small and intervals too narrow. Name the measured expression with `layer=`."
        )
    depth = read_depth(some, sample) if depth is None else depth
    if depth is None:
        log(f"{matrix_slot(layer)} does not show the cells' depth, so it is not adjusted for; `depth_key` can give it")
    return cells, np.zeros(adata.n_obs) if depth is None else log_depth(depth)


def _given_depth(adata: AnnData, key: str) -> np.ndarray:
    depth = pd.to_numeric(_io.obs_column(adata, key), errors="coerce").to_numpy(float, na_value=np.nan)
    if not (np.isfinite(depth) & (depth >= 0)).all():
        raise ValueError(f"adata.obs[{key!r}] must hold each cell's total count, with none missing or negative.")
    return depth
