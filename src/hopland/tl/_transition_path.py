"""The easiest way between two states, and the barrier on it."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.spatial import KDTree

from .. import _io
from .._io._landscape import read_attractors, read_landscape
from .._landscape import central_point
from .._landscape._passage import arc_length, least_cost_path, refined
from .._numerics import one_blas_thread


@one_blas_thread
def transition_path(
    adata: AnnData,
    source: _io.CellNames,
    target: _io.CellNames,
    *,
    genes: str | Iterable[str] = (),
    key: str = _io.LANDSCAPE,
    fates_key: str = _io.FATES,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Find the least-cost path over the landscape between two states, and the barrier on it.

    The path crosses the lowest pass between the two, and keeps to ground that cells cover where it can.
    It needs the `fmm` extra. Draw it with `hl.pl.landscape(adata, path=path)`.

    Parameters
    ----------
    adata
        Cells after :func:`~hopland.tl.landscape`.
    source, target
        A fate's name from :func:`~hopland.tl.fates`, a cell name, several cell names, or `{column: value}`.
        Several cells stand for the most central of them.
    genes
        Modelled genes whose denoised expression along the path is added as columns.
    key
        The `key_added` of the landscape.
    fates_key
        The `key_added` of the fates that `source` and `target` name.
    gene_symbols
        Column of `var` with the names that `genes` uses.

    Returns
    -------
    One row for each of 100 evenly spaced points from source to target, with the columns:

    `x`, `y`, `distance`
        The position on the map, and the distance from the source along the path.
    `energy`
        The height of the surface.
    `barrier`
        The highest ground so far, above the source. Its last value is the barrier, also in `.attrs["barrier"]`.
    `support`
        1 among cells. Near 0 the path is crossing a gap, and the energy there is an extrapolation.
    `cell`
        The name of the nearest cell on the map.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.landscape(adata)
    >>> path = hl.tl.transition_path(adata, {"lineage": "A"}, {"lineage": "B"})
    >>> path.attrs["barrier"] > 0
    True
    """
    model, positions = read_landscape(adata, key)
    has_fates = fates_key != _io.FATES or _io.has(adata, fates_key)
    fates = read_attractors(adata, key, fates_key) if has_fates else {}
    modelled = pd.Index(_io.read_fit(adata).preprocessing.genes)
    genes = _io.as_names(genes)
    names = genes if gene_symbols is None else list(adata.var_names[_io.genes_named(adata, genes, gene_symbols)])
    for gene, name in zip(genes, names, strict=True):
        if name not in modelled:
            raise _io.unknown(gene, "the modelled genes", modelled)
    start, end = (_locate(adata, state, positions, fates) for state in (source, target))
    if np.array_equal(start, end):
        raise ValueError("`source` and `target` are at the same place on the map. Name two different states.")

    surface = refined(model.surface, positions)
    points = least_cost_path(surface, start, end)
    energy = surface.height(points)
    path = pd.DataFrame(
        {
            "x": points[:, 0],
            "y": points[:, 1],
            "distance": arc_length(points),
            "energy": energy,
            "barrier": np.maximum.accumulate(energy) - energy[0],
            "support": surface.interpolate(surface.support, points, order=1),
            "cell": adata.obs_names[KDTree(positions, balanced_tree=False).query(points)[1]],
        }
    )
    expression = pd.DataFrame(model.decoder(points), columns=modelled)[names]
    expression.columns = pd.Index([f"{gene}_gene" if gene in path else gene for gene in genes])  # Flies have a gene y.
    path = pd.concat([path, expression], axis=1)
    path.attrs["barrier"] = float(path["barrier"].iloc[-1])
    return path


def _locate(adata: AnnData, state: _io.CellNames, positions: np.ndarray, fates: dict[str, np.ndarray]) -> np.ndarray:
    state = _io.as_stored(state, fates)
    if isinstance(state, str) and state in fates:
        return fates[state]
    if isinstance(state, str) and state not in adata.obs_names:
        raise _io.unknown(state, "the fates of `hl.tl.fates` or adata.obs_names", [*fates, *adata.obs_names[:1000]])
    return central_point(positions[_io.cells_named(adata, state)])
