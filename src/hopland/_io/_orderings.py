"""Read any pseudotime, with what is known of how it was made."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cells import Times
from ._keys import CHN, DELOREAN, DELOREAN_PSEUDOTIME, PROJECTION, PSEUDOTIME, STATES, delorean_column, delorean_key
from ._names import listing, obs_column
from ._preprocessing import Preprocessing, read_preprocessing, transform_times
from ._records import has, keys_of, read_slot, require
from ._states import read_state_model


@dataclass(frozen=True)
class Ordering:
    """A pseudotime. Only those that hopland fitted to these cells have a `preprocessing`."""

    values: np.ndarray  # NaN where a cell has none
    preprocessing: Preprocessing | None
    settings: Mapping[str, str | None]  # the layer, time key and batch key of the fit, as far as they hold here
    period: float | None
    has_prior: bool = False  # whether each cell was drawn toward its capture time, as DeLorean does
    genes: np.ndarray | None = None  # the names of those that it was made from, if they are known

    def made_from(self, adata: AnnData) -> np.ndarray:
        """Mark the genes that may have helped to make it."""
        return np.ones(adata.n_vars, bool) if self.genes is None else adata.var_names.isin(self.genes)

    def follow(self, setting: str, given: str | None) -> str | None:
        """Give the layer, time key or batch key that the user named, else the one that the fit used."""
        return self.settings.get(setting) if given is None else given


def default_ordering(adata: AnnData) -> str:
    """Name the pseudotime that every function reads by default: HopLand's, or DeLorean's if only that is there."""
    return next((key for key in (PSEUDOTIME, DELOREAN_PSEUDOTIME) if key in adata.obs.columns), PSEUDOTIME)


def read_ordering(adata: AnnData, key: str, period: float | None = None) -> Ordering:
    """Read the pseudotime in `obs[key]`. Without a `period`, it has that of its fit."""
    if key not in adata.obs.columns:
        _explain_absence(adata, key)
    column = obs_column(adata, key)
    if not pd.api.types.is_numeric_dtype(column):
        raise ValueError(f"adata.obs[{key!r}] must hold numbers to be a pseudotime, and holds {column.dtype}.")
    values = column.to_numpy(float, na_value=np.nan)
    values = np.where(np.isfinite(values), values, np.nan)  # DPT gives infinity to cells that have no path to the root.
    if len(pd.unique(values[~np.isnan(values)])) < 2:
        raise ValueError(f"adata.obs[{key!r}] does not order the cells: it has fewer than two distinct finite values.")
    if (step := delorean_key(key)) in keys_of(adata, DELOREAN):
        period = period or require(adata, step).get("period")
        preprocessing = read_preprocessing(adata, step)
        return Ordering(values, preprocessing, vars(preprocessing), period, has_prior=True, genes=preprocessing.genes)
    if key in keys_of(adata, PSEUDOTIME) and (fits := _fits_behind(adata, key)):
        genes = np.concatenate([fit.genes for fit in fits])
        is_from_embedding = has(adata, STATES) and read_state_model(adata).use_rep is not None
        return Ordering(values, fits[0], vars(fits[0]), period, genes=None if is_from_embedding else genes)
    # A query was read in its reference's layer, but its batches may be new.
    layers = require(adata, PROJECTION).get("layers", {}) if has(adata, PROJECTION) else {}
    return Ordering(values, None, {"layer": layers.get(key)}, period)


def default_time_key(adata: AnnData, ordering: Ordering) -> str | None:
    """Name the capture times: those of the pseudotime's fit, else of any fit, else of the reference of a projection."""
    keys = [ordering.follow("time_key", None)]
    keys += [read_state_model(adata).preprocessing.time_key] if has(adata, STATES) else []
    keys += [read_preprocessing(adata, step).time_key for tool in (CHN, DELOREAN) for step in keys_of(adata, tool)]
    keys += [require(adata, step).get("time_key") for step in keys_of(adata, PROJECTION)]
    return next((str(key) for key in keys if key in adata.obs.columns), None)


def capture_times(adata: AnnData, preprocessing: Preprocessing) -> Times:
    """Read the capture times of a fit, which must still be there."""
    times = transform_times(adata, preprocessing)
    if times is None:
        raise ValueError(
            f"adata.obs[{preprocessing.time_key!r}] no longer holds the capture times of the fit. Put it back."
        )
    return times


def _fits_behind(adata: AnnData, key: str) -> list[Preprocessing]:
    """List how the fits behind a HopLand pseudotime read the cells: the state space, the network or both."""
    built_on = require(adata, key).get("built_on", ())
    fits = [read_state_model(adata).preprocessing] if STATES in built_on and has(adata, STATES) else []
    return fits + ([read_preprocessing(adata, CHN)] if CHN in built_on and has(adata, CHN) else [])


def _explain_absence(adata: AnnData, key: str) -> None:
    """Name the pseudotimes that hopland has stored under other keys, or else the call that writes a default one."""
    if key not in (PSEUDOTIME, DELOREAN_PSEUDOTIME) and not has(adata, key):
        return
    stored = [*keys_of(adata, PSEUDOTIME), *(delorean_column(step, "pseudotime") for step in keys_of(adata, DELOREAN))]
    if stored := [column for column in stored if column in adata.obs.columns]:
        raise ValueError(f"There is no adata.obs[{key!r}]. Give one of {listing(stored)} as `pseudotime_key`.")
    step = DELOREAN if key == DELOREAN_PSEUDOTIME else key
    read_slot(adata, step, "obs", key)
