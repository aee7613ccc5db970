"""The network's place in `var` and `varp`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._cells import Cells, Times
from .._hopfield import Network, Training
from .._paper import MAX_CELLS
from ._expression import matrix_slot
from ._keys import CHN, ENERGY, WEIGHTS
from ._names import obs_column
from ._preprocessing import Preprocessing, fitted_genes, transform, transform_times
from ._records import has, read_slot, require
from ._sample import sample_in_order, shuffle_by_name

_CHECKED_CELLS = 100
_PER_GENE = ("gain", "decay", "input", "mean", "sd", "noise")


@dataclass(frozen=True)
class Fit:
    """What `chn_fit` stored."""

    network: Network
    recipe: Preprocessing
    method: str
    training: Training
    span: float  # from the first stage to the last; 1 without times


def read_fit(adata: AnnData) -> Fit:
    """Read the network, with its genes in the order of the fit."""
    record = require(adata, CHN)
    recipe = record.decode("recipe", Preprocessing)
    columns = fitted_genes(adata, recipe)
    per_gene = {name: read_slot(adata, CHN, "var", f"chn_{name}").to_numpy(float)[columns] for name in _PER_GENE}
    network = Network(between_genes(adata, WEIGHTS, recipe.genes), **per_gene)
    return Fit(network, recipe, str(record["method"]), record.decode("training", Training), float(record["span"]))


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
    var = {f"chn_{name}": np.full(n_vars, np.nan) for name in _PER_GENE}
    for name in _PER_GENE:
        var[f"chn_{name}"][cells.columns] = getattr(network, name)
    return {"obs": {ENERGY: energy}, "var": var, "varp": {WEIGHTS: over_all_genes(network.weights, cells)}}


def fitted_sample(
    adata: AnnData, recipe: Preprocessing, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Times | None]:
    """Rows, expression and times of about `size` cells, shared evenly between the stages of the fit."""
    cells, times = transform(adata, recipe), transform_times(adata, recipe)
    stage = np.zeros(adata.n_obs, int) if times is None else times.stage
    rows = sample_in_order(shuffle_by_name(adata), stage, size, rng)
    sample = cells.take(rows)
    check_unchanged(adata, rows, sample)
    return rows, sample, None if times is None else times[rows]


def check_unchanged(adata: AnnData, rows: np.ndarray, sample: np.ndarray) -> None:
    """Refuse a `sample` of cells that no longer have the energies that the network gave them."""
    if not has(adata, CHN) or ENERGY not in adata.obs.columns:
        return
    fit = read_fit(adata)
    stored = obs_column(adata, ENERGY).to_numpy()[rows[:_CHECKED_CELLS]]
    if np.median(np.abs(fit.network.energy(sample[:_CHECKED_CELLS]) - stored)) > 0.05 * np.abs(stored).mean():
        raise ValueError(
            f"{matrix_slot(fit.recipe.layer)} has changed since `hl.tl.chn_fit`, for example by `sc.pp.scale`. "
            "Put back the expression that was fitted, or fit again. A fit with `layer=` leaves `.X` free to change."
        )


def check_published_size(adata: AnnData) -> None:
    """Refuse more cells than the published algorithm can take."""
    if adata.n_obs > MAX_CELLS:
        raise ValueError(
            f'method="paper" takes up to {MAX_CELLS:,} cells, and adata has {adata.n_obs:,}. '
            "Leave out `method`, or draw a sample with `sc.pp.sample`."
        )
