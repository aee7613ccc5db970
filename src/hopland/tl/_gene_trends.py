"""Trends of all genes along a pseudotime."""

import numpy as np
from anndata import AnnData
from scipy.stats import false_discovery_control

from .. import _delorean as core
from .. import _gp, _io, _trends
from .._io._lineages import read_lineages
from .._io._orderings import default_ordering, read_ordering, retraced
from .._io._profiles import batch_columns, profile_slots, trend_column
from .._numerics import Seed, one_blas_thread


@one_blas_thread
def gene_trends(
    adata: AnnData,
    pseudotime_key: str | None = None,
    *,
    lineage_key: str | None = None,
    length_scale: float | None = None,
    period: float | None = None,
    layer: str | None = None,
    batch_key: str | None = None,
    key_added: str = _io.TRENDS,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Fit a smooth trend to every gene along a pseudotime, and test whether the gene changes at all.

    A gene that may have helped to make the pseudotime is tested against that pseudotime as other genes
    retrace it, so its p-value is not falsely small.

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
    `var["trend_pvalue_<lineage>"]` and so on
        With `lineage_key`, the same four for each lineage.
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
    _io.check_key(adata, key_added, _io.TRENDS)
    core.check_durations(length_scale=length_scale, period=period)
    pseudotime_key = pseudotime_key or default_ordering(adata, _io.PSEUDOTIME)
    ordering, lineages = read_ordering(adata, pseudotime_key, period), read_lineages(adata, lineage_key)
    layer, batch_key = ordering.follow("layer", layer), ordering.follow("batch_key", batch_key)
    cells, covariates = _io.expression(adata, layer), batch_columns(adata, batch_key)
    known = ~np.isnan(ordering.values)
    grid = _gp.profile_grid(ordering.values, ordering.period)
    length_scale = float(length_scale or np.ptp(grid) / 2)
    _gp.check_length_scale(length_scale, np.ptp(grid))
    weights = lineages.weights(known)
    judged = retraced(adata, ordering, layer, batch_key, np.random.default_rng(rng))

    times, basis = np.where(known, ordering.values, grid[0]), _gp.Basis.over(grid, length_scale, ordering.period)
    trends = _gp.smooth(cells, times, weights, covariates, basis, grid)
    pvalues = np.ones_like(trends.psi)
    for genes, along in judged:
        pvalues[genes] = _trends.trend_pvalues(
            cells.genes(genes), np.nan_to_num(along), weights, covariates, ordering.period
        )

    support = _gp.support(grid, times, weights, ordering.period)
    var: dict[str, np.ndarray] = {}
    for i, lineage in enumerate(["", *lineages.names][: len(support)]):
        peak, amplitude = trends.peaks(i, grid, support[i])
        fdr = false_discovery_control(pvalues[:, i])
        measures = {"pvalue": pvalues[:, i], "fdr": fdr, "peak": peak, "amplitude": amplitude}
        var |= {trend_column(key_added, measure, lineage): values for measure, values in measures.items()}
    record = {
        "grid": grid,
        "support": support,
        "lineages": lineages.names,
        "lineage_key": lineage_key,
        "length_scale": length_scale,
        "period": ordering.period,
        "layer": layer,
        "pseudotime_key": pseudotime_key,
        "profile_key": key_added,
    }
    built_on = [pseudotime_key, *([lineage_key] if lineage_key else [])]
    varm = profile_slots(key_added, trends.mean, trends.sd)
    return _io.write(adata, _io.Result(key_added, record, {"var": var, "varm": varm}, built_on, _io.TRENDS), copy=copy)
