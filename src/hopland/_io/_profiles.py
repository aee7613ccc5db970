"""Gene profiles in `varm`: over all cells, and for each lineage."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from ._design import read_batches
from ._keys import DELOREAN, TRENDS, sd_key
from ._orderings import default_ordering
from ._records import has, keys_of, read_slot, require

_BY_LINEAGE = "_by_lineage"
TREND_MEASURES = ("pvalue", "fdr", "peak", "amplitude", "onset")


@dataclass(frozen=True)
class StoredProfiles:
    """Stored profiles, with what it takes to draw them beside the cells."""

    grid: np.ndarray
    mean: np.ndarray  # genes × lineages × grid
    sd: np.ndarray
    support: np.ndarray  # lineages × grid: where the lineage has cells
    lineages: np.ndarray  # one empty name if there are none
    pseudotime_key: str
    lineage_key: str | None
    layer: str | None
    period: float | None


def profile_slots(name: str, mean: np.ndarray, sd: np.ndarray) -> dict[str, np.ndarray]:
    """Name the entries of `varm` for genes × sets × grid, where the sets are all cells and then any lineages."""
    slots = {name: mean[:, 0], sd_key(name): sd[:, 0]}
    if mean.shape[1] > 1:
        slots |= {name + _BY_LINEAGE: mean[:, 1:], sd_key(name + _BY_LINEAGE): sd[:, 1:]}
    return {key: np.ascontiguousarray(value) for key, value in slots.items()}


def trend_column(key: str, measure: str, lineage: str = "", lineages: Iterable[str] = ()) -> str:
    """Name a column of `var`. A slash could not be saved, so it becomes `_`, or `∕` if lineages would then clash."""
    clashes = sum(other.replace("/", "_") == lineage.replace("/", "_") for other in lineages) > 1
    return f"{key}_{measure}_{lineage}".replace("/", "∕" if clashes else "_") if lineage else f"{key}_{measure}"


def default_profiles(adata: AnnData) -> str:
    """Name the profiles that run along the default pseudotime, else any. DeLorean's come before the trends."""
    steps = [step for step in (DELOREAN, TRENDS) if has(adata, step)]
    along = [step for step in steps if require(adata, step)["pseudotime_key"] == default_ordering(adata)]
    return [*along, *steps, TRENDS if keys_of(adata, TRENDS) else DELOREAN][0]


def read_profiles(adata: AnnData, step: str) -> StoredProfiles:
    """Read what `tl.delorean` or `tl.gene_trends` stored in `uns[step]`."""
    record = require(adata, step, None if has(adata, step) or step == DELOREAN else TRENDS)
    if "profile_key" not in record:
        raise ValueError(f"adata.uns[{step!r}] holds no profiles. Name a result of `tl.delorean` or `tl.gene_trends`.")
    split = len(record["lineages"]) > 1
    name, grid = record["profile_key"] + _BY_LINEAGE * split, np.asarray(record["grid"])
    mean, sd = (
        np.asarray(read_slot(adata, step, "varm", key)).reshape(adata.n_vars, -1, len(grid))
        for key in (name, sd_key(name))
    )
    support = np.asarray(record["support"])[slice(1, None) if split else slice(1)]
    lineages = np.asarray(record["lineages"]) if split else np.array([""], object)
    optional: list = [record.get(field) for field in ("lineage_key", "layer", "period")]
    return StoredProfiles(grid, mean, sd, support, lineages, record["pseudotime_key"], *optional)


def batch_columns(adata: AnnData, batch_key: str | None) -> np.ndarray:
    """Cells × batches, true for each cell's own; no columns without a key."""
    if batch_key is None:
        return np.zeros((adata.n_obs, 0), bool)
    batch, names = read_batches(adata, batch_key)
    return batch[:, None] == np.arange(len(names))
