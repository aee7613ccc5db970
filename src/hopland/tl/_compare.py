"""Compare conditions with a control: in pace, in fate, and gene by gene."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from .. import _io, _trends
from .._feedback import log, warn
from .._io._lineages import query_lineages, read_lineages
from .._io._orderings import default_ordering, default_time_key, read_ordering
from .._io._records import keys_of
from .._io._samples import Conditions, determines, read_conditions
from .._io._states import condition_codes, read_state_model
from .._numerics import indicator, one_blas_thread
from . import _fates, _pseudotime
from ._measured import measured

_CLUSTERED_CELLS = 5000
_ONSET_LEVEL = 0.05
_MOST_CHANGED_FATE = 0.75  # the share of the cells


@one_blas_thread
def compare(
    adata: AnnData,
    condition_key: str,
    *,
    control: object,
    sample_key: str | None = None,
    batch_key: str | Sequence[str] | None = None,
    pseudotime_key: str | None = None,
    lineage_key: str | None = None,
    time_key: str | None = None,
    depth_key: str | None = None,
    layer: str | None = None,
    key_added: str = _io.COMPARISON,
    copy: bool = False,
) -> AnnData | None:
    """Compare each condition with the control in three ways, each freed of the other two.

    1. Pace: is it ahead or behind, by what factor, and from when?
    2. Fates: do its cells choose differently, at the same age?
    3. Genes: which differ at the same pseudotime and fate, and where?

    Samples are the replicates. Without replicates there are estimates, but no intervals or p-values.

    Parameters
    ----------
    adata
        All conditions on one pseudotime: after a joint fit, or after :func:`~hopland.tl.project`.
    condition_key
        Column of `obs` with the conditions. Cells without one, or without a pseudotime, are left out.
    control
        The condition with which the others are compared.
    sample_key
        Column of `obs` with the samples: each a culture followed over time, or an animal at one time.
        A name that occurs in several conditions is a donor, and its samples are paired.
    batch_key
        Column of `obs`, or several, with batches, litters or donors that cut across the conditions.
        By default, that of the fit, unless it only names the samples or the conditions.
    pseudotime_key
        Column of `obs` with any pseudotime.
        By default "hopland_pseudotime", or "delorean_pseudotime" if there is only that.
    lineage_key
        Entry of `obsm` with fate probabilities, or column of `obs` with lineage labels.
        By default "hopland_fates", if it is there.
    time_key
        Column of `obs` with the capture times. By default, that of the fit. The pace needs two or more.
    depth_key
        Column of `obs` with each cell's total count. By default, depth is read from the normalised values.
    layer
        Layer to use instead of `.X`. By default, that of the fit that made the pseudotime.
    key_added
        Key in `uns`.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with `uns["hopland_comparison"]`, which :func:`~hopland.get.comparison` tabulates and
    :func:`~hopland.pl.compare` draws. If the fit's `batch_key` named the samples or the conditions, the cells are
    placed again with those differences left in, as `obs["hopland_comparison_pseudotime"]` and
    `obsm["hopland_comparison_fates"]`.

    Examples
    --------
    >>> import anndata as ad
    >>> import hopland as hl
    >>> speeds = {"wt1": 1, "wt2": 1, "wt3": 1, "ko1": 0.8, "ko2": 0.8, "ko3": 0.8}
    >>> cultures = {name: hl.datasets.simulated(400, speed=speeds[name], rng=i) for i, name in enumerate(speeds)}
    >>> adata = ad.concat(cultures, label="culture", index_unique="_")
    >>> adata.obs["genotype"] = adata.obs["culture"].str[:2]
    >>> hl.tl.flow(adata, "time")
    >>> hl.tl.pseudotime(adata)
    >>> hl.tl.fates(adata)
    >>> hl.tl.compare(adata, "genotype", sample_key="culture", control="wt")
    >>> hl.get.comparison(adata, "pace")["estimate"].round(1).tolist()
    [0.8]
    """
    own_pseudotime, own_fates = f"{key_added}_pseudotime", f"{key_added}_fates"
    _io.check_key(adata, key_added, _io.COMPARISON)
    pseudotime_key = pseudotime_key or default_ordering(adata)
    lineage_key = lineage_key or (_io.FATES if _io.FATES in adata.obsm else None)
    ordering, lineages = read_ordering(adata, pseudotime_key), read_lineages(adata, lineage_key)
    time_key, layer = time_key or default_time_key(adata, ordering), ordering.follow("layer", layer)
    fit_batches = ordering.follow("batch_key", None)
    integrated = fit_batches is not None and determines(adata, [condition_key], fit_batches)
    if batch_key is None and fit_batches is not None and not _is_design(adata, fit_batches, condition_key, sample_key):
        batch_key = fit_batches
    batch_keys = _io.as_names(batch_key or [])
    known = ~np.isnan(ordering.values)
    design = read_conditions(adata, condition_key, control, sample_key, time_key, batch_keys, known)
    _check_not_confounded(design, batch_keys or [str(sample_key)])
    cells, log_depth = measured(adata, layer, depth_key, ordering.values)
    replicated, built_on = design.experiment.replicated(), [pseudotime_key, *filter(None, [lineage_key])]
    _report(adata, design, replicated, time_key, lineage_key)

    values, slots = ordering.values, {}
    is_ours = pseudotime_key in keys_of(adata, _io.PSEUDOTIME)
    if integrated and is_ours and (z := _states_with_offsets_in(adata)) is not None:
        values = np.where(known, _pseudotime.place(adata, adata, z, pseudotime_key)[pseudotime_key], np.nan)
        pseudotime_key, slots["obs"] = own_pseudotime, {own_pseudotime: values}
        if lineage_key is not None and lineage_key in keys_of(adata, _io.FATES):
            slots["obsm"] = {own_fates: _fates.place(adata, adata, z, lineage_key)["obsm"][lineage_key]}
            lineages, lineage_key = query_lineages(adata, own_fates, slots["obsm"]), own_fates
    elif integrated or ordering.has_prior:
        cause = "DeLorean draws cells to their capture times" if ordering.has_prior else "The fit evened out samples"
        warn(
            f"{cause}, which hides part of a delay and lets the rest pass for a change in genes. Run "
            "`hl.tl.pseudotime` with its defaults, or fit the control alone and use `hl.tl.project`."
        )

    counted, order = design.counted, _io.shuffle_by_name(adata)
    pseudotime, fates = values[counted], lineages.probability[counted]
    regions = _trends.Regions.of(pseudotime, fates, (np.cumsum(counted) - 1)[order[counted[order]][:_CLUSTERED_CELLS]])
    found = _trends.differences(cells, counted, design.experiment, regions, pseudotime, fates, log_depth[counted])
    periods, headed_for = regions.extents(pseudotime, fates)
    record: dict[str, Any] = _pace_and_fates(design, pseudotime, fates, replicated) | {
        "conditions": design.names,
        "lineages": lineages.names,
        "genes": {
            "names": adata.var_names.to_numpy(object),
            "pvalue": np.where(replicated[:, None], found.pvalue, np.nan),
            "strongest": (found.strongest * replicated[:, None]).astype(np.int16),
        },
        "states": {"periods": periods, "lineages": headed_for} | _stored(found.local, replicated, np.float32),
        "condition_key": condition_key,
        "sample_key": sample_key,
        "batch_keys": batch_keys,
        "time_key": time_key,
        "pseudotime_key": pseudotime_key,
        "lineage_key": lineage_key,
        "layer": layer,
    }
    _warn_of_separate_fates(design, record["fates"]["estimate"])
    return _io.write(adata, _io.Result(key_added, record, slots, built_on, _io.COMPARISON), copy=copy)


def _is_design(adata: AnnData, batch_key: str, condition_key: str, sample_key: str | None) -> bool:
    """Whether a fit's batches only name the conditions, or the samples of each condition."""
    is_condition = determines(adata, [condition_key], batch_key) and determines(adata, [batch_key], condition_key)
    return is_condition or determines(adata, [condition_key, sample_key or condition_key], batch_key)


