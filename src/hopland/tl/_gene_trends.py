"""Trends of all genes along a pseudotime."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _delorean as core
from .. import _gp, _io, _trends
from .._io._lineages import read_lineages
from .._io._orderings import default_ordering, default_time_key, read_ordering
from .._io._profiles import TREND_MEASURES, profile_slots, trend_column
from .._io._samples import batch_codes, library_codes, read_samples, read_stages
from .._numerics import Seed, one_blas_thread
from ._cross_fitting import cross_fitted
from ._measured import measured

_MODULE_FDR = 0.05
_MODULE_POINTS = 200  # of all lineages' curves together


@one_blas_thread
def gene_trends(
    adata: AnnData,
    pseudotime_key: str | None = None,
    *,
    lineage_key: str | None = None,
    sample_key: str | None = None,
    time_key: str | None = None,
    depth_key: str | None = None,
    n_modules: int = 6,
    length_scale: float | None = None,
    period: float | None = None,
    layer: str | None = None,
    batch_key: str | None = None,
    key_added: str = _io.TRENDS,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Fit a smooth trend to every gene along a pseudotime, and test whether the gene changes at all.

    The test adjusts for each cell's depth, and allows each library (a sample at a capture time) its own level of
    expression. A gene that may have helped to make the pseudotime is tested against the pseudotime that other genes
    predict, so its p-value is not falsely small.

    Parameters
    ----------
    adata
        Log-normalised expression.
    pseudotime_key
        Column of `obs` with any pseudotime. Cells without one are left out.
        By default "hopland_pseudotime", or "delorean_pseudotime" if there is only that.
    lineage_key
        Column of `obs` with lineage labels, or entry of `obsm` with fate probabilities, such as `"hopland_fates"`.
        Adds a trend and a test for each lineage. Cells without a label count in all of them.
    sample_key
        Column of `obs` with the animals or cultures. Without it, each capture time counts as one library.
    time_key
        Column of `obs` with the capture times. By default, that of the fit.
    depth_key
        Column of `obs` with each cell's total count. By default, depth is read from the normalised values.
    n_modules
        The number of groups into which the significant genes are sorted by the shapes of their trends.
    length_scale
        Pseudotime over which a trend changes. By default, half its range.
    period
        Length of one turn of a cyclic pseudotime. By default, that of the fit that made it.
    layer
        Layer to use instead of `.X`. By default, that of the fit that made the pseudotime.
    batch_key
        Column of `obs` with batches, which each get an offset. By default, that of the fit.
    key_added
        Replaces "trend" in the names of all results.
    rng
        Seed or generator.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or with `copy=True` a new object. Writes:

    `var["trend_pvalue"]`, `var["trend_fdr"]`
        The test against a flat trend, and its Benjamini–Hochberg adjustment.
    `var["trend_peak"]`, `var["trend_amplitude"]`
        The pseudotime at which the trend is highest (NaN for a constant gene), and its range.
    `var["trend_onset"]`
        The pseudotime at which the trend has made half of its greatest change from where it starts.
    `var["trend_pvalue_<lineage>"]` and so on
        With `lineage_key`, the same five for each lineage.
    `var["trend_module"]`
        The gene's module, numbered from "1" in order of peak. It is missing unless some FDR is under 0.05.
    `varm["trend"]`, `varm["trend_sd"]`
        Posterior mean and SD of the trend, at the times `uns["trend"]["grid"]`.
    `varm["trend_by_lineage"]`, `varm["trend_by_lineage_sd"]`
        With `lineage_key`, the same as genes × `uns["trend"]["lineages"]` × grid.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.delorean(adata, "time")
    >>> hl.tl.gene_trends(adata, "delorean_pseudotime", lineage_key="lineage")
    >>> bool(adata.var.loc["stem_1", "trend_peak"] < adata.var.loc["A_1", "trend_peak_A"])
    True
    """
    columns = [trend_column(key_added, part) for part in (*TREND_MEASURES, "module")]
    _io.check_key(adata, key_added, _io.TRENDS, var=columns, varm=[key_added])
    _io.check_at_least(1, n_modules=n_modules)
    core.check_durations(length_scale=length_scale, period=period)
    pseudotime_key = pseudotime_key or default_ordering(adata)
    ordering, lineages = read_ordering(adata, pseudotime_key, period), read_lineages(adata, lineage_key)
    layer, batch_key = ordering.follow("layer", layer), ordering.follow("batch_key", batch_key)
    time_key = time_key or default_time_key(adata, ordering)
    batch, (sample, library, replicates) = batch_codes(adata, batch_key), _libraries(adata, sample_key, time_key)
    known, span = ~np.isnan(ordering.values), _gp.profile_grid(ordering.values, ordering.period)
    length_scale = float(length_scale or np.ptp(span) / 2)
    _gp.check_length_scale(length_scale, np.ptp(span))
    weights, basis = lineages.weights(known), _gp.Basis.over(span, length_scale, ordering.period)
    grid = _gp.profile_grid(ordering.values, ordering.period, adata.n_vars * weights.shape[1], len(basis.knots))
    cells, log_depth = measured(adata, layer, depth_key, ordering.values)
    depth = _trends.depth_covariates(log_depth)
    groups = cross_fitted(adata, ordering, layer, batch_key, np.random.default_rng(rng))

    offsets, times = _trends.indicators(adata.n_obs, batch, sample), np.where(known, ordering.values, grid[0])
    trends = _gp.smooth(cells, times, weights, depth, basis, grid, offsets)
    nuisance = _trends.Nuisance(depth, offsets, _trends.indicators(adata.n_obs, library), replicates)
    pvalues = _trends.trend_pvalues(cells, groups, lineages.members(known), nuisance, ordering.period)
    fdr = np.apply_along_axis(_trends.adjusted, 0, pvalues)

    support = _gp.support(grid, times, weights, ordering.period)
    var = {trend_column(key_added, "module"): _modules(adata, trends.mean, grid, support, fdr, n_modules)}
    for i, lineage in enumerate(["", *lineages.names][: len(support)]):
        points, curves = _gp.refined(grid, support[i], trends.mean[:, i])
        measures = {
            "pvalue": pvalues[:, i],
            "fdr": fdr[:, i],
            "peak": _trends.peaks(points, curves),
            "amplitude": np.ptp(curves, axis=1),
            "onset": _trends.onsets(points, curves, curves[:, :1]),
        }
        var |= {trend_column(key_added, name, lineage, lineages.names): values for name, values in measures.items()}
    record = {
        "grid": grid,
        "support": support,
        "lineages": lineages.names,
        "lineage_key": lineage_key,
        "sample_key": sample_key,
        "time_key": time_key,
        "length_scale": length_scale,
        "period": ordering.period,
        "layer": layer,
        "pseudotime_key": pseudotime_key,
        "profile_key": key_added,
    }
    built_on = [pseudotime_key, *([lineage_key] if lineage_key else [])]
    varm = profile_slots(key_added, trends.mean, trends.sd)
    return _io.write(adata, _io.Result(key_added, record, {"var": var, "varm": varm}, built_on, _io.TRENDS), copy=copy)


