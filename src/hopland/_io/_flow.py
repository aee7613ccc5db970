"""The flow's arguments, and its place in `uns`."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .._flow import Flow
from .._states import States
from ._genes import GeneMask, masked_genes
from ._keys import CHN, COORDINATES, DELOREAN, FLOW, GROWTH, STATES
from ._lazy import load_names
from ._migrations import root_and_growth
from ._names import CellNames, obs_column, shuffle_by_name
from ._preprocessing import Preprocessing, read_preprocessing, transform_times
from ._records import has, keys_of, read, read_slot, require
from ._states import StateModel, read_state_model
from ._time_labels import in_seconds

_WIDEST_GROWTH = 10.0  # the natural log of the fold difference in offspring between cells, over one interval


@dataclass(frozen=True)
class FlowArguments:
    """An experiment as the user describes it."""

    time_key: str | None = None
    layer: str | None = None
    batch_key: str | None = None
    condition_key: str | None = None
    growth_key: str | None = None
    use_rep: str | None = None
    mask: np.ndarray | None = None  # the names of the genes that may be read
    root: CellNames | None = None  # Once it is stored, these are the names of the cells that were chosen.

    @classmethod
    def of(cls, adata: AnnData, mask_var: GeneMask, **arguments: CellNames | None) -> Self:
        """Take a tool's arguments."""
        load_names(adata)
        mask = None if mask_var is None else np.sort(adata.var_names[masked_genes(adata, mask_var)].to_numpy(object))
        return cls(mask=mask, **arguments)  # type: ignore[arg-type]

    @property
    def given(self) -> dict[str, Any]:
        """Those that are not left at their default."""
        return {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}


def stored_arguments(adata: AnnData) -> FlowArguments | None:
    """Give the arguments of the stored flow, or those that another fit implies. None if nothing has been fitted."""
    if has(adata, FLOW):
        return FlowArguments(**require(adata, FLOW)["arguments"])
    fits = [step for step in (STATES, CHN, *keys_of(adata, DELOREAN)) if has(adata, step)]
    if not fits:
        return None
    model = read_state_model(adata) if fits[0] == STATES else None
    preprocessing = read_preprocessing(adata, fits[0]) if model is None else model.preprocessing
    root, growth_key = root_and_growth(adata.uns)
    time_key = preprocessing.time_key if preprocessing.time_key in adata.obs.columns else None
    arguments = FlowArguments(time_key, preprocessing.layer, preprocessing.batch_key, root=root, growth_key=growth_key)
    return arguments if model is None else replace(arguments, use_rep=model.use_rep, mask=model.mask)


def stored_symbols(adata: AnnData) -> str | None:
    """Give the column of `var` by which the stored flow knew the genes, if it is still there."""
    key = require(adata, FLOW).get("gene_symbols") if has(adata, FLOW) else None
    return key if key in adata.var.columns else None


def read_flow(adata: AnnData) -> Flow:
    """Read the stored model."""
    return read(adata, FLOW, "model", Flow)


def read_states(adata: AnnData, model: StateModel) -> States:
    """Read the states of the cells that are there now. It takes no expression."""
    z = np.asarray(read_slot(adata, STATES, "obsm", COORDINATES))
    times = transform_times(adata, model.preprocessing)
    times = None if times is None else times.before(model.return_time)
    times = times if times is not None and times.known.any() else None
    return States.of(z, times, shuffle_by_name(adata), model.landmarks)


def read_growth(adata: AnnData, growth_key: str, preprocessing: Preprocessing, gaps: np.ndarray) -> np.ndarray:
    """Read each cell's net rate of division, per unit of the time labels. Cells without one get the mean."""
    column = obs_column(adata, growth_key)
    slot = f"adata.obs[{growth_key!r}]"
    rates = column.to_numpy(float, na_value=np.nan) if pd.api.types.is_numeric_dtype(column) else np.array([np.nan])
    if np.isinf(rates).any() or np.isnan(rates).all():
        raise ValueError(f"{slot} must hold finite rates of division to serve as `growth_key`.")
    rates = np.where(np.isnan(rates), np.nanmean(rates), rates)
    if growth_key in keys_of(adata, GROWTH) and preprocessing.time_scale is not None:
        of_rates = in_seconds(require(adata, growth_key)["unit"])
        of_labels = in_seconds(preprocessing.time_scale.unit)
        rates *= of_labels / of_rates if of_labels and of_rates else 1
    spread = np.ptp(np.quantile(rates, [0.05, 0.95])) * gaps.max(initial=0)
    if spread > _WIDEST_GROWTH:
        raise ValueError(
            f"By {slot}, some cells would have e^{spread:.0f} times the offspring of others between two samples. "
            "Give the rates per unit of the time labels: for labels in hours, divide rates per day by 24."
        )
    return rates