def _states_with_offsets_in(adata: AnnData) -> np.ndarray | None:
    """Place the cells again, as measured. An offset for each sample takes with it the sample's delay and its fates."""
    if not _io.has(adata, _io.STATES) or (model := read_state_model(adata)).use_rep is not None:
        return None
    log("the fit evened out the samples, so the cells are placed again with their differences left in")
    cells = _io.transform(adata, replace(model.preprocessing, batch_offsets=None))
    return model.space.place(cells, condition_codes(adata, model.condition_key, model.conditions))


def _check_not_confounded(design: Conditions, batch_keys: list[str]) -> None:
    if (confounded := design.experiment.confounded()).any():
        raise ValueError(
            f"The condition {_io.listing(design.names[1:][confounded])} cannot be told from the batch: no batch of "
            f"{_io.listing(batch_keys)} links it with {design.names[0]!r}. If each batch is a replicate, name it as "
            "`sample_key`. Otherwise `batch_key=[]` ignores the batches, and counts their effect as the condition's."
        )


def _report(
    adata: AnnData, design: Conditions, replicated: np.ndarray, time_key: str | None, lineage_key: str | None
) -> None:
    counts = np.bincount(design.experiment.sample_conditions)
    log("samples: " + ", ".join(f"{name} ({count})" for name, count in zip(design.names, counts, strict=True)))
    if not replicated.all():
        warn(
            f"Neither {_io.listing(design.names[1:][~replicated])} nor the control has two samples at any one time, so "
            "there are estimates but no intervals or p-values. If there are replicates, name them with `sample_key`."
        )
    if time_key is None and not any(_io.has(adata, step) for step in (_io.STATES, _io.CHN, _io.DELOREAN)):
        warn("No capture times are known, so there is no pace. If the cells have any, name them with `time_key`.")
    if lineage_key is None and any(_io.has(adata, step) for step in (_io.STATES, _io.CHN)):
        warn("There are no fates, so a change of fate would pass for one in genes. Run `hl.tl.fates(adata)` first.")


