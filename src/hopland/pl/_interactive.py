"""The landscape as a plotly figure that can be rotated, hovered over and saved as a page."""

import html
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from .. import _io
from .._feedback import import_extra
from ._block import Block
from ._common import INK, MAX_LEGEND_ENTRIES, MISSING_ON_GROUND, Coloring, Lookup, as_list, joined
from ._ground import PATH_COLOR, SHADES
from ._scene import Scene

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_ABOVE = 0.015  # Dots float by this share of the relief, since plotly would hide half of one on the surface.


def interactive(
    adata: AnnData,
    *,
    color: str | Iterable[str] | None = None,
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
) -> "Figure":  # noqa: UP037  Plotly is optional, and `help` evaluates annotations.
    """Make a 3-D landscape that can be rotated, and that names the cell under the pointer.

    It needs the `plotly` extra. A notebook shows the figure that is returned, and
    `figure.write_html("landscape.html")` saves it as one file that works offline.
    Of more than 50,000 cells, a random 50,000 are drawn.

    Parameters
    ----------
    adata
        Cells after :func:`~hopland.tl.landscape`.
    color
        Columns of `obs` or genes. A menu switches between them, and hovering shows them all.
    reference, tree, flow, attractors, paga, path, key, layer, gene_symbols, use_raw
        As in :func:`~hopland.pl.landscape`.
    size
        Diameter of a cell's dot, in pixels.

    Returns
    -------
    A plotly figure.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.landscape(adata)
    >>> figure = hl.pl.interactive(adata, color=["lineage", "time"])
    """
    go = import_extra("plotly.graph_objects", "plotly")
    keys = as_list(color) or [None]
    scene = Scene.of(
        adata,
        keys,
        Lookup.of_fit(adata, layer, gene_symbols, use_raw),
        key=key,
        reference=reference,
        tree=tree,
        flow=flow,
        attractors=attractors,
        paga=paga,
        path=path,
    )
    hover = _hover_text(adata, scene)
    size = float(np.clip(100 / np.sqrt(len(scene.rows)), 1.5, 4)) if size is None else size

    block = Block.of(scene.ground, scene.cells)
    fixed = [*_ground(scene, block), *_overlays(scene)]
    groups = [list(_cells(scene, colors, hover, size)) for colors in scene.colorings]
    switched = [trace | {"visible": group is groups[0]} for group in groups for trace in group]
    buttons = [
        {
            "label": _text(name),
            "method": "restyle",
            "args": [{"visible": [True] * len(fixed) + [group is shown for group in groups for _ in group]}],
        }
        for name, shown in zip(keys, groups, strict=True)
    ]
    layout = {
        "template": "simple_white",
        "margin": dict.fromkeys("lrtb", 10),
        "legend": {"itemsizing": "constant", "y": 0.5},
        "updatemenus": [{"buttons": buttons, "x": 0, "xanchor": "left"}] if len(buttons) > 1 else [],
        "scene": {
            **{f"{axis}axis": {"visible": False, "showspikes": False} for axis in "xyz"},
            "annotations": list(_names(scene)),
            "aspectratio": dict(zip("xyz", 1.25 * block.aspect, strict=True)),
            "camera": {"eye": {"x": 0.1, "y": -1.55, "z": 1.1}, "center": {"z": -0.15}},
        },
    }
    return go.Figure(fixed + switched, layout)


def _text(value: object) -> str:
    """Escape what plotly would read as HTML or as maths."""
    return html.escape(str(value), quote=False).replace("$", "&#36;")


def _hover_text(adata: AnnData, scene: Scene) -> np.ndarray:
    lines = [[_text(name) for name in adata.obs_names[scene.rows]]]
    for colors in scene.colorings:
        if colors.values is not None:
            shown = (f"{value:.4g}" if colors.palette is None else value for value in colors.values)
            lines.append([_text(f"{colors.key}: {value}") for value in shown])
    return np.array(["<br>".join(cell) for cell in zip(*lines, strict=True)], object)


