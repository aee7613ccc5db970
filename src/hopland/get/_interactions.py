"""Gene pairs, ranked by the weight between them."""

from collections.abc import Iterable

import pandas as pd
from anndata import AnnData

from .._io._edges import network_genes_named, read_edges


def interactions(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    n_edges: int | None = None,
    self_loops: bool = False,
    stability: bool = True,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """List the network's gene pairs, from the largest absolute weight down, as the HopLand paper's Table 2 does.

    These are the weights W of the landscape. They are symmetric, so a pair has no direction; see
    :func:`~hopland.get.regulation` for that.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    genes
        Keep the pairs that have one of these genes.
    n_edges
        Keep this many of the strongest.
    self_loops
        Also rank each gene's action on itself, as the paper does.
    stability
        Give each pair's stability, which is NaN until :func:`~hopland.tl.edge_stability` has run.
    gene_symbols
        Column of `var` with the names that `genes` and the result use.

    Returns
    -------
    One row a pair, indexed by `rank` from 1, with `gene_1`, `gene_2` and

    `weight`
        Positive where the genes raise one another, negative where they repress one another.
    `stability`
        Share of the fits to resampled cells in which the edge keeps its sign and stays among the strong ones.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated(300, 30)
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.get.interactions(adata, "A_1", n_edges=5).columns.tolist()
    ['gene_1', 'gene_2', 'weight', 'stability']
    """
    edges = read_edges(adata, gene_symbols)
    pairs = edges.strongest(n_edges, network_genes_named(adata, edges, genes, gene_symbols), self_loops=self_loops)
    table = {"gene_1": edges.labels[pairs[0]], "gene_2": edges.labels[pairs[1]]}
    table |= edges.attributes(pairs, stability=stability)
    return pd.DataFrame(table, pd.RangeIndex(1, pairs.shape[1] + 1, name="rank"))
