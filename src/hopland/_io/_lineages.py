"""Which lineage each cell belongs to, from labels or from fate probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cells import lineage_members, lineage_weights
from ._keys import fate_column
from ._labels import read_labels
from ._names import as_names, computed, listing, obs_column, one_of, unknown

MAX_LINEAGES = 100


@dataclass(frozen=True)
class Lineages:
    """Each cell's probability of each lineage. A cell with no label is equally likely to be of any."""

    names: np.ndarray
    probability: np.ndarray  # cells × lineages
    belongs: np.ndarray | bool = True  # false for a cell that is known to be of none of them

    def aligned(self, names: np.ndarray) -> np.ndarray:
        """Give the probabilities of the named lineages. A cell of none of them is shared."""
        frame = pd.DataFrame(self.probability, columns=self.names).reindex(columns=names, fill_value=0)
        return _normalised(frame.to_numpy())

    def named(self, names: str | Iterable[str]) -> np.ndarray:
        """Mark one lineage or several."""
        wanted = [one_of(str(name), list(filter(None, self.names)), "the lineages") for name in as_names(names)]
        return np.isin(self.names, wanted)

    def members(self, counted: np.ndarray) -> np.ndarray:
        """Mark the `counted` cells that each set of `weights` is tested in."""
        if len(self.names) == 1:
            return (counted & self.belongs)[:, None]
        return np.c_[counted, lineage_members(self.probability) & (counted & self.belongs)[:, None]]

    def weights(self, counted: np.ndarray) -> np.ndarray:
        """Weigh the `counted` cells: first all alike, then for each of several lineages, with 1 for shared cells."""
        relative = lineage_weights(self.probability) * (counted & self.belongs)[:, None]
        if not (present := relative.any(axis=0)).all():
            raise ValueError(f"No cell of lineage {listing(self.names[~present])} has a pseudotime. Remove its cells.")
        return relative if len(self.names) == 1 else np.c_[counted, relative]


def read_lineages(adata: AnnData, lineage_key: str | None) -> Lineages:
    """Read a matrix in `obsm` or a column of `obs`. With no key, all cells are of one lineage."""
    if lineage_key is None:
        return _lineages([], np.zeros((adata.n_obs, 0)))
    if lineage_key in adata.obsm:
        lineages = _from_matrix(computed(adata.obsm[lineage_key]), lineage_key)
        return _without_strays(adata, lineages, fate_column(lineage_key, "unassigned"))
    if lineage_key not in adata.obs.columns:
        raise unknown(lineage_key, "adata.obs or adata.obsm", [*adata.obs.columns, *adata.obsm])
    labels = read_labels(adata, lineage_key)
    _check_count(labels.categories, f"adata.obs[{lineage_key!r}]")
    lineages = _lineages(labels.categories, labels.codes[:, None] == np.arange(len(labels.categories)))
    return _without_strays(adata, lineages, f"{lineage_key}_unassigned")


def query_lineages(query: AnnData, lineage_key: str | None, obsm: Mapping[str, Any]) -> Lineages:
    """Read a reference's `lineage_key` from new entries of `obsm`, or else from the query, if it has it."""
    if lineage_key is not None and lineage_key in obsm:
        return _from_matrix(obsm[lineage_key], lineage_key)
    return read_lineages(query, lineage_key if lineage_key in [*query.obsm, *query.obs.columns] else None)


def _without_strays(adata: AnnData, lineages: Lineages, column: str) -> Lineages:
    """Leave out the cells that `tl.fates` gave no fate. Their flat probabilities would count in every lineage."""
    if column not in adata.obs.columns or not pd.api.types.is_float_dtype(unassigned := obs_column(adata, column)):
        return lineages
    return replace(lineages, belongs=~(unassigned.to_numpy() > 0.5))


def _from_matrix(entry: Any, key: str) -> Lineages:
    names = getattr(entry, "columns", getattr(entry, "names", range(entry.shape[1])))
    _check_count(names, f"adata.obsm[{key!r}]")
    weights = np.nan_to_num(np.asarray(entry, np.float32), posinf=-1)
    if (weights < 0).any():
        raise ValueError(f"adata.obsm[{key!r}] has negative or infinite values. It must hold fate probabilities.")
    return _lineages(names, weights)


def _lineages(names: Iterable[object], weights: np.ndarray) -> Lineages:
    # After subsetting, a fate may be left with a negligible probability in every cell.
    present = (weights > 1e-3 * weights.max(axis=1, keepdims=True, initial=0)).any(axis=0)
    if not present.any():
        return Lineages(np.array([""], object), np.ones((len(weights), 1), np.float32))
    return Lineages(np.array([str(name) for name in names], object)[present], _normalised(weights[:, present]))


def _check_count(names: pd.Index | range, slot: str) -> None:
    if len(names) > MAX_LINEAGES:
        raise ValueError(
            f"{slot} has {len(names)} lineages ({listing(names, 4)}), and the limit is {MAX_LINEAGES}. "
            "Merge related ones, or run on subsets of the cells."
        )


def _normalised(weights: np.ndarray) -> np.ndarray:
    weights = np.where(weights.any(axis=1, keepdims=True), weights, 1).astype(np.float32)
    return weights / weights.sum(axis=1, keepdims=True)
