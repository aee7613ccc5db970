"""The network as a graph."""

from collections.abc import Iterable

import igraph
import numpy as np
from anndata import AnnData

from .._io._edges import has_direction, network_genes_named, read_edges


def network(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    n_edges: int | None = None,
    directed: bool | None = None,
    self_loops: bool = False,
    stability: bool = True,
    gene_symbols: str | None = None,
) -> igraph.Graph:
    """Give the network as a graph, with its edges in rank order.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    genes
        Keep the edges that touch one of these genes.
    n_edges
        Keep this many of the strongest.
    directed
        Whether to give the edges of :func:`~hopland.get.regulation` or those of :func:`~hopland.get.interactions`.
        By default they are directed, unless the fit has no direction or `self_loops` are asked for.
    self_loops
        Also give each gene's action on itself, which only undirected edges have.
    stability
        Give each edge's stability, which is NaN until :func:`~hopland.tl.edge_stability` has run.
    gene_symbols
        Column of `var` with the names that `genes` and the result use.

    Returns
    -------
    A vertex for every modelled gene and every target, with its `name` and its `strength`, the summed size of its
    outgoing weights.
    Edges have a signed `weight`, `stability`, and `magnitude`, the absolute weight that most graph algorithms need.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> graph = hl.get.network(adata, n_edges=200)
    >>> graph.vcount(), graph.ecount()
    (100, 200)
    >>> modules = graph.community_walktrap("magnitude").as_clustering()
    """
    if directed is None:
        directed = has_direction(adata) and not self_loops
    edges = read_edges(adata, gene_symbols, directed=directed)
    pairs = edges.strongest(n_edges, network_genes_named(adata, edges, genes, gene_symbols), self_loops=self_loops)
    attributes = edges.attributes(pairs, stability=stability) | {"magnitude": np.abs(edges.weights[*pairs])}
    shown = np.union1d(np.flatnonzero(edges.modelled), pairs)
    return igraph.Graph(
        len(shown),
        np.searchsorted(shown, pairs).T.tolist(),
        directed=edges.directed,
        vertex_attrs={"name": edges.labels[shown].tolist(), "strength": edges.strength[shown].tolist()},
        edge_attrs={name: values.tolist() for name, values in attributes.items()},
    )
