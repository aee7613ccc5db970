"""The network's place in `var` and `varp`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._cells import Cells
from .._hopfield import Network, Training
from .._paper import MAX_CELLS
from ._keys import CHN, ENERGY, WEIGHTS, network_column
from ._preprocessing import Preprocessing, fitted_genes, read_preprocessing
from ._records import read_slot, require

_PER_GENE = ("gain", "decay", "input", "mean", "sd", "noise")


@dataclass(frozen=True)
class Fit:
    """What `chn_fit` stored."""

    network: Network
    preprocessing: Preprocessing
    method: str
    training: Training
    span: float  # from the first stage to the last; 1 without times


def read_fit(adata: AnnData) -> Fit:
    """Read the network, with its genes in the order of the fit."""
    record = require(adata, CHN)
    preprocessing = read_preprocessing(adata, CHN)
    columns = fitted_genes(adata, preprocessing)
    per_gene = {name: read_slot(adata, CHN, "var", network_column(name)).to_numpy(float)[columns] for name in _PER_GENE}
    network = Network(between_genes(adata, WEIGHTS, preprocessing.genes), **per_gene)
    return Fit(
        network, preprocessing, str(record["method"]), record.decode("training", Training), float(record["span"])
    )


def between_genes(adata: AnnData, key: str, genes: np.ndarray | pd.Index) -> np.ndarray:
    """Read an entry of `varp` as a dense matrix over some genes."""
    columns = adata.var_names.get_indexer(pd.Index(genes))
    return sp.csr_array(read_slot(adata, CHN, "varp", key))[columns][:, columns].toarray()


def over_all_genes(values: np.ndarray, cells: Cells) -> sp.csr_matrix:
    """Make an entry of `varp` from a matrix over the chosen genes."""
    edges, n_vars = sp.coo_array(values), cells.matrix.shape[1]
    return sp.csr_matrix((edges.data, (cells.columns[edges.row], cells.columns[edges.col])), (n_vars, n_vars))


def network_slots(network: Network, cells: Cells, energy: np.ndarray) -> dict[str, Any]:
    """Spread the network over all genes of the matrix that `cells` were chosen from."""
    n_vars = cells.matrix.shape[1]
    var = {network_column(name): np.full(n_vars, np.nan) for name in _PER_GENE}
    for name in _PER_GENE:
        var[network_column(name)][cells.columns] = getattr(network, name)
    return {"obs": {ENERGY: energy}, "var": var, "varp": {WEIGHTS: over_all_genes(network.weights, cells)}}


def check_published_size(adata: AnnData) -> None:
    """Refuse more cells than the published algorithm can take."""
    if adata.n_obs > MAX_CELLS:
        raise ValueError(
            f'method="paper" takes up to {MAX_CELLS:,} cells, and adata has {adata.n_obs:,}. '
            "Leave out `method`, or draw a sample with `sc.pp.sample`."
        )
