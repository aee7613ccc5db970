"""Regulators and prior edges as the user gives them, and the regulation's place in `varp` and `uns`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .._feedback import log
from .._flow import Chain
from .._regulation import Prior, Regulated
from .._states import States
from ._keys import CHN
from ._names import UnknownNameError, as_mask, as_names, listing, unknown, var_column
from ._preprocessing import Preprocessing, read_preprocessing
from ._records import require

type PriorEdges = pd.DataFrame | Iterable[tuple[str, str]]
type Regulators = str | Iterable[str] | np.ndarray | pd.Series

_SOURCES_PER_TARGET = 50
_SIGN_COLUMNS = ("weight", "mor", "sign")  # decoupler uses these for CollecTRI and DoRothEA.


@dataclass(frozen=True)
class Regulation:
    """What the directed part of a fit was made from."""

    preprocessing: Preprocessing  # its genes are the possible targets
    sources: np.ndarray  # the names of the genes that may act on others
    listed: bool  # whether the user named them
    prior: np.ndarray | None  # edges × 2, names
    prior_sign: np.ndarray | None
    prior_strength: float

    def known_edges(self, genes: np.ndarray) -> Prior | None:
        """Give the prior's edges between these genes."""
        if self.prior is None or self.prior_sign is None:
            return None
        pairs = pd.Index(genes).get_indexer(pd.Index(self.prior.ravel())).reshape(-1, 2)
        inside = (pairs >= 0).all(axis=1)
        return Prior(pairs[inside, 0], pairs[inside, 1], self.prior_sign[inside], self.prior_strength)

    def among(self, genes: np.ndarray, x: np.ndarray, states: States, chain: Chain) -> Regulated:
        """Apply the settings to the sampled cells × these genes."""
        sources = np.flatnonzero(pd.Index(genes).isin(self.sources))
        return Regulated(genes, x, sources, self.known_edges(genes), states, chain)


def over_all_genes(regulated: Regulated, values: np.ndarray, weights: np.ndarray, var_names: pd.Index) -> sp.csr_matrix:
    """Make an entry of `varp` from sources × genes, with only each target's strongest `weights`."""
    rank = np.argsort(np.argsort(-np.abs(weights), axis=0), axis=0)
    row, column = np.nonzero((rank < _SOURCES_PER_TARGET) & (np.abs(weights) > 1e-6))
    columns = var_names.get_indexer(pd.Index(regulated.genes))
    position = columns[regulated.sources[row]], columns[column]
    return sp.csr_matrix((values[row, column], position), (len(var_names),) * 2)


def read_regulation(adata: AnnData) -> Regulation:
    """Read the settings. For a fit without them, such as the published one, any modelled gene may act on another."""
    record = require(adata, CHN)
    if "regulation" in record:
        return record.decode("regulation", Regulation)
    preprocessing = read_preprocessing(adata, CHN)
    return Regulation(preprocessing, preprocessing.genes, False, None, None, 0.0)


def regulator_columns(adata: AnnData, regulators: Regulators, names: pd.Index) -> np.ndarray:
    """Find the regulators among the genes' `names`. Those that the data lack are passed over."""
    if isinstance(regulators, str) and regulators not in names:
        if regulators not in adata.var.columns:
            raise unknown(regulators, "adata.var or adata.var_names", [*adata.var.columns, *names])
        regulators = var_column(adata, regulators)
        if as_mask(regulators, adata.var_names) is None:
            raise ValueError(f"adata.var[{regulators.name!r}] must be boolean to mark the `regulators`.")
    mask = as_mask(regulators, adata.var_names)
    wanted = list(names[mask]) if mask is not None else [str(name).strip() for name in as_names(regulators)]
    columns = np.flatnonzero(names.isin(wanted) if mask is None else mask)
    if not len(columns):
        raise UnknownNameError(
            f"None of the `regulators` ({listing(wanted, 4)}) is among the genes ({listing(names, 4)}). "
            "Match the species and the spelling."
        )
    log(f"regulators: {len(columns):,} of the {len(set(wanted)):,} that were named are in the data")
    return columns


def prior_edges(prior: PriorEdges, names: pd.Index, var_names: pd.Index) -> tuple[np.ndarray, np.ndarray]:
    """Give directed edges (edges × 2 of `var_names`) and their signs. Plain pairs count in both directions."""
    table = pd.DataFrame(prior if isinstance(prior, pd.DataFrame) else list(prior))
    if table.shape[1] < 2:
        raise ValueError("`prior` must hold pairs of gene names: a list of them, or a DataFrame of two columns.")
    directed = {"source", "target"} <= set(table.columns)
    named = table[["source", "target"]] if directed else table.iloc[:, :2]
    signs = next((table[name] for name in _SIGN_COLUMNS if name in table.columns), pd.Series(0, table.index))
    if not pd.api.types.is_numeric_dtype(signs):
        raise ValueError(
            f"The column {signs.name!r} of `prior` must hold numbers: above 0 for activation, below for repression."
        )
    lookup = pd.Series(var_names, names)[~names.duplicated()]
    pairs = lookup.reindex(named.to_numpy(object).ravel()).to_numpy(object).reshape(-1, 2)
    sign = np.sign(signs.to_numpy(float, na_value=0))
    found = pd.notna(pairs).all(axis=1)
    if not found.any():
        raise ValueError(
            f"No edge of `prior` joins two genes of the data. It names {listing(named.iloc[:, 0].unique(), 4)}, "
            f"and the data have {listing(names, 4)}. Match the names."
        )
    pairs, sign = pairs[found], sign[found]
    return (pairs, sign) if directed else (np.vstack([pairs, pairs[:, ::-1]]), np.tile(sign, 2))
