"""A heat map of gene trends, in order of their peaks."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from .. import _io
from .._io._profiles import read_profiles, trend_column
from ._common import Drawn, as_list, color_bar, finish, panels, plain

_MAX_LABELS = 60


def trends(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    lineages: str | Iterable[str] | None = None,
    n_genes: int = 40,
    max_fdr: float = 0.05,
    key: str = _io.TRENDS,
    gene_symbols: str | None = None,
    cmap: str | Colormap | None = None,
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw trends as a heat map with one panel a lineage. Genes run from 0 to 1, and are sorted by peak time.

    Parameters
    ----------
    adata
        After `hl.tl.gene_trends`.
    genes
        Genes to draw. By default, the significant genes of each lineage with the largest amplitude.
    lineages
        Lineages to draw. By default, all.
    n_genes
        Most genes in a panel, when `genes` are not given.
    max_fdr
        The false discovery rate up to which a gene is significant.
    key
        The `key_added` of `hl.tl.gene_trends`.
    gene_symbols
        Column of `var` with the names that genes are given and shown by.
    cmap
        Colour map.
    ncols
        Panels in a row.
    ax
        Axes to draw a single panel on.
    show
        Show the figure rather than return the axes. By default, as `sc.settings.autoshow` says.
    return_fig
        Return the figure.

    Returns
    -------
    The axes with `show=False` (a list for several panels), or the figure with `return_fig=True`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.gene_trends(adata, "true_time", lineage_key="lineage")
    >>> axes = hl.pl.trends(adata, show=False)
    """
    stored = read_profiles(adata, key)
    names = list(stored.lineages)
    chosen = {}
    for name in names if lineages is None else map(str, as_list(lineages)):
        if name not in names:
            raise _io.unknown(name, f"adata.uns[{key!r}]['lineages']", filter(None, names))
        chosen[name] = (
            _significant(adata, key, name, n_genes, max_fdr)
            if genes is None
            else _io.genes_named(adata, genes, gene_symbols)
        )
    n_rows = max(map(len, chosen.values()), default=1)
    if not n_rows:
        raise ValueError(f"No gene has a trend at an FDR of {max_fdr}. Raise `max_fdr`, or name `genes`.")

    half_step = (stored.grid[1] - stored.grid[0]) / 2
    axes = panels(len(chosen), ax=ax, ncols=ncols, size=(4, 1.5 + 0.12 * min(n_rows, _MAX_LABELS)))
    for panel, (name, columns) in zip(axes, chosen.items(), strict=True):
        inside = stored.support[names.index(name)]
        curves, grid = stored.mean[columns, names.index(name)][:, inside], stored.grid[inside]
        curves = curves - curves.min(axis=1, keepdims=True)
        curves /= np.maximum(curves.max(axis=1, keepdims=True), np.finfo(np.float32).tiny)
        # Among genes that peak together, the one that rises first comes first.
        order = np.lexsort((curves @ np.arange(len(grid)) / np.maximum(curves.sum(axis=1), 1), curves.argmax(axis=1)))
        extent = grid[0] - half_step, grid[-1] + half_step, max(len(order), 1) - 0.5, -0.5
        image = panel.imshow(curves[order], cmap, vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
        labelled = np.arange(0, len(order), 1 + len(order) // (_MAX_LABELS + 1))
        panel.set_yticks(
            labelled,
            [plain(gene) for gene in _io.gene_names(adata, gene_symbols)[columns[order[labelled]]]],
            fontsize=7,
        )
        panel.set(title=plain(name), xlabel=plain(stored.pseudotime_key))
        panel.grid(False)
    color_bar(image, axes[:ncols], "trend, scaled")
    return finish(axes, show=show, return_fig=return_fig)


def _significant(adata: AnnData, key: str, lineage: str, n_genes: int, max_fdr: float) -> np.ndarray:
    fdr, amplitude = (
        _io.var_column(adata, trend_column(key, name, lineage)).to_numpy() for name in ("fdr", "amplitude")
    )
    passing = np.flatnonzero(fdr <= max_fdr)
    return passing[np.argsort(-amplitude[passing], kind="stable")[:n_genes]]
