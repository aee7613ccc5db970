"""Choose the genes to model."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._numerics import one_blas_thread


@one_blas_thread
def select_genes(
    adata: AnnData,
    *,
    n_top_genes: int = 300,
    time_key: str | None = None,
    include: str | Iterable[str] = (),
    layer: str | None = None,
    batch_key: str | None = None,
    gene_symbols: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Choose the genes that later fits model.

    The fits make the same choice themselves if this was not run. Run it to set their number or to force genes in,
    which displaces only the genes that rank last. A gene ranks by the share of its variance that it has in common
    with other genes. The markers of any terminal states that were found come first, up to half of the number.

    Parameters
    ----------
    adata
        Log-normalised expression.
    n_top_genes
        How many genes to choose, counting those in `include`.
    time_key
        Column of `obs` with capture times. The share of a gene's variance that lies between them adds to its score.
    include
        Genes to choose whatever their rank.
    layer
        Layer to use instead of `.X`.
    batch_key
        Column of `obs` with batches. Differences between them do not count.
    gene_symbols
        Column of `var` with the names that `include` uses.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with the mask `var["hopland_genes"]`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.pp.select_genes(adata, n_top_genes=20, time_key="time", include=["noise_1"])
    >>> int(adata.var["hopland_genes"].sum())
    20
    """
    _io.check_at_least(1, n_top_genes=n_top_genes)
    _io.expression(adata, layer)
    forced = _io.genes_named(adata, include, gene_symbols)
    inputs = _inputs.read_inputs(
        adata, time_key, layer, batch_key, include=forced, n_genes=max(n_top_genes, _inputs.CANDIDATE_GENES)
    )
    names = _io.require(adata, _io.TERMINAL)["markers"].T.ravel() if _io.has(adata, _io.TERMINAL) else []
    markers = inputs.positions(adata.var_names.get_indexer(pd.Index(names, dtype=object)))
    best = inputs.cells.columns[inputs.best(n_top_genes, markers, inputs.positions(forced))]
    chosen = {_io.CHOSEN_GENES: np.isin(np.arange(adata.n_vars), np.r_[best, forced])}
    return _io.write(adata, _io.Result(_io.CHOSEN_GENES, {}, {"var": chosen}), copy=copy)
