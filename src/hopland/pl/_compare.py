"""Conditions beside their control: pace, fates and genes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._io._colors import palette
from .._io._lineages import read_lineages
from .._io._orderings import read_ordering
from .._io._samples import read_samples
from .._trends import adjusted, sample_average
from ..get._comparison import comparison
from ._common import INK, Drawn, curve, finish, legend, panels, plain, shortened, shown_cells, tidy

_PANELS = ("pace", "fates", "genes")
_DEFAULT_GENES = 4
_GRID_POINTS = 60
_BAND = 2  # standard errors


def compare(
    adata: AnnData,
    what: str | Iterable[str] | None = None,
    genes: str | Iterable[str] | None = None,
    *,
    lineages: str | Iterable[str] | None = None,
    key: str = _io.COMPARISON,
    gene_symbols: str | None = None,
    ncols: int = 3,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw the conditions' pseudotime against capture time, their shares of each fate, and their trends of genes.

    In the first two, each dot is a sample; among the fates, one whose cells have decided little is small.
    A gene's band is two standard errors between samples, and is left out where there is only one.
    Its FDR is the least over the conditions.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.compare`.
    what
        "pace", "fates" or "genes", or a list of them. By default, all that the data have, or only any `genes` given.
    genes
        Genes to draw, one panel each. By default, the four that differ most surely.
    lineages
        The lineage, or several, along which genes are drawn. By default, those in which a significant gene differs.
    key
        The `key_added` of the comparison.
    gene_symbols
        Column of `var` with the names that genes are given and shown by.
    ncols
        Panels in a row.
    ax
        Axes to draw a single panel on.
    show
        Show the figure. The default follows `scanpy.settings.autoshow`.
    return_fig
        Return the figure.

    Returns
    -------
    The figure with `return_fig=True`; the axes, or a list of them, with `show=False`; else `None`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> adata.obs["culture"] = [f"{'ab'[i % 2]}{i % 6}" for i in range(adata.n_obs)]
    >>> adata.obs["arm"] = adata.obs["culture"].str[0]
    >>> hl.tl.compare(adata, "arm", sample_key="culture", control="a", pseudotime_key="true_time", time_key="time")
    >>> axes = hl.pl.compare(adata, show=False)
    """
    table, record = comparison(adata, "genes", key=key), _io.require(adata, key)
    if what is None:
        present = ["pace", *["fates"] * (len(record["lineages"]) > 1), "genes"]
        what = "genes" if genes is not None else present
    for kind in (kinds := _io.as_names(what)):
        _io.check_choice("what", kind, _PANELS)
    changes = comparison(adata, "fates", key=key) if "fates" in kinds else None
    if genes is None:
        ranked = pd.Index(table.sort_values("pvalue", kind="stable")["feature"].unique())
        genes = ranked[ranked.isin(adata.var_names)][: _DEFAULT_GENES if ax is None else 1]
    columns = _io.genes_named(adata, genes, gene_symbols) if "genes" in kinds else np.empty(0, int)
    curves = _gene_curves(adata, record, columns, lineages) if len(columns) else []
    colors = _colors(adata, record)

    axes = panels(len({"pace", "fates"} & set(kinds)) + len(columns), ax=ax, ncols=ncols)
    free = iter(axes)
    if "pace" in kinds:
        _pace(next(free), record, colors)
    if changes is not None:
        _fates(next(free), record, changes, colors)
    names, fdr = _io.gene_names(adata, gene_symbols), table.groupby("feature")["fdr"].min()
    for panel, column, (place, grid, averages) in zip(free, columns, curves, strict=True):
        gene, name = adata.var_names[column], names[column]
        for condition, (mean, error) in averages.items():
            curve(panel, grid, mean, (mean - _BAND * error, mean + _BAND * error), colors[condition], len(averages))
        if np.isfinite(least := fdr.get(gene, np.nan)):
            panel.text(0.03, 0.98, f"FDR {least:.2g}", transform=panel.transAxes, va="top", fontsize="small")
            panel.margins(y=0.1)  # This keeps the curves below the text.
        panel.set(title=plain(f"{name}{place}"), xlabel=plain(record["pseudotime_key"]), ylabel="expression")
    for panel in axes:
        tidy(panel)
    legend(axes[min(len(axes), ncols) - 1], colors)
    return finish(axes, show=show, return_fig=return_fig)


def _colors(adata: AnnData, record: _io.Record) -> dict[str, str]:
    stored = {str(name): color for name, color in palette(adata, record["condition_key"]).items()}
    return {name: stored.get(name, INK) for name in record["conditions"]}


