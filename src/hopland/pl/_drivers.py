"""When the genes of each branch diverge."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .. import _io
from ..get._drivers import drivers as ranked
from ._common import INK, Drawn, finish, panels, plain, shortened, tidy
from ._labels import label_points

_KINDS = {"marker": "0.72", "decider": "#c0392b"}


def drivers(
    adata: AnnData,
    fate: str | None = None,
    *,
    n_genes: int = 4,
    gene_symbols: str | None = None,
    ncols: int = 3,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Plot how much each gene differs at a branch against when it starts to, with a panel for each branch.

    Genes that are higher on one side lie above the line, and those of the other below. Deciders are red, with the SD
    of their onset, and a dot's area follows the gene's score. Named genes have a dark rim.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.drivers`.
    fate
        Draw only the branches on the way to this fate.
    n_genes
        How many of the best genes to name on each side.
    gene_symbols
        Column of `var` with the names to show the genes by.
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
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.pseudotime(adata)
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> hl.tl.drivers(adata)
    >>> ax = hl.pl.drivers(adata, "A", show=False)
    """
    _io.check_at_least(0, n_genes=n_genes)
    table = ranked(adata, gene_symbols=gene_symbols)
    if fate is not None:
        table = table[table["branch"].isin(ranked(adata, fate)["branch"])]
    if table.empty:
        raise ValueError("There is nothing to draw: no branch has genes that differ. Drivers need at least two fates.")
    # A branch's name lists its fates, so it is longer than the name of any branch after it.
    order = sorted(table["branch"].unique(), key=lambda name: (-len(name), name))
    axes = panels(len(order), ax=ax, ncols=ncols, size=(4.4, 4.0))
    for panel, branch in zip(axes, order, strict=True):
        _draw_branch(panel, table[table["branch"] == branch], n_genes)
    key = [Line2D([], [], marker="o", linestyle="", color=color, label=kind) for kind, color in _KINDS.items()]
    axes[0].legend(handles=key[::-1], loc="lower right", bbox_to_anchor=(1, 1), ncols=2, frameon=False, borderpad=0)
    return finish(axes, show=show, return_fig=return_fig)


def _draw_branch(ax: Axes, genes: pd.DataFrame, n_genes: int) -> None:
    named: dict[str, np.ndarray] = {}
    other_deciders = []
    for sign, (towards, side) in zip((1, -1), genes.groupby("towards"), strict=False):
        points, decides = (
            np.column_stack([side["onset"], sign * side["difference"]]),
            (side["kind"] == "decider").to_numpy(),
        )
        area = 9 + 70 * side["score"].to_numpy() / (side["score"].max() + 1e-12)
        x, y = points.T
        ax.errorbar(
            x[decides], y[decides], xerr=side["onset_sd"][decides], fmt="none", color=_KINDS["decider"], linewidth=0.7
        )
        ax.scatter(x[::-1], y[::-1], area[::-1], [_KINDS[kind] for kind in side["kind"][::-1]], linewidths=0, zorder=3)
        ax.scatter(x[:n_genes], y[:n_genes], area[:n_genes], "none", edgecolors=INK, linewidths=0.5, zorder=4)
        ax.text(
            0.02,
            0.5 + 0.48 * sign,
            f"→ {plain(shortened(towards))}",
            transform=ax.transAxes,
            va="top" if sign > 0 else "bottom",
            weight="bold",
        )
        named |= dict(zip(side.index[:n_genes], points, strict=False))
        other_deciders.append(points[n_genes:][decides[n_genes:]])
    limit = 1.3 * genes["difference"].max()
    ax.axhline(0, color=INK, linewidth=0.6)
    ax.margins(x=0.15)
    ax.locator_params(axis="x", nbins=5)
    ax.set(xlabel="pseudotime of onset", ylabel="difference, in SDs", ylim=(-limit, limit))
    ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    tidy(ax)
    label_points(ax, named, avoid=np.vstack(other_deciders), gap=5, fontsize=8, weight="normal")
