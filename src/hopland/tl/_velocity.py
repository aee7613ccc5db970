"""Each cell's velocity under the fitted network."""

import numpy as np
import scipy.sparse as sp
from anndata import AnnData

from .. import _io
from .._numerics import one_blas_thread


@one_blas_thread
def velocity(adata: AnnData, *, key_added: str = _io.VELOCITY, copy: bool = False) -> AnnData | None:
    """Compute dV/dt of each cell: where the fitted network takes it next, without spliced counts.

    CellRank reads the result with `VelocityKernel(adata, xkey=xkey, vkey="chn_velocity")`, where `xkey` is the
    layer of the fit, or `"X"` if it had none.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    key_added
        Name of the layer.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `layers["chn_velocity"]`
        Change of expression per unit of the time labels; 0 for genes that are not modelled, and sparse if there
        are any.
    `var["chn_velocity_genes"]`
        The modelled genes, under the name where CellRank and scVelo look for them.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.velocity(adata)
    >>> bool(adata[adata.obs["time"] == 0, "stem_1"].layers["chn_velocity"].mean() < 0)
    True
    """
    _io.check_key(adata, key_added, _io.VELOCITY, layers=[key_added], var=[f"{key_added}_genes"])
    fit = _io.read_fit(adata)
    cells = _io.transform(adata, fit.preprocessing)
    order = np.argsort(cells.columns)
    layer = cells.gather(lambda x: fit.network.velocity(x).take(order, axis=1))
    if cells.n_genes < adata.n_vars:
        columns = np.tile(cells.columns[order].astype(np.int32), adata.n_obs)
        layer = sp.csr_matrix((layer.ravel(), columns, np.arange(adata.n_obs + 1) * cells.n_genes), adata.shape)
    modelled = {f"{key_added}_genes": np.isin(np.arange(adata.n_vars), cells.columns)}
    slots = {"layers": {key_added: layer}, "var": modelled}
    return _io.write(adata, _io.Result(key_added, {}, slots, [_io.CHN], _io.VELOCITY), copy=copy)
