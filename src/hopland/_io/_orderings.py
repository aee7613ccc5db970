"""Read any pseudotime, with what is known of how it was made."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cells import Times
from ._keys import CHN, DELOREAN, DELOREAN_PSEUDOTIME, PROJECTION, PSEUDOTIME
from ._names import computed, obs_column
from ._preprocessing import Preprocessing, read_preprocessing, transform_times
from ._records import require


@dataclass(frozen=True)
class Ordering:
    """A pseudotime. Only hopland's own have a preprocessing."""

    values: np.ndarray  # NaN where a cell has none
    preprocessing: Preprocessing | None
    period: float | None
    has_prior: bool = False  # whether each cell was drawn toward its capture time, as DeLorean does

    def made_from(self, adata: AnnData) -> np.ndarray:
        """Which genes may have helped to make it."""
        return (
            np.ones(adata.n_vars, bool)
            if self.preprocessing is None
            else adata.var_names.isin(self.preprocessing.genes)
        )

    def follow(self, setting: str, given: str | None) -> str | None:
        """Give the layer, time key or batch key that the user named, else the one that the fit used."""
        return given if given is not None or self.preprocessing is None else getattr(self.preprocessing, setting)


def default_ordering(adata: AnnData, preferred: str = PSEUDOTIME) -> str:
    """Name the `preferred` one of hopland's two pseudotimes, or the other if only that is there."""
    return next((key for key in (preferred, PSEUDOTIME, DELOREAN_PSEUDOTIME) if key in adata.obs.columns), preferred)


def read_ordering(adata: AnnData, key: str, period: float | None = None) -> Ordering:
    """Read the pseudotime in `obs[key]`. Without a `period`, it has that of its fit."""
    if key in (PSEUDOTIME, DELOREAN_PSEUDOTIME) and key not in adata.obs.columns:
        require(adata, key if key == PSEUDOTIME else DELOREAN)
    column = obs_column(adata, key)
    if not pd.api.types.is_numeric_dtype(column):
        raise ValueError(f"adata.obs[{key!r}] must hold numbers to be a pseudotime, and holds {column.dtype}.")
    values = column.to_numpy(float, na_value=np.nan)
    values = np.where(np.isfinite(values), values, np.nan)  # DPT gives infinity to cells that it cannot reach
    if len(pd.unique(values[~np.isnan(values)])) < 2:
        raise ValueError(f"adata.obs[{key!r}] does not order the cells: it has fewer than two distinct finite values.")
    step = key.removesuffix("_pseudotime")
    if "sigma_tau" in _record(adata, step):
        period = period or require(adata, step).get("period")
        return Ordering(values, read_preprocessing(adata, step), period, has_prior=True)
    if "roots" in _record(adata, key) and _record(adata, CHN):
        return Ordering(values, read_preprocessing(adata, CHN), period)
    return Ordering(values, None, period)


def default_time_key(adata: AnnData, ordering: Ordering) -> str | None:
    """Name the capture times: those of the pseudotime's fit, else of any fit, else of the reference of a projection."""
    fitted = [
        ordering.preprocessing,
        *(read_preprocessing(adata, step) for step in (CHN, DELOREAN) if _record(adata, step)),
    ]
    keys = [
        *(preprocessing.time_key for preprocessing in fitted if preprocessing),
        computed(_record(adata, PROJECTION).get("time_key")),
    ]
    return next((str(key) for key in keys if key in adata.obs.columns), None)


def capture_times(adata: AnnData, preprocessing: Preprocessing) -> Times:
    """Read the capture times of a fit, which must still be there."""
    times = transform_times(adata, preprocessing)
    if times is None:
        raise ValueError(
            f"adata.obs[{preprocessing.time_key!r}] no longer holds the capture times of the fit. Put it back."
        )
    return times


def _record(adata: AnnData, step: str) -> dict:
    entry = adata.uns.get(step)
    return entry if isinstance(entry, dict) and "format_version" in entry else {}
