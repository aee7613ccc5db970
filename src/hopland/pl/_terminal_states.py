"""The terminal states on a map, and their markers."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._io._colors import palette
from .._io._terminals import read_labels
from .._landscape import central_point
from .._numerics import group_means, sample_rows
from ..get._terminal_states import terminal_states as describe
from ._common import (
    MISSING_COLOR,
    Coloring,
    Drawn,
    Lookup,
    as_list,
    color_bar,
    coloring,
    finish,
    label_points,
    panels,
    plain,
    scatter,
)
from ._map import Map

_MAX_MARKERS = 60
_CELLS = 5000


def terminal_states(
    adata: AnnData,
    kind: str | Iterable[str] | None = None,
    *,
    color: str | None = None,
    basis: str | None = None,
    gene_symbols: str | None = None,
    size: float | None = None,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Show where the terminal states lie, how well each is supported, and which genes mark it.

    It draws `obs["hopland_terminal"]` as it now stands, with any edits.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.terminal_states` or :func:`~hopland.tl.chn_fit`.
    kind
        `"map"`, `"markers"` or both, which is the default. With `ax`, the default is the map.
    color
        A column of `obs` or a gene that colours the map. The default is the states themselves.
    basis
        An embedding in `obsm`. The default is the landscape, else a UMAP, else the cells' states laid flat.
    gene_symbols
        Column of `var` with the names to show the genes by.
    size
        Area of a cell's dot, in points squared.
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
    >>> hl.tl.terminal_states(adata, "time")
    >>> on_map, markers = hl.pl.terminal_states(adata, show=False)
    """
    kinds = ["map", "markers"][: 2 if ax is None else 1] if kind is None else as_list(kind)
    for name in kinds:
        _io.check_choice("kind", name, ("map", "markers"))
    table, labels, plane = describe(adata), read_labels(adata, _io.TERMINAL), Map.of(adata, basis)
    if table.empty:
        raise ValueError(f"There is nothing to draw: adata.obs[{_io.TERMINAL!r}] has no labels.")
    lookup = Lookup.of_fit(adata, gene_symbols=gene_symbols)
    shades = {str(name): shade for name, shade in palette(adata, _io.TERMINAL).items()}
    colors = coloring(adata, color, plane.rows, lookup)
    genes = list(
        dict.fromkeys(
            gene
            for best in table["markers"]
            for gene in best[: max(1, _MAX_MARKERS // len(table))]
            if gene in adata.var_names
        )
    )
    side = max(4.0, 1.5 + 0.14 * len(genes))

    axes = panels(len(kinds), ax=ax, size=(side + 0.8, min(side, 7.0)))
    for panel, name in zip(axes, kinds, strict=True):
        if name == "markers":
            _draw_markers(panel, adata, table, labels, genes, lookup)
            continue
        plane.draw(panel)
        shown = labels[plane.rows]
        scatter(
            panel, plane.points, colors, size=size, zorder=3, guide=True, **({} if color else {"color": MISSING_COLOR})
        )
        if color is None:
            ends, area = shown.codes >= 0, size or float(np.clip(24_000 / len(shown), 3, 22))
            by_state = Coloring(None, shown[ends], {state: shades[state] for state in shown.categories})
            scatter(panel, plane.points[ends], by_state, size=area, guide=False, zorder=4)
        label_points(panel, {state: central_point(plane.points[shown == state]) for state in shown.dropna().unique()})
        panel.set_title(plain(color or "terminal states"))
    return finish(axes, show=show, return_fig=return_fig)


def _draw_markers(
    ax: Axes, adata: AnnData, table: pd.DataFrame, labels: pd.Categorical, genes: list[str], lookup: Lookup
) -> None:
    rows = sample_rows(np.asarray(labels.codes, int), _CELLS, np.random.default_rng(0))
    means = np.zeros((len(table) + 1, 1))
    if genes:
        x = _io.expression(adata, lookup.layer).genes(_io.genes_named(adata, genes)).take(rows)
        means = group_means(x, labels.codes[rows].astype(int) % (len(table) + 1), len(table) + 1)
    image = ax.imshow(
        (means - means.min(axis=0)) / (np.ptp(means, axis=0) + 1e-12), cmap="Blues", vmin=0, vmax=1, aspect="auto"
    )
    notes = [
        f"{n:,} cells" + ("" if np.isnan(support) else f", support {support:.0%}")
        for n, support in zip(table["n_cells"], table["support"], strict=True)
    ]
    joint = "\n" if len(table) <= 12 else ": "
    names = [f"{plain(state)}{joint}{note}" for state, note in zip(table.index, notes, strict=True)]
    ax.set_yticks(range(len(means)), [*names, "other cells"], fontsize=8)
    ax.set_xticks(
        range(len(genes)), map(plain, _io.shown_names(adata, genes, lookup.gene_symbols)), rotation=90, fontsize=8
    )
    ax.tick_params(length=0)
    ax.grid(False)
    ax.spines[:].set_visible(False)
    ax.set_title("markers")
    color_bar(image, [ax], "mean expression, scaled")