def _pace(ax: Axes, record: _io.Record, colors: Mapping[str, str]) -> None:
    libraries = pd.DataFrame(record["libraries"])
    condition, ylabel = record["samples"]["condition"][libraries["sample"]], plain(f"mean {record['pseudotime_key']}")
    if libraries["stage"].nunique() == 1:
        # One time gives no pace, so the conditions stand side by side.
        ax.scatter(condition, libraries["pseudotime"], 30, np.array([*colors.values()])[condition], linewidths=0)
        _name_places(ax, [plain(shortened(name, 16)) for name in colors])
        ax.set(title="progress", ylabel=ylabel, xlim=(-0.6, len(colors) - 0.4))
        return
    for code, own in libraries.groupby(condition):
        color, means = colors[record["conditions"][code]], own.groupby("stage").mean()
        ax.plot(means["time"], means["pseudotime"], color=color)
        ax.scatter(own["time"], own["pseudotime"], s=14, color=color, alpha=0.7, linewidths=0)
    ratios = zip(
        record["conditions"][1:], *(record["pace"][name] for name in ("estimate", "lower", "upper")), strict=True
    )
    lines = [
        f"{shortened(name, 16)}: {ratio:.2f}" + (f" ({lower:.2f} to {upper:.2f})" if np.isfinite(lower) else "")
        for name, ratio, lower, upper in ratios
        if np.isfinite(ratio)
    ]
    ax.text(0.03, 0.98, plain("\n".join(lines[:6])), transform=ax.transAxes, va="top", fontsize="small")
    ax.set(title="pace", xlabel=plain(record["time_key"]), ylabel=ylabel)


def _fates(ax: Axes, record: _io.Record, changes: pd.DataFrame, colors: Mapping[str, str]) -> None:
    samples, places = record["samples"], np.arange(len(record["lineages"]))
    width, sizes = 0.7 / len(colors), 4 + 24 * samples["weights"] / samples["weights"].max(axis=0)
    sizes *= np.clip(12 / (len(places) * len(colors)), 0.25, 1)
    for code, color in enumerate(colors.values()):
        own, x = samples["condition"] == code, places + width * (code - (len(colors) - 1) / 2)
        mean = np.average(samples["shares"][own], axis=0, weights=samples["weights"][own])
        ax.bar(x, mean, 0.9 * width, color=color, alpha=0.3, linewidth=0)
        fanned = x + width * np.linspace(-0.3, 0.3, own.sum() + 2)[1:-1, None]
        ax.scatter(fanned.ravel(), samples["shares"][own].ravel(), sizes[own].ravel(), color=color, linewidths=0)
    shifted = set(changes.query("fdr < 0.05")["feature"])
    _name_places(ax, [plain(shortened(name, 16)) + "*" * (name in shifted) for name in record["lineages"]])
    ax.set(title="fates" + " (* FDR < 0.05)" * bool(shifted), ylabel="share")


def _name_places(ax: Axes, labels: list[str]) -> None:
    ax.set_xticks(range(len(labels)), labels, rotation=90 if sum(map(len, labels)) > 30 else 0)


def _gene_curves(
    adata: AnnData, record: _io.Record, columns: np.ndarray, chosen: str | Iterable[str] | None
) -> list[tuple[str, np.ndarray, dict[str, Any]]]:
    """For each gene, give the words for its lineages, a grid of pseudotimes, and each condition's mean and error."""
    times, rows = read_ordering(adata, record["pseudotime_key"]).values, shown_cells(adata.n_obs)
    rows = rows[~np.isnan(times[rows])]
    times, x = times[rows], _io.expression(adata, record.get("layer")).genes(columns).take(rows)
    labels = _io.read_labels(adata, record["condition_key"])
    members = {name: labels[rows] == name for name in record["conditions"]}
    sample = read_samples(adata, record.get("sample_key"))[rows]
    lineages = read_lineages(adata, record.get("lineage_key"))
    grid, curves = np.linspace(np.quantile(times, 0.005), np.quantile(times, 0.995), _GRID_POINTS), []
    for gene, values in zip(adata.var_names[columns], x.T, strict=True):
        along = np.isin(lineages.names, _where(record, gene)) if chosen is None else lineages.named(chosen)
        along |= ~along.any()  # The lineages may have been merged since.
        weights = lineages.probability[rows] @ along
        averages = {name: sample_average(values, times, weights * own, sample, grid) for name, own in members.items()}
        curves.append(("" if along.all() else f" in {shortened(', '.join(lineages.names[along]), 24)}", grid, averages))
    return curves


def _where(record: _io.Record, gene: str) -> np.ndarray:
    """Name the lineages in which a gene differs most surely, in any condition; all, if it does not differ."""
    genes = record["genes"]
    if gene not in genes["names"]:
        return record["lineages"]
    column = list(genes["names"]).index(gene)
    condition = np.nan_to_num(genes["pvalue"][:, column], nan=1).argmin()
    if not adjusted(genes["pvalue"][condition])[column] < 0.05:
        return record["lineages"]
    return record["lineages"][record["states"]["lineages"][genes["strongest"][condition, column]]]
