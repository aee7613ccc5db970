"""Read any pseudotime, with what is known of how it was made."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cells import Times
from .._trends import gene_folds, retrace
from ._inputs import prepare
from ._keys import CHN, DELOREAN, DELOREAN_PSEUDOTIME, PSEUDOTIME
from ._names import obs_column
from ._recipe import Recipe, recall_times
from ._records import read, require

_RETRACING_GENES = 500


@dataclass(frozen=True)
class Ordering:
    """A pseudotime. Only hopland's own have a recipe."""

    values: np.ndarray  # NaN where a cell has none
    recipe: Recipe | None
    period: float | None

    def made_from(self, adata: AnnData) -> np.ndarray:
        """Which genes may have helped to make it."""
        return np.ones(adata.n_vars, bool) if self.recipe is None else adata.var_names.isin(self.recipe.genes)

    def follow(self, setting: str, given: str | None) -> str | None:
        """Give the layer, time key or batch key that the user named, else the one that the fit used."""
        return given if given is not None or self.recipe is None else getattr(self.recipe, setting)


def default_ordering(adata: AnnData, preferred: str) -> str:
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
        return Ordering(values, read(adata, step, "recipe", Recipe), period)
    if "roots" in _record(adata, key) and _record(adata, CHN):
        return Ordering(values, read(adata, CHN, "recipe", Recipe), period)
    return Ordering(values, None, period)


def capture_times(adata: AnnData, recipe: Recipe) -> Times:
    """Read the capture times of a fit, which must still be there."""
    times = recall_times(adata, recipe)
    if times is None:
        raise ValueError(f"adata.obs[{recipe.time_key!r}] no longer holds the capture times of the fit. Put it back.")
    return times


def retraced(
    adata: AnnData, ordering: Ordering, layer: str | None, batch_key: str | None, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Check the expression, and split the genes into groups, each with a pseudotime that it did not help to make."""
    made_from = ordering.made_from(adata)
    mask = made_from if ordering.recipe is not None and made_from.sum() > 1 else None
    inputs = prepare(
        adata,
        time_key=None,
        layer=layer,
        mask_var=mask,
        batch_key=batch_key,
        n_genes=_RETRACING_GENES,
        max_genes=adata.n_vars,
        rng=rng,
    )
    folds = gene_folds(adata.var_names.to_numpy())
    stages = None
    if ordering.recipe is not None:
        captured = recall_times(adata, ordering.recipe)
        stage = np.full(adata.n_obs, -1) if captured is None else captured.stage
        stages = stage[:, None] == np.arange(stage.max() + 1)
    versions = retrace(
        inputs.cells,
        inputs.sample,
        inputs.sample_rows,
        folds[inputs.cells.columns],
        ordering.values,
        ordering.period,
        stages,
    )
    groups = [
        (~made_from, ordering.values),
        *((made_from & (folds == fold), times) for fold, times in enumerate(versions.T)),
    ]
    return [(np.flatnonzero(members), times) for members, times in groups if members.any()]


def _record(adata: AnnData, step: str) -> dict:
    entry = adata.uns.get(step)
    return entry if isinstance(entry, dict) and "format_version" in entry else {}
