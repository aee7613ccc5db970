"""Gene trends: a heat map in order of their peaks, or the modules of genes with like trends."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from .. import _io
from .._gp import refined
from .._io._profiles import StoredProfiles, read_profiles, trend_column
from .._trends import scaled
from ._common import Drawn, as_list, color_bar, curve, finish, legend, panels, plain, tidy
from ._profiles import lineage_colors

_MAX_LABELS = 60
_NAMED_GENES = 3


def trends(
    adata: AnnData,
    genes: str | Iterable[str] | None = None,
    *,
    lineages: str | Iterable[str] | None = None,
    modules: bool = False,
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
        After :func:`~hopland.tl.gene_trends`.
    genes
        Genes to draw. By default, the significant genes of each lineage with the largest amplitude.
    lineages
        Lineages to draw. By default, all.
    modules
        Draw a panel for each module of genes with like trends instead: their mean in each lineage, with a band that
        holds the middle half of them. The title names the genes with the largest amplitude.
    n_genes
        Most genes in a panel, when `genes` are not given.
    max_fdr
        The false discovery rate up to which a gene is significant.
    key
        The `key_added` of :func:`~hopland.tl.gene_trends`.
    gene_symbols
        Column of `var` with the names that genes are given and shown by.
    cmap
        Colour map.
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
    >>> hl.tl.gene_trends(adata, "true_time", lineage_key="lineage")
    >>> axes = hl.pl.trends(adata, show=False)
    >>> axes = hl.pl.trends(adata, modules=True, show=False)
    """
    _io.check_at_least(1, n_genes=n_genes)
    if genes is None or modules:
        _io.require(adata, key, _io.TRENDS)  # Only the trends come with tests and modules.
    stored = read_profiles(adata, key)
    names, slot = list(stored.lineages), f"adata.uns[{key!r}]['lineages']"
    shown = names if lineages is None else [_io.one_of(str(name), names, slot) for name in as_list(lineages)]
    given = None if genes is None else _io.genes_named(adata, genes, gene_symbols)
    if modules:
        axes = _modules(adata, stored, key, shown, given, gene_symbols, ax, ncols)
        return finish(axes, show=show, return_fig=return_fig)
    chosen = {
        name: _significant(adata, key, name, names, n_genes, max_fdr) if given is None else given for name in shown
    }
    n_rows = max(map(len, chosen.values()), default=1)
    if not n_rows:
        raise ValueError(f"No gene has a trend at an FDR of {max_fdr}. Raise `max_fdr`, or name `genes`.")

    axes = panels(len(chosen), ax=ax, ncols=ncols, size=(4, 1.5 + 0.12 * min(n_rows, _MAX_LABELS)))
    for panel, (name, columns) in zip(axes, chosen.items(), strict=True):
        grid, curves = refined(stored.grid, stored.support[names.index(name)], stored.mean[columns, names.index(name)])
        curves, half_step = scaled(curves), np.ptp(stored.grid) / 400
        # Among genes that peak together, the one that rises first comes first.
        order = np.lexsort((curves @ np.arange(len(grid)) / np.maximum(curves.sum(axis=1), 1), curves.argmax(axis=1)))
        extent = grid[0] - half_step, grid[-1] + half_step, max(len(order), 1) - 0.5, -0.5
        image = panel.imshow(curves[order], cmap, vmin=0, vmax=1, aspect="auto", interpolation="nearest", extent=extent)
        panel.tick_params(axis="y", left=False, pad=0)
        panel.locator_params(axis="x", nbins=4)
        panel.grid(False)
        labelled = np.arange(0, len(order), 1 + len(order) // (_MAX_LABELS + 1))
        panel.set_yticks(
            labelled,
            [plain(gene) for gene in _io.gene_names(adata, gene_symbols)[columns[order[labelled]]]],
            fontsize=7,
        )
        # Left to place these itself, Matplotlib measures every gene's name several times over.
        panel.set_title(plain(name), y=1)
        panel.yaxis.set_label_coords(0, 0.5)
        panel.set_xlabel(plain(stored.pseudotime_key))
    color_bar(image, axes[:ncols], "trend, scaled")
    return finish(axes, show=show, return_fig=return_fig)


def _significant(
    adata: AnnData, key: str, lineage: str, lineages: list[str], n_genes: int, max_fdr: float
) -> np.ndarray:
    fdr, amplitude = (
        _io.var_column(adata, trend_column(key, name, lineage, lineages)).to_numpy() for name in ("fdr", "amplitude")
    )
    passing = np.flatnonzero(fdr <= max_fdr)
    return passing[np.argsort(-amplitude[passing], kind="stable")[:n_genes]]


def _modules(
    adata: AnnData,
    stored: StoredProfiles,
    key: str,
    lineages: list[str],
    genes: np.ndarray | None,
    gene_symbols: str | None,
    ax: Axes | None,
    ncols: int,
) -> list[Axes]:
    """Draw the modules, or those to which some `genes` belong."""
    if trend_column(key, "module") not in adata.var.columns:
        raise ValueError(f"adata.var has no {trend_column(key, 'module')!r}. Run `hl.tl.gene_trends` again.")
    module = _io.var_column(adata, trend_column(key, "module")).astype("category")
    chosen = (module if genes is None else module.iloc[genes]).cat.remove_unused_categories().cat.categories
    if chosen.empty:
        raise ValueError("None of the genes has a significant trend, so there is no module to draw.")
    axes, colors = panels(len(chosen), ax=ax, ncols=ncols), lineage_colors(adata, stored)
    for panel, name in zip(axes, chosen, strict=True):
        members = np.flatnonzero(module == name)
        profiles = stored.mean[members]
        # One scale for all of a gene's lineages, so that they can be compared.
        low, amplitude = profiles[:, stored.support].min(axis=1), np.ptp(profiles[:, stored.support], axis=1)
        profiles = (profiles - low[:, None, None]) / np.maximum(amplitude, 1e-12)[:, None, None]
        for lineage in lineages:
            which = list(stored.lineages).index(lineage)
            grid, curves = refined(stored.grid, stored.support[which], profiles[:, which])
            lower, upper = np.quantile(curves, [0.25, 0.75], axis=0)
            curve(panel, grid, curves.mean(axis=0), (lower, upper), colors[lineage], len(lineages))
        examples = _io.gene_names(adata, gene_symbols)[members[np.argsort(-amplitude, kind="stable")[:_NAMED_GENES]]]
        panel.set_title(plain(f"module {name} (n = {len(members):,})\n{', '.join(examples)}"), fontsize="medium")
        panel.set(xlabel=plain(stored.pseudotime_key), ylabel="trend, scaled", ylim=(-0.03, 1.03))
        tidy(panel)
    if len(colors) > 1:
        legend(axes[min(len(axes), ncols) - 1], {lineage: colors[lineage] for lineage in lineages})
    return axes
