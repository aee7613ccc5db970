"""The landscape as a contour map or a surface."""

from collections.abc import Iterable
from typing import Literal

import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from .. import _io
from ._common import Drawn, Lookup, as_list, finish, panels, plain
from ._relief import draw_cells, draw_energy_scale, draw_map, draw_overlays, draw_relief
from ._scene import Scene


def landscape(
    adata: AnnData,
    *,
    color: str | Iterable[str] | None = None,
    projection: Literal["2d", "3d"] = "2d",
    tree: bool = False,
    flow: bool = False,
    attractors: bool = False,
    paga: bool = False,
    path: pd.DataFrame | None = None,
    key: str = _io.LANDSCAPE,
    layer: str | None = None,
    gene_symbols: str | None = None,
    use_raw: bool | None = None,
    size: float | None = None,
    cmap: str | Colormap | None = None,
    view: tuple[float, float] = (45, -75),
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw the cells on the energy surface, as a contour map or in three dimensions.

    Low ground is dark, and the surface fades out where there are no cells.
    Of more than 50,000 cells, a random 50,000 are drawn.

    Parameters
    ----------
    adata
        Cells after :func:`~hopland.tl.landscape`.
    color
        Columns of `obs` or genes, one a panel.
    projection
        `"2d"` for the contour map, `"3d"` for the surface.
    tree
        Join the cells by the spanning tree of :func:`~hopland.tl.pseudotime`. A tree of over 600 edges loses
        its outer twigs.
    flow
        Draw lines along which the network moves the cells.
    attractors
        Mark and name the stable states of :func:`~hopland.tl.fates`.
    paga
        Draw the graph of :func:`scanpy.tl.paga`, without links weaker than 0.05.
    path
        A result of :func:`~hopland.tl.transition_path`. A triangle marks its highest point.
    key
        The `key_added` of the landscape.
    layer
        Where to read genes from. The default is the layer of the fit.
    gene_symbols
        Column of `var` with the names that genes are given by.
    use_raw
        Whether to read genes from `.raw`. By default it is tried first, unless a layer is read.
    size
        Area of a cell's dot, in points squared.
    cmap
        Colour map for numbers.
    view
        Elevation and azimuth of the 3-D view, in degrees.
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
    >>> axes = hl.pl.landscape(adata, color=["time", "lineage", "A_1"], show=False)
    >>> ax = hl.pl.landscape(adata, color="time", projection="3d", flow=True, show=False)
    """
    _io.check_choice("projection", projection, ("2d", "3d"))
    scene = Scene.of(
        adata,
        as_list(color),
        Lookup.of_fit(adata, layer, gene_symbols, use_raw),
        key=key,
        tree=tree,
        flow=flow,
        attractors=attractors,
        paga=paga,
        path=path,
    )
    axes = panels(len(scene.colorings), ax=ax, ncols=ncols, projection="3d" if projection == "3d" else None)
    for panel, colors in zip(axes, scene.colorings, strict=True):
        if projection == "3d":
            draw_relief(panel, scene, view)
        else:
            draw_map(panel, scene)
        draw_cells(panel, scene, colors, size, cmap)
        draw_overlays(panel, scene)
        panel.set_title(plain(colors.key or ""))
    draw_energy_scale(axes[(len(axes) - 1) // ncols * ncols], scene)
    return finish(axes, show=show, return_fig=return_fig)
