"""Knockouts and over-expression, from the directed regulation."""

from collections.abc import Iterable, Mapping
from itertools import compress

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._feedback import warn
from .._flow import Chain
from .._io._names import UnknownNameError
from .._io._perturbations import Level, held_level
from .._io._regulation import read_regulation
from .._numerics import Device, Seed, namespace, one_blas_thread
from .._regulation import Outcome, RegulationFit, perturbed_outcomes
from .._states import States
from ._regulation import chain_of_fates, read_regulated

_MAX_PERTURBATIONS = 10_000


@one_blas_thread
def perturb(
    adata: AnnData,
    genes: str | Iterable[str] | Mapping[str, Level] | None = None,
    *,
    mode: Level = "knockout",
    together: bool | None = None,
    start: _io.CellNames | None = None,
    n_resamples: int = 6,
    n_runs: int | None = None,
    fates_key: str = _io.FATES,
    gene_symbols: str | None = None,
    device: Device = None,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Predict how holding genes low or high changes the share of cells that reach each fate.

    A held gene shifts its targets, and that slows the steps of the flow which it would have driven. Cells turn
    elsewhere, are delayed, or stall. All is learnt from unperturbed cells, so these are hypotheses to test.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.fates`.
    genes
        One gene, several, or `{gene: mode}`. The default screens the `regulators` of the fit, or else all
        modelled genes. Among several, a gene that is not modelled gets a row of NaN and a warning.
    mode
        `"knockout"` holds a gene at its lowest expression in the fitted cells, `"overexpress"` at its highest,
        and a number at that level, within the range of its denoised expression.
    together
        Whether the genes make one perturbation or one each. The default is one for a mapping, and one each otherwise.
    start
        Cells to start from: names or `{column: value}`. The default is the earliest stage or, in a snapshot,
        the half of the cells that is least far along.
    n_resamples
        Bootstrap samples of the cells, to which the flow and the regulation are fitted again for the errors.
    n_runs
        Has no effect, since the chain is solved and not simulated.
    fates_key
        The `key_added` of the fates.
    gene_symbols
        Column of `var` with the names that `genes` and the table use.
    device
        `"gpu"` solves the chains on CuPy. The default is where the expression is.
    rng
        Seed or generator.

    Returns
    -------
    A row for each perturbation, the strongest first, with these columns:

    `effect`
        The share of cells that change fate or lose it.
    `blocked`
        The share that no longer reach any fate. The shifts sum to minus this.
    `delay`
        The extra time that the others take, in the units of the time labels, or without them of the whole course.
    `stability`
        The share of the resamples that give at least half of the same shifts.
    `baseline_<fate>`, `shift_<fate>`, `error_<fate>`
        The unperturbed share of each fate, its change, and the SD of that change over the resamples.

    `attrs["baseline"]` has the unperturbed shares too. The latest result is also kept in
    `uns["hopland_perturbations"]`, for :func:`~hopland.get.perturbation` and :func:`~hopland.pl.perturb`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> shifts = hl.tl.perturb(adata, [f"A_{i}" for i in range(1, 11)], together=True)
    >>> bool(shifts["shift_A"].iloc[0] < -0.1)
    True
    """
    _io.check_at_least(2, n_resamples=n_resamples)
    fit, names = _io.read_fit(adata), list(_io.require(adata, fates_key, _io.FATES)["names"])
    xp = namespace(device or _io.expression(adata, fit.preprocessing.layer).device)
    labels, levels = _conditions(adata, fit, genes, mode, together, gene_symbols)
    rows = None if start is None else _io.cells_named(adata, start)
    states, chain, _ = chain_of_fates(adata, fates_key)
    regulated = read_regulated(adata, states, chain)
    start_shares, step_time = _start(states, chain, rows), _step_time(chain, fit.span)
    sources, modelled = regulated.sources, pd.Index(regulated.genes).get_indexer(pd.Index(fit.preprocessing.genes))
    held = np.full((len(levels), len(regulated.genes)), np.nan, np.float32)
    held[:, modelled] = levels

    def outcomes(estimate: RegulationFit, step_time: np.ndarray) -> Outcome:
        return perturbed_outcomes(estimate, sources, held[:, sources], start_shares, step_time, xp)

    estimate = regulated.estimate
    outcome = outcomes(estimate, step_time)
    resamples = list(regulated.resamples(n_resamples, np.random.default_rng(rng)))
    resampled = [outcomes(each, 0 * step_time).shares for each in resamples]
    table = _table(outcome, np.array(resampled), names).set_axis(pd.Index(labels, name="perturbation"))
    table.loc[np.isnan(levels).all(axis=1), ~table.columns.str.startswith("baseline_")] = np.nan
    record = {
        "perturbations": labels,
        "columns": list(table.columns),
        "table": table.to_numpy(),
        "fates_key": fates_key,
        "levels": levels.astype(np.float32),
        "resting": outcome.resting.astype(np.float32),
        "points": chain.points,
        "genes": regulated.genes,
        "changes": _gene_changes(estimate, sources, held, outcome.resting),
    }
    _io.write(adata, _io.Result(_io.PERTURBATIONS, record, {}, [_io.CHN, fates_key]))
    table.attrs["baseline"] = dict(zip(names, outcome.shares[0].tolist(), strict=True))
    return table.sort_values("effect", ascending=False, kind="stable")


def _conditions(
    adata: AnnData,
    fit: _io.Fit,
    genes: str | Iterable[str] | Mapping[str, Level] | None,
    mode: Level,
    together: bool | None,
    gene_symbols: str | None,
) -> tuple[list[str], np.ndarray]:
    """Name each perturbation, and give the levels that it holds the modelled genes at: perturbations × genes."""
    together = isinstance(genes, Mapping) if together is None else together
    if genes is None:
        changes = dict.fromkeys(read_regulation(adata).sources, mode)
    else:
        changes = dict(genes) if isinstance(genes, Mapping) else dict.fromkeys(_io.as_names(genes), mode)
    if not 0 < len(changes) <= _MAX_PERTURBATIONS:
        raise ValueError(f"`genes` must name at least one gene, and at most {_MAX_PERTURBATIONS:,}.")
    shown = list(changes if genes is not None else _io.shown_names(adata, list(changes), gene_symbols))
    levels, problems = np.full((len(changes), len(fit.preprocessing.genes)), np.nan), []
    for row, (gene, level) in zip(levels, changes.items(), strict=True):
        try:
            position, row_level = held_level(adata, fit, gene, level, None if genes is None else gene_symbols)
            row[position] = row_level
        except UnknownNameError as problem:
            problems.append(problem)
    if len(problems) == len(changes):
        raise problems[0]
    if problems:
        outcome = "are left free" if together else "get a row of NaN"
        warn(f"{len(problems)} of the genes cannot be perturbed, and {outcome}. {problems[0]}")
    if together:
        held = ~np.isnan(levels).all(axis=1)
        return [" + ".join(map(str, compress(shown, held)))], np.fmax.reduce(levels, keepdims=True)
    return list(map(str, shown)), levels


def _start(states: States, chain: Chain, rows: np.ndarray | None) -> np.ndarray:
    """Give the starting cells' shares of the landmarks."""
    if rows is not None:
        counts = np.bincount(states.landmark[rows], minlength=len(chain.mass))
    elif len(chain.stage_mass):
        counts = chain.stage_mass[0]
    else:
        # Lineages differ in length, so progress is measured against each cell's own end.
        ends = chain.absorption * chain.mass[:, None] + 1e-12
        progress = chain.pseudotime / (chain.fate_probabilities @ (chain.pseudotime @ ends / ends.sum(axis=0)))
        counts = chain.mass * (progress <= np.median(np.repeat(progress, chain.mass)))
    return counts / counts.sum()


def _step_time(chain: Chain, span: float) -> np.ndarray:
    """Give the time that a step from each landmark takes, if the course takes `span` from the root to the mean end."""
    length = np.average(chain.pseudotime, weights=chain.absorption.sum(axis=1) * chain.mass)
    return span * np.maximum(chain.advances @ chain.pseudotime - chain.pseudotime, 0) / length


def _table(outcome: Outcome, resampled: np.ndarray, names: list[str]) -> pd.DataFrame:
    """Tabulate the outcomes. `resampled` is resamples × conditions × fates, with the unperturbed first."""
    shift, again = outcome.shares[1:] - outcome.shares[0], resampled[:, 1:] - resampled[:, :1]
    blocked, size = -shift.sum(axis=1), np.square(shift).sum(axis=1)
    columns = {
        "effect": (np.abs(shift).sum(axis=1) + np.abs(blocked)) / 2,
        "blocked": blocked,
        "delay": outcome.waiting[1:],
        "stability": np.where(size > 0, np.mean(np.sum(again * shift, axis=2) >= size / 2, axis=0), 1),
    }
    for fate, name in enumerate(names):
        columns[f"baseline_{name}"] = np.full(len(shift), outcome.shares[0, fate])
        columns[f"shift_{name}"], columns[f"error_{name}"] = shift[:, fate], again[..., fate].std(axis=0, ddof=1)
    return pd.DataFrame(columns, dtype=float) + 0.0


def _gene_changes(estimate: RegulationFit, sources: np.ndarray, held: np.ndarray, resting: np.ndarray) -> np.ndarray:
    """Give perturbations × genes: the change in mean expression where the cells end, plus the direct effects there."""
    profiles = estimate.profiles
    final, unit = resting @ profiles.values * profiles.scale + profiles.centre, profiles.scale * profiles.spread
    direct = np.nan_to_num((held - final[1:]) / unit)[:, sources] @ estimate.weights * unit
    return (np.where(np.isnan(held), final[1:] + direct, held) - final[0]).astype(np.float32)
