"""Genes that differ between two branches."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _gp, _io, _trends
from .._io._lineages import read_lineages
from .._io._orderings import default_ordering, default_time_key, read_ordering
from .._io._samples import batch_codes, library_codes, read_samples, read_stages
from .._numerics import one_blas_thread
from ._measured import measured

_FEWEST_CELLS = 5


@one_blas_thread
def compare_lineages(
    adata: AnnData,
    first: str | Iterable[str],
    second: str | Iterable[str],
    *,
    lineage_key: str = _io.FATES,
    pseudotime_key: str | None = None,
    sample_key: str | None = None,
    time_key: str | None = None,
    depth_key: str | None = None,
    layer: str | None = None,
    batch_key: str | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Find the genes that differ between two branches at the same pseudotime, and the time from which they do.

    Parameters
    ----------
    adata
        Log-normalised expression, with a pseudotime and lineages.
    first, second
        The lineage of each branch, or a list of all the lineages that it leads to.
    lineage_key
        Entry of `obsm` with fate probabilities, or column of `obs` with lineage labels.
    pseudotime_key
        Column of `obs` with any pseudotime.
        By default "hopland_pseudotime", or "delorean_pseudotime" if there is only that.
    sample_key
        Column of `obs` with the animals or cultures, in which a difference must then recur.
        Without it, the cells of each library are the replicates.
    time_key
        Column of `obs` with the capture times. By default, that of the fit.
    depth_key
        Column of `obs` with each cell's total count. By default, depth is read from the normalised values.
    layer
        Layer to use instead of `.X`. By default, that of the fit that made the pseudotime.
    batch_key
        Column of `obs` with batches, which each get an offset. By default, that of the fit.
    gene_symbols
        Column of `var` with the names to give the genes by.

    Returns
    -------
    One row a gene, the most significant first; nothing is written.

    `difference`
        The first branch's trend less the second's, where they are furthest apart.
    `onset`
        The pseudotime at which they are first half as far apart as that.
    `pvalue`, `fdr`
        The test against one trend for both, and its Benjamini–Hochberg adjustment.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.pseudotime(adata)
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> table = hl.tl.compare_lineages(adata, "A", ["B", "C"])
    >>> bool(table.loc["A_1", "difference"] > 0 > table.loc["BC_1", "difference"])
    True
    """
    if lineage_key == _io.FATES and lineage_key not in adata.obsm:
        _io.require(adata, _io.FATES)
    ordering = read_ordering(adata, pseudotime_key or default_ordering(adata))
    lineages, names = read_lineages(adata, lineage_key), _io.gene_names(adata, gene_symbols)
    branches = np.column_stack([lineages.named(first), lineages.named(second)])
    if branches.all(axis=1).any() or not branches.any(axis=0).all():
        raise ValueError("`first` and `second` must each name a lineage or several, and have none in common.")
    side = _sides(lineages.probability @ branches, ordering.values)
    stages = read_stages(adata, time_key or default_time_key(adata, ordering))
    library = library_codes(read_samples(adata, sample_key), stages, sample_key)
    batch = batch_codes(adata, ordering.follow("batch_key", batch_key))
    cells, log_depth = measured(adata, ordering.follow("layer", layer), depth_key, ordering.values)
    depth = _trends.depth_covariates(log_depth)

    known, grid = ~np.isnan(ordering.values), _gp.profile_grid(ordering.values, None)
    times, weights = np.where(known, ordering.values, grid[0]), lineages.weights(known)[:, 1:]
    weights = np.column_stack([weights[:, own].max(axis=1) for own in branches.T])
    basis, batches = _gp.Basis.over(grid, np.ptp(grid) / 2), _trends.indicators(adata.n_obs, batch)
    inside = np.logical_and(*_gp.support(grid, times, weights, None))
    inside[np.searchsorted(grid, np.median(times[side != 0]))] = True  # so that it is never empty
    one, other = _gp.smooth(cells, times, weights, depth, basis, grid, batches).mean[..., inside].swapaxes(0, 1)
    pvalues = _trends.branch_pvalues(cells, times, side, _nuisance(depth, batch, library, side, sample_key is not None))
    table = {
        "difference": (one - other)[np.arange(adata.n_vars), np.abs(one - other).argmax(axis=1)],
        "onset": _trends.onsets(grid[inside], one, other),
        "pvalue": pvalues,
        "fdr": _trends.adjusted(pvalues),
    }
    return pd.DataFrame(table, names.rename("gene")).iloc[np.lexsort((-np.abs(table["difference"]), pvalues))]


def _sides(probability: np.ndarray, pseudotime: np.ndarray) -> np.ndarray:
    """Mark the cells that have decided for each branch, with 1 and −1."""
    # Halfway from the branch's share of all cells to certainty.
    decided = (probability >= (1 + probability.mean(axis=0)) / 2) & ~np.isnan(pseudotime)[:, None]
    if decided.sum(axis=0).min() < _FEWEST_CELLS:
        raise ValueError(
            f"The branches have {decided[:, 0].sum()} and {decided[:, 1].sum()} cells that have decided for them, and "
            f"each needs {_FEWEST_CELLS}. Name a larger branch, as a list of lineages."
        )
    return decided @ np.array([1, -1])


def _nuisance(
    depth: np.ndarray, batch: np.ndarray, library: np.ndarray, side: np.ndarray, replicated: bool
) -> _trends.Nuisance:
    """Compare the branches within each library. With replicates, the difference may vary between libraries."""
    n_cells = len(side)
    if not replicated:
        return _trends.Nuisance(depth, _trends.indicators(n_cells, batch, library), _trends.indicators(n_cells))
    # An offset for a library with one branch only, as after sorting, would discard it.
    with_both = np.isin(library, np.intersect1d(library[side > 0], library[side < 0]))
    halves = np.where(side != 0, 2 * library + (side > 0), -1)
    offsets = _trends.indicators(n_cells, batch, np.where(with_both, library, -1))
    return _trends.Nuisance(depth, offsets, _trends.indicators(n_cells, halves), np.arange(halves.max() + 1) % 2)