def _ground(scene: Scene, block: Block) -> Iterator[dict[str, Any]]:
    vertices, colors, triangles = block.mesh()
    yield {
        "type": "mesh3d",
        **dict(zip("xyzijk", [*vertices.T.astype(np.float32), *triangles.T], strict=True)),
        "vertexcolor": np.rint(255 * colors).astype(np.uint8),
        "lighting": {"ambient": 1, "diffuse": 0, "specular": 0, "fresnel": 0},
        "hoverinfo": "skip",
    }
    yield _lines(scene, [*block.sections(), block.outline()], "#66727e", 1, above=0.004)
    bar = {"title": {"text": "energy"}, "orientation": "h", "len": 0.3, "thickness": 10, "y": 0, "nticks": 5}
    shades = [to_hex(shade) for shade in SHADES(np.linspace(0, 1, 9))]
    scale = {"color": scene.ground.limits, "colorscale": shades, "colorbar": bar}
    yield _trace(scene, np.full((2, 2), np.nan), mode="markers", marker=scale)


def _cells(scene: Scene, colors: Coloring, hover: np.ndarray, size: float) -> Iterator[dict[str, Any]]:
    def dots(chosen: np.ndarray | slice, name: object = None, **marker: Any) -> dict[str, Any]:
        style = {"mode": "markers", "marker": {"size": size, **marker}, "hovertext": hover[chosen], "hoverinfo": "text"}
        return _trace(scene, scene.cells[chosen], _ABOVE, name=_text(name), showlegend=name is not None, **style)

    if isinstance(colors.values, np.ndarray):
        bar = {"title": {"text": _text(colors.key)}, "len": 0.5, "thickness": 14}
        yield dots(slice(None), color=colors.values, colorscale="Viridis", colorbar=bar)
    elif colors.values is None or colors.palette is None or len(colors.palette) > MAX_LEGEND_ENTRIES:
        yield dots(slice(None), color=INK)
    else:
        for code, (name, shade) in [*enumerate(colors.palette.items()), (-1, ("NA", MISSING_ON_GROUND))]:
            if (members := colors.values.codes == code).any():
                yield dots(members, name, color=shade)


def _overlays(scene: Scene) -> Iterator[dict[str, Any]]:
    if scene.tree is not None:
        yield _lines(scene, scene.tree, INK, 1.5)
    if scene.flow:
        yield _lines(scene, scene.flow, INK, 2)
    if scene.paga is not None:
        for edge, weight in zip(scene.paga.edges, scene.paga.weights, strict=True):
            yield _lines(scene, [edge], INK, 1 + 8 * weight)
        yield _marks(scene, scene.paga.nodes, "circle")
    if scene.path is not None:
        yield _lines(scene, [scene.path], PATH_COLOR, 7)
    if scene.attractors:
        yield _marks(scene, scene.attractors, "diamond")


def _lines(
    scene: Scene, lines: Iterable[np.ndarray], color: str, width: float, above: float = _ABOVE
) -> dict[str, Any]:
    return _trace(scene, joined(lines), above, mode="lines", line={"color": color, "width": width})


def _marks(scene: Scene, places: Mapping[str, np.ndarray], symbol: str) -> dict[str, Any]:
    marker = {"symbol": symbol, "size": 7, "color": "white", "line": {"color": INK, "width": 2}}
    return _trace(scene, np.array([*places.values()]), mode="markers", marker=marker)


def _names(scene: Scene) -> Iterator[dict[str, Any]]:
    """Name the marks by annotations. A trace's own text would show the escapes, and hills would hide it."""
    style = {
        "font": {"size": 14, "color": INK},
        "bgcolor": "rgba(255,255,255,0.8)",
        "arrowwidth": 1,
        "ax": 0,
        "ay": -30,
    }
    for name, place in [*(scene.paga.nodes.items() if scene.paga else ()), *scene.attractors.items()]:
        yield dict(zip("xyz", scene.surface.lifted(place[None])[0], strict=True), text=_text(name), **style)


def _trace(scene: Scene, points: np.ndarray, above: float = _ABOVE, **style: Any) -> dict[str, Any]:
    x, y, z = (scene.surface.lifted(points) + np.array([0, 0, above * np.ptp(scene.surface.energy)])).T.astype("f4")
    return {"type": "scatter3d", "x": x, "y": y, "z": z, "showlegend": False, "hoverinfo": "skip", **style}
