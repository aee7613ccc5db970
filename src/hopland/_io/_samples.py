"""Where the cells come from: their conditions, samples, batches and capture times."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from .._cells import Times
from .._trends import Experiment, crossed
from ._design import fitted_batches
from ._labels import read_labels
from ._names import listing, obs_column, unknown
from ._time_labels import parse_times

MAX_LIBRARIES = 2000
MAX_CONDITIONS = 50


@dataclass(frozen=True)
class Conditions:
    """An experiment, with the names that its codes stand for."""

    counted: np.ndarray  # marks the cells that the experiment describes
    experiment: Experiment
    names: np.ndarray  # the control first
    sample_names: np.ndarray


def read_stages(adata: AnnData, time_key: str | None) -> Times:
    """Read the capture times. Without any, all cells have one and the same."""
    values = np.zeros(adata.n_obs) if time_key is None else parse_times(obs_column(adata, time_key))[0]
    return Times.of(np.zeros(adata.n_obs) if np.isnan(values).all() else values)


def read_samples(adata: AnnData, sample_key: str | None) -> np.ndarray:
    """Give each cell's sample. Without a key, there is one."""
    if sample_key is None:
        return np.zeros(adata.n_obs, int)
    codes = read_labels(adata, sample_key).codes.astype(int)
    if (codes < 0).any():
        raise ValueError(
            f"adata.obs[{sample_key!r}] has no sample for {listing(adata.obs_names[codes < 0], 3)}. "
            "Give those cells a sample, or remove them."
        )
    return codes


def batch_codes(adata: AnnData, batch_key: str | None) -> np.ndarray:
    """Give each cell's batch, or −1 for all without a key."""
    return np.full(adata.n_obs, -1) if batch_key is None else fitted_batches(adata, batch_key)[0]


def library_codes(sample: np.ndarray, times: Times, sample_key: str | None) -> np.ndarray:
    """Give each cell's library, which is its sample at its capture time."""
    library = crossed(sample, times.stage)
    _check_count(library.max() + 1, MAX_LIBRARIES, sample_key, "samples × times", "Name the animals or cultures.")
    return library


def read_conditions(
    adata: AnnData,
    condition_key: str,
    control: object,
    sample_key: str | None,
    time_key: str | None,
    batch_keys: Sequence[str],
    placed: np.ndarray,
) -> Conditions:
    """Read the design of the cells that are `placed` and have a condition."""
    labels = read_labels(adata, condition_key)
    codes, names = labels.codes, labels.categories.to_numpy(object)
    # A dose of 0 may be stored as 0.0.
    control = next((label for label in obs_column(adata, condition_key).dropna().unique() if label == control), control)
    if str(control) not in names:
        raise unknown(control, f"adata.obs[{condition_key!r}]", names)
    _check_count(len(names), MAX_CONDITIONS, condition_key, "conditions", "Compare a few at a time with the control.")
    if len(names) < 2:
        raise ValueError(
            f"adata.obs[{condition_key!r}] has only the control. To compare a projected query with its reference, "
            "join them first, with `anndata.concat([reference, query])`."
        )
    order = np.argsort(names != str(control), kind="stable")
    counted, names = placed & (codes >= 0), names[order]
    condition, times = np.argsort(order)[codes[counted]], read_stages(adata, time_key)[counted]
    if len(absent := np.setdiff1d(np.arange(len(names)), condition[times.known])):
        raise ValueError(f"No cell of {listing(names[absent])} has both a pseudotime and a capture time. Remove them.")

    label = read_samples(adata, sample_key)[counted]
    sample = crossed(condition, label)
    library_codes(sample, times, sample_key)
    first = np.unique(sample, return_index=True)[1]
    blocks = [batch_codes(adata, key)[counted] for key in batch_keys]
    # A label in several conditions is a donor, whose samples are paired.
    if sample_key is not None and (paired := np.bincount(label[first]) > 1).any():
        blocks.append(np.where(paired[label], label, -1))
    experiment = Experiment(condition, sample, np.array(blocks, int).reshape(len(blocks), len(sample)).T, times)
    if sample_key is None:
        return Conditions(counted, experiment, names, names[condition[first]])
    sample_names = read_labels(adata, sample_key).categories.to_numpy(object)[label[first]]
    return Conditions(counted, experiment, names, sample_names)


def determines(adata: AnnData, keys: Sequence[str], key: str) -> bool:
    """Whether each value of the column `key` goes with one value of all the `keys`."""
    frame = pd.DataFrame({name: read_labels(adata, name).codes for name in {key, *keys}})
    return bool(frame.drop_duplicates()[key].is_unique)


def _check_count(count: int, limit: int, key: str | None, what: str, remedy: str) -> None:
    if count > limit:
        raise ValueError(f"adata.obs[{key!r}] has {count:,} {what}, and the limit is {limit:,}. {remedy}")