def _warn_of_separate_fates(design: Conditions, changes: np.ndarray) -> None:
    if (apart := np.abs(changes).sum(axis=1) / 2 > _MOST_CHANGED_FATE).any():
        warn(
            f"The cells of {_io.listing(design.names[1:][apart])} have hardly a fate in common with the control's, so "
            "the pace and the genes rest on the few that do. To hold all of them against the control's development, "
            "fit the control alone and place them on it with `hl.tl.project`."
        )


def _pace_and_fates(
    design: Conditions, pseudotime: np.ndarray, fates: np.ndarray, replicated: np.ndarray
) -> dict[str, Any]:
    timed, n_stages = design.experiment.times.known, len(design.experiment.times.stage_times)
    experiment, pseudotime, fates = design.experiment[timed], pseudotime[timed], fates[timed]
    libraries = _trends.Libraries.of(experiment)
    clocks = [
        _trends.Ages.of(libraries, condition, experiment.times.values, pseudotime, fates)
        for condition in range(1, experiment.n_conditions)
    ]
    pace = _stored(np.stack([ages.pace() for ages in clocks], axis=1)[..., 0], replicated)
    onsets = [
        np.nan if pvalue >= _ONSET_LEVEL else ages.onset() for ages, pvalue in zip(clocks, pace["pvalue"], strict=True)
    ]
    lags = np.full((4, len(clocks), n_stages), np.nan)
    for row, (stages, estimates) in enumerate(ages.lags() for ages in clocks):
        lags[:, row, stages] = estimates
    shares, weights = libraries.shares(fates)
    changes = np.stack([ages.changes(shares, weights) for ages in clocks], axis=1)
    by_sample = indicator(libraries.design.sample, len(design.sample_names))
    return {
        "pace": pace | {"onset": np.array(onsets)},
        "lag": _stored(lags, replicated) | {"times": experiment.times.stage_times},
        "fates": _stored(changes, replicated),
        "libraries": {
            "sample": libraries.design.sample,
            "stage": libraries.design.times.stage,
            "time": clocks[0].time,
            "pseudotime": libraries.means(pseudotime),
        },
        "samples": {
            "names": design.sample_names,
            "condition": design.experiment.sample_conditions,
            "shares": by_sample @ (weights * shares) / np.maximum(by_sample @ weights, 1e-300),
            "weights": by_sample @ weights,
        },
    }


def _stored(estimates: Any, replicated: np.ndarray, dtype: type = float) -> dict[str, np.ndarray]:
    """Name the four arrays of `Estimates`, each with a row for each condition. Without replicates, three are NaN."""
    table: np.ndarray = np.array(estimates, dtype)
    table[1:, ~replicated] = np.nan
    return dict(zip(_trends.Estimates._fields, table, strict=True))