def _libraries(
    adata: AnnData, sample_key: str | None, time_key: str | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """Give each cell's sample, if that was followed over time and so needs an offset, and its library.

    Also number the libraries' capture times, unless no two share one.
    """
    sample, times = read_samples(adata, sample_key), read_stages(adata, time_key)
    library = library_codes(sample, times, sample_key)
    first = np.unique(library, return_index=True)[1]
    followed, stage = np.bincount(sample[first]) > 1, _trends.crossed(times.stage[first])
    replicates = stage if stage.max() + 1 < len(stage) else None
    return np.where(followed[sample] & (len(followed) > 1), sample, -1), library, replicates


def _modules(
    adata: AnnData, profiles: np.ndarray, grid: np.ndarray, support: np.ndarray, fdr: np.ndarray, n_modules: int
) -> pd.Categorical:
    """Cluster the significant genes by their trends in all lineages."""
    by_name, codes = adata.var_names.argsort(), np.full(adata.n_vars, -1)
    if len(genes := by_name[fdr[by_name].min(axis=1) < _MODULE_FDR]):
        sets, points = np.nonzero(support & (np.arange(len(support)) > 0)[:, None] if len(support) > 1 else support)
        step = slice(None, None, -(-len(points) // _MODULE_POINTS))
        codes[genes] = _trends.modules(
            profiles[genes[:, None], sets[step], points[step]], grid[points[step]], n_modules
        )
    return pd.Categorical.from_codes(codes, pd.RangeIndex(1, codes.max() + 2).astype(str))
