"""DeLorean's check of an ordering."""

import numpy as np
from anndata import AnnData

from .. import _delorean as core
from .. import _inputs, _io
from .._cells import informative_genes, main_axes
from .._io._orderings import default_ordering, default_time_key, read_ordering
from .._numerics import Seed, one_blas_thread
from ._cross_fitting import cross_fitted

_GENES = 100
_CELLS = 2000


@one_blas_thread
def roughness_test(
    adata: AnnData,
    pseudotime_key: str | None = None,
    *,
    time_key: str | None = None,
    mask_var: _io.GeneMask = None,
    n_permutations: int = 999,
    layer: str | None = None,
    rng: Seed = 0,
) -> core.Roughness:
    """Test whether a pseudotime orders the cells better than their capture times do.

    Genes that were held out of the pseudotime should vary more smoothly along it than when the cells are
    shuffled within each capture time. Where no gene is known to be held out, the test must also hold along
    the pseudotime that other genes predict (cross-fitting). Up to 2,000 cells and 100 genes are used.

    Parameters
    ----------
    adata
        Log-normalised expression.
    pseudotime_key
        Column of `obs` with any pseudotime.
        By default "hopland_pseudotime", or "delorean_pseudotime" if there is only that.
    time_key
        Column of `obs` with the capture times. By default, that of the fit.
        With neither, all cells are shuffled together.
    mask_var
        The held-out genes. By default, the most informative genes outside the fit.
    n_permutations
        Number of shuffles.
    layer
        Layer to use instead of `.X`. By default, that of the fit.
    rng
        Seed or generator.

    Returns
    -------
    A named tuple; nothing is written.

    `statistic`
        The root mean square difference between consecutive cells over the gene's SD, averaged over genes.
    `pvalue`
        The share of shuffles, and the ordering itself, that are at least as smooth.
    `expected`
        The mean of the statistic over the shuffles.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated(300)
    >>> hl.tl.delorean(adata, "time", mask_var=adata.var_names.str.contains("_[1-5]$"))
    >>> hl.tl.roughness_test(adata, "delorean_pseudotime", n_permutations=99).pvalue < 0.05
    True
    """
    _io.check_at_least(1, n_permutations=n_permutations)
    pseudotime_key = pseudotime_key or default_ordering(adata)
    rng, ordering = np.random.default_rng(rng), read_ordering(adata, pseudotime_key)
    layer, batch_key = ordering.follow("layer", layer), ordering.follow("batch_key", None)
    made_from = ordering.made_from(adata)
    if mask_var is not None and ordering.genes is None:
        made_from[_io.masked_genes(adata, mask_var)] = False
    held_out = ~made_from & ~adata.var_names.isin(
        [] if ordering.preprocessing is None else ordering.preprocessing.dropped_genes
    )
    inputs = _inputs.prepare(
        adata,
        time_key=time_key or default_time_key(adata, ordering),
        layer=layer,
        mask_var=held_out if mask_var is None and held_out.sum() > 1 else mask_var,
        batch_key=batch_key,
        n_genes=_GENES,
        max_genes=adata.n_vars,
        rng=rng,
        held_out=True,
    )
    kept = rng.permutation(np.flatnonzero(~np.isnan(ordering.values[inputs.sample_rows])))[:_CELLS]
    rows, x = inputs.sample_rows[kept], inputs.sample[kept]
    varying = np.flatnonzero(np.ptp(x, axis=0) > 0)
    chosen = np.sort(varying[informative_genes(main_axes(x[:, varying])[0])[:_GENES]])
    x, genes = x.take(chosen, axis=1), inputs.cells.columns[chosen]
    stage = np.zeros(len(rows), int) if inputs.times is None else inputs.times.stage[rows]

    result = core.permutation_test([(x, ordering.values[rows])], stage, n_permutations, rng)
    if not made_from[genes].any():
        return result
    parts = [
        (x[:, np.isin(genes, fold)], along[rows])
        for fold, along in cross_fitted(adata, ordering, layer, batch_key, rng)
    ]
    return result._replace(pvalue=max(result.pvalue, core.permutation_test(parts, stage, n_permutations, rng).pvalue))
