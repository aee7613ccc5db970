"""The landscape's place in `obsm` and `uns`."""

import numpy as np
from anndata import AnnData

from .._landscape import Landscape
from ._keys import FATES, LANDSCAPE
from ._names import computed, unknown
from ._records import read


def read_landscape(adata: AnnData, key: str = LANDSCAPE) -> tuple[Landscape, np.ndarray]:
    """Read the stored landscape, and the cells' positions on it."""
    return read(adata, key, "model", Landscape), read_embedding(adata, f"X_{key}")


def read_embedding(adata: AnnData, basis: str) -> np.ndarray:
    """Read the first two columns of `obsm[basis]` or `obsm["X_" + basis]`."""
    key = basis if basis in adata.obsm else f"X_{basis.removeprefix('X_')}"
    if key not in adata.obsm:
        raise unknown(key, "adata.obsm", adata.obsm)
    points = np.asarray(computed(adata.obsm[key]))
    if points.ndim != 2 or points.shape[1] < 2 or not np.isfinite(points[:, :2].astype(float)).all():
        raise ValueError(f"adata.obsm[{key!r}] must give every cell two finite coordinates. Compute it again.")
    return points[:, :2].astype(float)


def read_attractors(adata: AnnData, model: Landscape) -> dict[str, np.ndarray]:
    """Place the stable state of each fate on the map."""
    names, states = (read(adata, FATES, field, np.ndarray) for field in ("names", "states"))
    return dict(zip(map(str, names), model.encoder(states), strict=True))
