"""Fate probabilities on a map, and the lineage tree."""

from collections.abc import Iterable
from typing import Any, Literal

import matplotlib.pyplot as plt
import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from .. import _io
from .._io._colors import fate_colors
from .._io._orderings import default_ordering, read_ordering
from ..get._lineage_tree import lineage_tree
from ._common import (
    MAX_POINTS,
    Coloring,
    Drawn,
    Lookup,
    as_list,
    color_bar,
    coloring,
    finish,
    panels,
    plain,
    scatter,
    shown_cells,
)
from ._map import Map
from ._tree import draw_tree

_MAX_LARGE_PANELS = 6


def fates(
    adata: AnnData,
    fates: str | Iterable[str] | None = None,
    *,
    kind: Literal["map", "tree"] = "map",
    basis: str | None = None,
    color: str | Iterable[str] | None = None,
    pseudotime_key: str | None = None,
    key: str = _io.FATES,
    gene_symbols: str | None = None,
    use_raw: bool | None = None,
    size: float | None = None,
    cmap: str | Colormap | None = None,
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw each cell's probability of each fate on a map, or the cells along the lineage tree.

    On the tree, a cell stands at its pseudotime, between the branches in proportion to its probabilities of their
    fates, with a little jitter. A grey bar marks the 90% interval of each branch.
    Of more than 50,000 cells, a random 50,000 are drawn, or a quarter as many on the maps of over 6 fates.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.fates`. The tree also needs :func:`~hopland.tl.pseudotime`.
    fates
        The fates to map, one a panel. The default is all.
    kind
        `"map"` for the probabilities, `"tree"` for :func:`~hopland.get.lineage_tree` against pseudotime.
    basis
        What to map them on: a landscape, or another embedding in `obsm`, such as `"umap"`. The default is the
        landscape, else a UMAP, else the cells' states laid flat.
    color
        Columns of `obs` or genes that colour the cells of the tree, one a panel. The default is the likeliest fate.
    pseudotime_key
        Column of `obs` with the pseudotime of the tree.
        By default "hopland_pseudotime", or "delorean_pseudotime" if there is only that.
    key
        The `key_added` of the fates.
    gene_symbols
        Column of `var` with the names that genes are given by.
    use_raw
        Whether to read genes from `.raw`. By default it is tried first, unless a layer is read.
    size
        Area of a cell's dot, in points squared.
    cmap
        Colour map for numbers.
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
    >>> hl.tl.landscape(adata)
    >>> hl.tl.pseudotime(adata)
    >>> hl.tl.fates(adata)
    >>> axes = hl.pl.fates(adata, show=False)
    >>> ax = hl.pl.fates(adata, kind="tree", color="time", show=False)
    """
    _io.check_choice("kind", kind, ("map", "tree"))
    if (color if kind == "map" else fates) is not None:
        raise ValueError('`fates` chooses the panels of kind="map", and `color` those of kind="tree".')
    probabilities = _io.read_fates(adata, key)
    style: dict[str, Any] = {"size": size, "cmap": cmap}
    width, height = plt.rcParams["figure.figsize"]

    if kind == "tree":
        pseudotime_key = pseudotime_key or default_ordering(adata)
        tree, rows = lineage_tree(adata, pseudotime_key, fates_key=key), shown_cells(adata.n_obs)
        lookup = Lookup.of_fit(adata, None, gene_symbols, use_raw)
        colorings = [coloring(adata, name or _io.fate_column(key), rows, lookup) for name in as_list(color)]
        time, shades = read_ordering(adata, pseudotime_key).values[rows], fate_colors(adata, key, list(probabilities))
        axes = panels(len(colorings), ax=ax, ncols=ncols, size=(width, max(height, 1 + 0.25 * len(shades))))
        for panel, colors in zip(axes, colorings, strict=True):
            draw_tree(panel, tree, probabilities.iloc[rows], time, colors, shades, guide=color is not None, **style)
            panel.set_title("likeliest fate" if color is None else plain(colors.key))
        return finish(axes, show=show, return_fig=return_fig)

    known, slot = list(probabilities.columns), f"adata.obsm[{key!r}]"
    names = known if fates is None else [_io.one_of(name, known, slot) for name in _io.as_names(fates)]
    is_small = len(names) > _MAX_LARGE_PANELS
    plane, side = Map.of(adata, basis, MAX_POINTS // (4 if is_small else 1)), height * (0.55 if is_small else 0.8)
    axes = panels(len(names), ax=ax, ncols=ncols, size=(side + 0.9 / np.clip(len(names), 1, ncols), side))
    style |= {"vmin": 0, "vmax": 1, "zorder": 4, "guide": False, "on_ground": bool(plane.scene) and not is_small}
    for panel, name in zip(axes, names, strict=True):
        plane.draw(panel)
        values = probabilities[name].to_numpy()[plane.rows]
        order = np.argsort(values)  # The likeliest cells go on top, or a rare fate would not show.
        dots = scatter(panel, plane.points[order], Coloring(name, values[order]), **style)
        panel.set_title(plain(name))
    color_bar(dots, [axes[min(len(axes), ncols) - 1]], "probability")
    return finish(axes, show=show, return_fig=return_fig)
