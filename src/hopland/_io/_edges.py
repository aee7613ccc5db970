"""The network as named genes and the edges between them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData

from ._keys import CHN, REGULATION, REGULATION_STABILITY, STABILITY, WEIGHTS
from ._names import UnknownNameError, check_at_least, genes_named, listing, shown_names
from ._network import between_genes
from ._preprocessing import fitted_genes, read_preprocessing
from ._records import require
from ._regulation import read_regulation


@dataclass(frozen=True)
class Edges:
    """The weights between genes, and their stability where it is known."""

    genes: pd.Index  # as in `var_names`
    labels: np.ndarray  # as the user knows them
    modelled: np.ndarray  # which genes are in the network; the others are only targets
    weights: np.ndarray  # from row to column
    stability: np.ndarray | None
    directed: bool

    @property
    def between(self) -> np.ndarray:
        """The weights without each gene's action on itself."""
        return self.weights - np.diag(np.diag(self.weights))

    @property
    def strength(self) -> np.ndarray:
        """Each gene's summed absolute weight on the others."""
        return np.abs(self.weights).sum(axis=1, dtype=float) - np.abs(np.diag(self.weights))

    def among(self, positions: np.ndarray) -> Self:
        """Keep these genes, in this order."""
        block = np.ix_(positions, positions)
        per_gene = {name: getattr(self, name)[positions] for name in ("genes", "labels", "modelled")}
        return replace(
            self,
            weights=self.weights[block],
            stability=None if self.stability is None else self.stability[block],
            **per_gene,
        )

    def strongest(self, n_edges: int | None, touching: np.ndarray | None, *, self_loops: bool = False) -> np.ndarray:
        """Rank the edges by absolute weight, and give the genes that they join (2 × edges)."""
        if n_edges is not None:
            check_at_least(1, n_edges=n_edges)
        wanted = self.weights != 0 if self.directed else np.triu(self.weights != 0, 0 if self_loops else 1)
        if touching is not None:
            is_named = np.isin(np.arange(len(self.genes)), touching)
            wanted &= is_named | is_named[:, None]
        return np.array(np.nonzero(wanted))[:, np.argsort(-np.abs(self.weights[wanted]), kind="stable")[:n_edges]]

    def attributes(self, pairs: np.ndarray, *, stability: bool = True) -> dict[str, np.ndarray]:
        """Look up the weight of edges and, if wanted, their stability, which is NaN unless it was stored."""
        known = np.full(pairs.shape[1], np.nan) if self.stability is None else self.stability[*pairs]
        return {"weight": self.weights[*pairs].astype(float)} | ({"stability": known} if stability else {})


def has_direction(adata: AnnData) -> bool:
    """Whether the fit has directed regulation."""
    return "regulation" in require(adata, CHN)


def read_edges(adata: AnnData, gene_symbols: str | None = None, *, directed: bool = False) -> Edges:
    """Read the symmetric weights W or the directed regulation, and the stability if it is stored."""
    modelled = read_preprocessing(adata, CHN)
    fitted_genes(adata, modelled)
    if directed and not has_direction(adata):
        raise ValueError('This fit has no directed regulation. Run `hl.tl.chn_fit` again, without `method="paper"`.')
    genes = pd.Index(read_regulation(adata).preprocessing.genes if directed else modelled.genes)
    genes = genes[genes.isin(adata.var_names)]
    key, stability_key = (REGULATION, REGULATION_STABILITY) if directed else (WEIGHTS, STABILITY)
    stability = between_genes(adata, stability_key, genes) if stability_key in adata.varp else None
    labels = shown_names(adata, genes, gene_symbols)
    return Edges(genes, labels, genes.isin(modelled.genes), between_genes(adata, key, genes), stability, directed)


def network_genes_named(
    adata: AnnData, edges: Edges, genes: str | Iterable[str] | None, gene_symbols: str | None
) -> np.ndarray | None:
    """Positions among the network's genes of those that the user named, if any."""
    if genes is None:
        return None
    names = adata.var_names[genes_named(adata, genes, gene_symbols)].unique()
    positions = edges.genes.get_indexer(names)
    if (positions < 0).any():
        missing = list(names[positions < 0])
        raise UnknownNameError(
            f"The model does not have {listing(missing)}. Run `hl.pp.select_genes(adata, include={missing!r})`, "
            "then `hl.tl.chn_fit` again."
        )
    return positions
