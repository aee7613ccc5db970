"""The terminal states on a map, and their markers."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._io._colors import palette
from .._landscape import central_point
from .._numerics import group_means, sample_rows
from ..get._terminal_states import terminal_states as describe
from ._common import (
    MISSING_ON_GROUND,
    Coloring,
    Drawn,
    Lookup,
    as_list,
    color_bar,
    coloring,
    dot_size,
    finish,
    panels_in_a_row,
    plain,
    scatter,
)
from ._labels import label_points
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
    table, labels, plane = describe(adata), _io.read_labels(adata, _io.TERMINAL), Map.of(adata, basis)
    if table.empty:
        raise ValueError(f"There is nothing to draw: adata.obs[{_io.TERMINAL!r}] has no labels.")
    lookup = Lookup.of_fit(adata, gene_symbols=gene_symbols)
    shades = {str(name): shade for name, shade in palette(adata, _io.TERMINAL).items()}
    colors = coloring(adata, color, plane.rows, lookup)
    each = max(1, _MAX_MARKERS // len(table))
    genes = list(dict.fromkeys(gene for best in table["markers"] for gene in best[:each] if gene in adata.var_names))
    height = max(4.5, 1.5 + 0.17 * len(table))
    widths = [{"map": 1.15 * height, "markers": 3.3 + 0.14 * len(genes)}[name] for name in kinds]

    axes = panels_in_a_row(widths, height, ax=ax)
    for panel, name in zip(axes, kinds, strict=True):
        if name == "markers":
            _draw_markers(panel, adata, table, labels, genes, lookup)
        else:
            _draw_map(panel, plane, labels[plane.rows], shades, colors, size)
    return finish(axes, show=show, return_fig=return_fig)


def _draw_map(
    ax: Axes, plane: Map, states: pd.Categorical, shades: dict[str, str], colors: Coloring, size: float | None
) -> None:
    plane.draw(ax)
    ax.set_anchor("N")  # This keeps its title in line with that of the markers.
    size, on_ground = dot_size(len(states)) if size is None else size, plane.scene is not None
    if colors.values is not None:
        scatter(ax, plane.points, colors, size=size, on_ground=on_ground, zorder=3)
    else:
        named = states.codes >= 0
        scatter(ax, plane.points[~named], colors, size=size, color=MISSING_ON_GROUND, alpha=0.45, zorder=3)
        by_state = Coloring(None, states[named], {state: shades[state] for state in states.categories})
        scatter(ax, plane.points[named], by_state, size=1.5 * size, guide=False, on_ground=on_ground, zorder=4)
    label_points(ax, {state: central_point(plane.points[states == state]) for state in states.dropna().unique()}, gap=8)
    ax.set_title(plain(colors.key or "terminal states"))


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
    joint = "\n" if len(table) <= 8 else ": "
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
