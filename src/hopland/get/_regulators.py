"""Genes, ranked by the weight of their edges."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._io._edges import has_direction, read_edges


def regulators(adata: AnnData, *, gene_symbols: str | None = None) -> pd.DataFrame:
    """Rank the modelled genes by the summed weight of their outgoing edges.

    Weights count by their size, so that activation and repression do not cancel. A marker has next to none.
    A fit without direction, such as the published one, ranks hubs of the symmetric W instead, as the paper does.
    :func:`~hopland.tl.perturb` ranks genes by what their loss does to the fates.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    gene_symbols
        Column of `var` with the names to give the genes by.

    Returns
    -------
    One row a gene, strongest first, with `rank` from 1 and

    `strength`
        Sum of the absolute weights on all other genes.
    `activation`, `repression`
        Its parts from positive and from negative weights.
    `self_weight`
        The gene's action on itself in W.
    `partner`
        Its strongest target.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.get.regulators(adata).index[:10].str.startswith("noise").any().item()
    False
    """
    symmetric = read_edges(adata, gene_symbols)
    edges = read_edges(adata, gene_symbols, directed=True) if has_direction(adata) else symmetric
    rows = edges.genes.get_indexer(symmetric.genes)
    between, strength = edges.between[rows].astype(float), edges.strength[rows]
    columns = {
        "strength": strength,
        "activation": np.maximum(between, 0).sum(axis=1),
        "repression": np.maximum(-between, 0).sum(axis=1),
        "self_weight": np.diag(symmetric.weights),
        "partner": pd.Index(edges.labels[np.abs(between).argmax(axis=1)]).where(strength > 0),
    }
    table = pd.DataFrame(columns, pd.Index(symmetric.labels, name="gene")).sort_values(
        "strength", ascending=False, kind="stable"
    )
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table
