"""The landscape as a contour map or a surface."""

from collections.abc import Iterable
from typing import Literal

import matplotlib.pyplot as plt
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Colormap

from .. import _io
from ._block import Block
from ._common import Drawn, Lookup, as_list, finish, panels
from ._landscape_panel import LandscapePanel
from ._scene import Scene


def landscape(
    adata: AnnData,
    *,
    color: str | Iterable[str] | None = None,
    projection: Literal["2d", "3d"] = "2d",
    reference: AnnData | None = None,
    tree: bool | str = False,
    flow: bool = False,
    attractors: bool | str = False,
    paga: bool = False,
    path: pd.DataFrame | None = None,
    key: str = _io.LANDSCAPE,
    layer: str | None = None,
    gene_symbols: str | None = None,
    use_raw: bool | None = None,
    size: float | None = None,
    cmap: str | Colormap | None = None,
    view: tuple[float, float] | None = None,
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw the cells on the energy surface, as a contour map or in three dimensions.

    Low ground is blue and high ground is sand. Ground without cells is an extrapolation: the map fades it out, and the
    3-D view leaves it without colour. In that view, hills hide the cells behind them.
    Of more than 50,000 cells, a random 50,000 are drawn.

    Parameters
    ----------
    adata
        Cells after :func:`~hopland.tl.landscape`, or after :func:`~hopland.tl.project`.
    color
        Columns of `obs` or genes, one a panel.
    projection
        `"2d"` for the contour map, `"3d"` for the surface.
    reference
        For projected cells, the object that they were put on. The surface, tree, flow and attractors come from it.
    tree
        Join the cells by the spanning tree of :func:`~hopland.tl.pseudotime`. Give `True`, or its `key_added`.
        A tree of over 600 edges is pruned from its leaves.
    flow
        Draw lines along which the network moves the cells.
    attractors
        Mark and name the stable states of :func:`~hopland.tl.fates`. Give `True`, or its `key_added`.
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
        Elevation and azimuth of the 3-D view, in degrees. The default is from the front (azimuth −90), and just high
        enough to show nearly all cells and the floor of each valley.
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
        reference=reference,
        tree=tree,
        flow=flow,
        attractors=attractors,
        paga=paga,
        path=path,
    )
    block = Block.of(scene.ground, scene.cells) if projection == "3d" else None
    kind, height = None if block is None else "3d", plt.rcParams["figure.figsize"][1]
    width = height + max((colors.guide_width for colors in scene.colorings), default=0)
    axes = panels(len(scene.colorings), ax=ax, ncols=ncols, projection=kind, size=(width, height))
    for index, (each, colors) in enumerate(zip(axes, scene.colorings, strict=True)):
        panel = LandscapePanel.flat(each, scene) if block is None else LandscapePanel.raised(each, scene, block, view)
        if ax is None:
            each.set_anchor("E")  # With slack on its right, the layout would leave too little room for the legend.
        panel.cells(colors, size, cmap)
        panel.overlays()
        panel.title(colors.key or "")
        if index == (len(axes) - 1) // ncols * ncols:
            panel.energy_scale()
    return finish(axes, show=show, return_fig=return_fig)
