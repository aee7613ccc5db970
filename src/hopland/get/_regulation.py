"""Directed, signed edges."""

from collections.abc import Iterable

import pandas as pd
from anndata import AnnData

from .._io._edges import network_genes_named, read_edges


def regulation(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    n_edges: int | None = None,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """List which gene acts on which, from the largest absolute weight down.

    A source is a gene that moves before its target along the flow. Each target keeps its 50 strongest sources.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    genes
        Keep the edges that have one of these genes at either end.
    n_edges
        Keep this many of the strongest.
    gene_symbols
        Column of `var` with the names that `genes` and the table use.

    Returns
    -------
    One row an edge, indexed by `rank` from 1, with `source`, `target` and

    `weight`
        By how many SDs the target moves when the source moves by one, averaged over the uncertainty about which
        source it follows. It is negative for repression.
    `stability`
        Share of the fits to resampled cells in which the edge keeps half of its weight. It is NaN until
        :func:`~hopland.tl.edge_stability` has run.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time", regulators=["A_1", "B_1", "stem_1"])
    >>> sorted(hl.get.regulation(adata)["source"].unique())
    ['A_1', 'B_1', 'stem_1']
    """
    edges = read_edges(adata, gene_symbols, directed=True)
    pairs = edges.strongest(n_edges, network_genes_named(adata, edges, genes, gene_symbols))
    table = {"source": edges.labels[pairs[0]], "target": edges.labels[pairs[1]]} | edges.attributes(pairs)
    return pd.DataFrame(table, pd.RangeIndex(1, pairs.shape[1] + 1, name="rank"))
