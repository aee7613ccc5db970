"""Gene profiles over pseudotime, with bands."""

from collections.abc import Iterable
from itertools import product

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._gp import refined
from .._io._colors import default_colors, palette
from .._io._profiles import StoredProfiles, default_profiles, read_profiles
from ._common import (
    Drawn,
    Lookup,
    as_list,
    coloring,
    curve,
    finish,
    legend,
    panels,
    plain,
    scatter,
    shown_cells,
    tidy,
)

_DEFAULT_GENES = 4
_MAX_CELLS = 5000
_BAND = 2  # posterior SDs


def profiles(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    key: str | None = None,
    color: str | Iterable[str] | None = None,
    gene_symbols: str | None = None,
    size: float | None = None,
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Plot genes against pseudotime: the cells, and the profile of each lineage with a band of two SDs.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.delorean` or :func:`~hopland.tl.gene_trends`.
    genes
        Any genes, one panel each. By default, the four whose profiles change most.
    key
        Whose profiles to draw: "delorean", "trend", or another `key_added`. By default, those along
        "hopland_pseudotime" if there are any, else the first of the two that is present.
    color
        Columns of `obs` or genes that colour the cells. With several, each gene gets a panel for each.
    gene_symbols
        Column of `var` with the names that genes are given and shown by.
    size
        Area of a cell's dot, in points squared.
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
    >>> hl.tl.delorean(adata, "time", lineage_key="lineage")
    >>> axes = hl.pl.profiles(adata, ["early_1", "B_1"], show=False)
    """
    stored = read_profiles(adata, key or default_profiles(adata))
    if genes is None:
        change = np.ptp(np.nan_to_num(stored.mean[:, stored.support]), axis=1)
        genes = adata.var_names[np.argsort(-change, kind="stable")[: _DEFAULT_GENES if ax is None else 1]]
    columns, rows = _io.genes_named(adata, genes, gene_symbols), shown_cells(adata.n_obs, _MAX_CELLS)
    colors = [coloring(adata, name, rows, Lookup(stored.layer, gene_symbols)) for name in as_list(color)]
    times = _io.obs_column(adata, stored.pseudotime_key).to_numpy(float, na_value=np.nan)[rows]
    if stored.period is not None:
        times = stored.grid[0] + (times - stored.grid[0]) % stored.period

    ncols = min(ncols, len(columns)) if len(columns) > 1 else ncols  # A row then has one colouring.
    axes = panels(len(columns) * len(colors), ax=ax, ncols=ncols)
    x, lines = _io.expression(adata, stored.layer).genes(columns).take(rows), lineage_colors(adata, stored)
    for panel, (shades, gene) in zip(axes, product(colors, range(len(columns))), strict=True):
        guide = gene == min(len(columns), ncols) - 1  # once for each colouring, at the end of a row
        scatter(panel, np.c_[times, x[:, gene]], shades, size=size, guide=guide, alpha=0.6 if shades.key else 0.25)
        _curves(panel, stored, columns[gene], lines.values())
        if guide and len(lines) > 1:
            legend(panel, {str(name): shade for name, shade in (shades.palette or {}).items()} | lines)
        panel.set(
            title=plain(_io.gene_names(adata, gene_symbols)[columns[gene]]),
            xlabel=plain(stored.pseudotime_key),
            ylabel="expression",
        )
        tidy(panel)
    return finish(axes, show=show, return_fig=return_fig)


def lineage_colors(adata: AnnData, stored: StoredProfiles) -> dict[str, str]:
    """Colour lineages as their column of `obs` is, if there is one. For fates, it is that of the likeliest fate."""
    if len(stored.lineages) == 1:
        return {"": "black"}
    colors = dict(zip(stored.lineages, default_colors(len(stored.lineages)), strict=True))
    for column in {str(stored.lineage_key), _io.fate_column(str(stored.lineage_key))} & set(adata.obs.columns):
        colors |= {str(name): shade for name, shade in palette(adata, column).items() if str(name) in colors}
    return colors


def _curves(ax: Axes, stored: StoredProfiles, column: int, colors: Iterable[str]) -> None:
    for shade, inside, mean, sd in zip(colors, stored.support, stored.mean[column], stored.sd[column], strict=True):
        grid, (mean, margin) = refined(stored.grid, inside, np.array([mean, _BAND * sd]))
        curve(ax, grid, mean, (mean - margin, mean + margin), shade, len(stored.lineages))
