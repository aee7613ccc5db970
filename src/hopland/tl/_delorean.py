"""Fit the DeLorean model, and place new cells with it."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
from anndata import AnnData

from .. import _delorean as core
from .. import _gp, _inputs, _io
from .._io._design import read_design
from .._io._lineages import query_lineages, read_lineages
from .._io._profiles import batch_columns, profile_slots
from .._numerics import Device, Seed, namespace, one_blas_thread

_GENES = 500
_MAX_GENES = 10_000
_MAX_LINEAGES = 40  # their profiles are fitted jointly, in a time that grows with the cube of their number


@one_blas_thread
def delorean(
    adata: AnnData,
    time_key: str,
    *,
    sigma_tau: float | None = None,
    length_scale: float | None = None,
    period: float | None = None,
    cell_sizes: bool | None = None,
    gene_means: Literal["empirical", "prior"] = "empirical",
    lineage_key: str | None = None,
    method: Literal["variational", "mcmc"] = "variational",
    n_factors: int = 10,
    level: float = 0.9,
    n_chains: int = 4,
    n_draws: int = 1000,
    layer: str | None = None,
    mask_var: _io.GeneMask = None,
    batch_key: str | None = None,
    key_added: str = _io.DELOREAN,
    device: Device = None,
    rng: Seed = 0,
    copy: bool = False,
) -> AnnData | None:
    """Estimate each cell's pseudotime, with an interval, from its expression and its capture time.

    Each gene follows a smooth profile over pseudotime (a Matérn 3/2 Gaussian process), and each cell's pseudotime
    has a prior around its capture time. How widely the cells of each stage scatter, and how many of them are far
    behind, is learnt from the data. Pseudotimes are in the units of the capture times.

    Parameters
    ----------
    adata
        Log-normalised expression.
    time_key
        Column of `obs` with the capture times. Cells without one still get a pseudotime.
    sigma_tau
        SD of a cell's pseudotime about its capture time. By default it is learnt for each stage. A value gives
        every stage one normal prior, as does `n_factors=0`, whose default is half the median gap between stages.
    length_scale
        Time over which a profile changes. By default, half the range of the capture times. Where `sigma_tau` is
        learnt, it is measured with the stages evenly spaced over that range.
    period
        Length of one turn of a cyclic process, such as the cell cycle.
    cell_sizes
        Whether each cell has an offset that is the same for all genes. By default it has, unless the genes rise
        or fall together over time, so that the offset would absorb time.
    gene_means
        With `"prior"`, the genes' means share a normal prior. Otherwise each has a flat one, or with `n_factors=0`
        is fixed at the mean over the cells.
    lineage_key
        Column of `obs` with lineage labels, or entry of `obsm` with fate probabilities, such as `"hopland_fates"`.
        Profiles then share a trunk and part by lineage. Cells without a label are shared.
    method
        `"mcmc"` samples the posterior that the default approximates. It takes up to 10,000 cells.
    n_factors
        Most sources of variation, other than time, that genes may share. The data decide how many count.
        0 gives the published model, in which the noise of each gene is independent.
    level
        Probability of the intervals.
    n_chains
        Chains for `method="mcmc"`.
    n_draws
        Draws kept from each chain.
    layer
        Layer to use instead of `.X`.
    mask_var
        Genes to fit on, up to 10,000. By default `var["hopland_genes"]`, else up to 500 informative ones.
    batch_key
        Column of `obs` with batches, whose offsets are removed.
    key_added
        Replaces "delorean" in the names of all results.
    device
        `"gpu"` runs the iterations' matrix products on CuPy. That is the default for CuPy input.
    rng
        Seed or generator.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or with `copy=True` a new object. Writes:

    `obs["delorean_pseudotime"]`, `obs["delorean_sd"]`
        Posterior mean and SD.
    `obs["delorean_lower"]`, `obs["delorean_upper"]`
        The interval.
    `obs["delorean_size"]`
        The cell's offset.
    `var["delorean_psi"]`, `var["delorean_omega"]`
        Variance of each gene's profile and of its noise.
    `var["delorean_fitted"]`
        Whether the gene was in the fit. The others are regressed on the pseudotime.
    `varm["delorean_profile"]`, `varm["delorean_profile_sd"]`
        Posterior mean and SD of each gene's profile, at the times `uns["delorean"]["grid"]`.
    `varm["delorean_profile_by_lineage"]`, `varm["delorean_profile_by_lineage_sd"]`
        With `lineage_key`, the same as genes × `uns["delorean"]["lineages"]` × grid.
    `obsm["delorean_draws"]`, `obs["delorean_rhat"]`, `obs["delorean_ess"]`
        With `method="mcmc"`, the draws (chain after chain), their R-hat and their bulk effective sample size.
    `uns["delorean"]`
        The settings that were used, and the model. `"stages"` has each stage's `time`, its `sigma_tau`, and the
        shares of its cells that are strays from the stages `behind` and `ahead` of it.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.delorean(adata, "time", lineage_key="lineage")
    >>> bool(adata.obs["delorean_pseudotime"].corr(adata.obs["true_time"]) > 0.98)
    True
    """
    columns = [_io.delorean_column(key_added, part) for part in ("pseudotime", "sd", "lower", "upper", "size")]
    _io.check_key(adata, key_added, _io.DELOREAN, obs=columns)
    _io.check_choice("method", method, ("variational", "mcmc"))
    _io.check_choice("gene_means", gene_means, ("empirical", "prior"))
    _io.check_choice("cell_sizes", cell_sizes, (None, True, False))
    core.check_durations(sigma_tau=sigma_tau, length_scale=length_scale, period=period)
    _io.check_at_least(0, n_factors=n_factors)
    if not 0 < level < 1:
        raise ValueError(f"`level` must lie between 0 and 1, such as 0.9, not {level!r}.")
    if method == "mcmc":
        _io.check_at_least(2, n_chains=n_chains)
        _io.check_at_least(10, n_draws=n_draws)
        core.check_sampling(adata.n_obs, n_chains, n_draws)
    captured = read_design(adata, time_key, None, need_times=True).times
    assert captured is not None
    learn_asynchrony = sigma_tau is None and n_factors > 0
    axis = core.Axis.of(captured.stage_times, even=learn_asynchrony and period is None)
    times = axis.of_cells(captured)
    settings = core.Settings(
        sigma_tau=float(sigma_tau or core.default_sigma_tau(times.stage_times)),
        length_scale=float(length_scale or core.default_length_scale(times.stage_times)),
        period=None if period is None else float(period),
        cell_sizes=bool(cell_sizes),
        gene_means=gene_means,
        n_factors=int(n_factors),
        learn_asynchrony=learn_asynchrony,
    )
    settings.check_limits(times.values)

    rng, lineages = np.random.default_rng(rng), read_lineages(adata, lineage_key)
    if len(lineages.names) > _MAX_LINEAGES:
        raise ValueError(
            f"{lineage_key!r} has {len(lineages.names)} lineages, and DeLorean's limit is {_MAX_LINEAGES}. "
            "Merge related ones, or run on subsets of the cells."
        )
    everything = _io.expression(adata, layer)
    xp = namespace(device or everything.device)
    inputs = _inputs.prepare(
        adata,
        time_key=time_key,
        layer=layer,
        mask_var=mask_var,
        batch_key=batch_key,
        n_genes=_GENES,
        max_genes=_MAX_GENES,
        rng=rng,
        need_times=True,
        cyclic=period is not None,
    )
    cells, rows, span = inputs.cells, inputs.sample_rows, settings.span(times.values)
    if cell_sizes is None:
        settings = replace(settings, cell_sizes=core.default_cell_sizes(inputs.sample, times[rows]))
    estimate = core.fit_variational(inputs.sample, times[rows], lineages.probability[rows], axis, span, settings, xp)

    placed = estimate.model.place(cells, captured.values, lineages.probability, level)
    record: dict[str, Any] = {"model": estimate.model, "pace": core.Pace.of(captured, placed.pseudotime, placed.sd)}
    obs, obsm, genes = placed._asdict(), {}, estimate.genes
    if method == "mcmc":
        x = cells.take(np.arange(cells.n_cells))
        draws = core.sample_posterior(x, times, lineages.probability, estimate, n_chains, n_draws, rng)
        obs, genes = draws.placement(level)._asdict() | draws.diagnostics(), draws.genes
        obsm[_io.delorean_column(key_added, "draws")] = draws.pooled

    position = axis.to_position(obs["pseudotime"])
    basis = _gp.Basis.over(span, settings.length_scale, settings.period)
    n_profiles = adata.n_vars * (1 + len(lineages.names))
    grid = _gp.profile_grid(times.values if period else position, settings.period, n_profiles, len(basis.knots))
    weights = lineages.weights(np.ones(adata.n_obs, bool))
    # A lineage can be so rare that the sample has none of its cells.
    missed = weights[:, weights[rows].max(axis=0) < weights.max(axis=0) / 2]
    rows = np.union1d(rows, np.flatnonzero((missed == missed.max(axis=0)).any(axis=1)))
    weights, covariates = weights[rows], np.c_[batch_columns(adata, batch_key)[rows], obs["size"][rows]]
    trends = _gp.smooth_sample(everything, rows, position[rows], weights, covariates, basis, grid)
    genes.write_into(trends, cells.columns, estimate.model.grid, grid)
    var = {
        "psi": trends.psi[:, 0],
        "omega": trends.omega[:, 0],
        "fitted": adata.var_names.isin(inputs.preprocessing.genes),
    }

    stages = estimate.model.by_stage()
    record |= vars(settings) | {
        "sigma_tau": float(np.median(stages["sigma_tau"])) if learn_asynchrony else settings.sigma_tau,
        "stages": stages,
        "method": method,
        "level": level,
        "recipe": inputs.preprocessing,
        "layer": layer,
        "lineage_key": lineage_key,
        "lineages": lineages.names,
        "grid": axis.to_time(grid),
        "support": _gp.support(grid, position[rows], weights, settings.period),
        "pseudotime_key": _io.delorean_column(key_added, "pseudotime"),
        "profile_key": _io.delorean_column(key_added, "profile"),
    }
    varm = profile_slots(record["profile_key"], trends.mean, trends.sd)
    slots = {"obs": _named(key_added, obs), "obsm": obsm, "var": _named(key_added, var), "varm": varm}
    built_on = [lineage_key] if lineage_key else []
    return _io.write(adata, _io.Result(key_added, record, slots, built_on, _io.DELOREAN), copy=copy)


def place(
    query: AnnData, reference: AnnData, *, key: str = _io.DELOREAN, obsm: Mapping[str, Any] | None = None
) -> dict[str, np.ndarray]:
    """Give the `obs` columns of new cells under the reference's frozen model. `obsm` is about to join the query's.

    Their capture times count only if they keep the reference's pace. Otherwise expression alone places them,
    so that their labels cannot hide a delay.
    """
    record, preprocessing = _io.require(reference, key), _io.read_preprocessing(reference, key)
    cells, times = _io.transform(query, preprocessing), _io.transform_times(query, preprocessing)
    lineages = query_lineages(query, record.get("lineage_key"), obsm or {}).aligned(np.asarray(record["lineages"]))
    locate = partial(_io.read(reference, key, "model", core.Model).place, cells, level=float(record["level"]))
    if times is not None:
        placed = locate(times.values, lineages)
        if _io.read(reference, key, "pace", core.Pace).is_kept_by(times, placed.pseudotime):
            return _named(key, placed._asdict())
    return _named(key, locate(np.full(cells.n_cells, np.nan), lineages)._asdict())


def _named(key: str, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {_io.delorean_column(key, name): values for name, values in columns.items()}
