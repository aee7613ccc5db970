"""The landscape's place in `obsm` and `uns`."""

import numpy as np
from anndata import AnnData

from .._landscape import Landscape, Surface
from ._fates import read_fates
from ._keys import FATES, LANDSCAPE, PROJECTION, positions_key
from ._names import computed, unknown
from ._records import Record, has, require


def read_landscape(adata: AnnData, key: str = LANDSCAPE) -> tuple[Landscape, np.ndarray]:
    """Read the stored landscape, and the cells' positions on it."""
    return _model(adata, key), read_embedding(adata, positions_key(key))


def has_surface(adata: AnnData, key: str) -> bool:
    """Whether the cells have a landscape of their own under this key, or that of the reference they were put on."""
    return has(adata, key) or (has(adata, PROJECTION) and key in adata.uns[PROJECTION].get("surfaces", ()))


def read_surface(adata: AnnData, key: str) -> Surface:
    """Read the surface that the cells lie on."""
    if has_surface(adata, key) and not has(adata, key):
        return Record(PROJECTION, require(adata, PROJECTION)["surfaces"]).decode(key, Surface)
    return _model(adata, key).surface


def read_embedding(adata: AnnData, basis: str) -> np.ndarray:
    """Read the first two columns of `obsm[basis]` or `obsm["X_" + basis]`."""
    key = basis if basis in adata.obsm else positions_key(basis.removeprefix("X_"))
    if key not in adata.obsm:
        raise unknown(key, "adata.obsm", adata.obsm)
    points = np.asarray(computed(adata.obsm[key]))
    if points.ndim != 2 or points.shape[1] < 2 or not np.isfinite(points[:, :2].astype(float)).all():
        raise ValueError(f"adata.obsm[{key!r}] must give every cell two finite coordinates. Compute it again.")
    return points[:, :2].astype(float)


def read_attractors(adata: AnnData, key: str, fates_key: str = FATES) -> dict[str, np.ndarray]:
    """Place the stable state of each fate on a landscape. Fates from before the network take their terminal cells'."""
    record = require(adata, fates_key, FATES)
    model, positions = read_landscape(adata, key)
    if "states" in record:
        return dict(zip(map(str, record["names"]), model.locate(record.decode("states", np.ndarray)), strict=True))
    fates = read_fates(adata, fates_key)
    return {name: np.median(positions[odds >= odds.max() - 1e-3], axis=0) for name, odds in fates.items()}


def _model(adata: AnnData, key: str) -> Landscape:
    return require(adata, key, LANDSCAPE).decode("model", Landscape)
