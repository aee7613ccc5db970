"""Draw a scene with Matplotlib, as a contour map or in three dimensions."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap, Normalize
from matplotlib.patheffects import withStroke
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Line3DCollection

from .._landscape import Surface
from ._common import HALO, INK, MAX_VECTOR_POINTS, Coloring, plain, scatter
from ._ground import PATH_COLOR, SHADES
from ._scene import Scene


def draw_map(ax: Axes, scene: Scene) -> None:
    """Draw the surface as shaded contours that fade out away from the cells."""
    ground, (xlim, ylim) = scene.ground, _span(scene)
    x, y = ground.surface.x, ground.surface.y
    ax.imshow(ground.colors, origin="lower", extent=(x[0], x[-1], y[0], y[-1]), interpolation="bilinear")
    ground.draw_contours(ax)
    ax.set(xlim=xlim, ylim=ylim)
    ax.set_axis_off()


def draw_relief(ax: Axes3D, scene: Scene, view: tuple[float, float]) -> None:
    """Draw the surface in three dimensions."""
    ground, span = scene.ground, _span(scene)
    ax.computed_zorder = False  # Matplotlib would put all cells behind the surface, or all before it
    ax.plot_surface(
        *np.meshgrid(ground.surface.x, ground.surface.y),
        np.where(ground.visible, ground.surface.energy, np.nan),
        facecolors=ground.opaque(ax.get_facecolor()),
        rstride=1,
        cstride=1,
        shade=False,
        linewidth=0,
        antialiased=False,
        rasterized=True,
    )
    ground.draw_contours(ax)
    ax.set(xlim=span[0], ylim=span[1], zlim=ground.limits)
    width, depth = np.ptp(span, axis=1)
    ax.set_box_aspect((width, depth, 0.45 * max(width, depth)), zoom=1.3)
    ax.view_init(*view)
    ax.set_axis_off()


def draw_energy_scale(ax: Axes, scene: Scene) -> None:
    """Put a small colour bar for the ground under the panel."""
    scale = ScalarMappable(Normalize(*scene.ground.limits), SHADES)
    bar = ax.figure.colorbar(scale, cax=ax.inset_axes((0.3, -0.03, 0.4, 0.025)), orientation="horizontal")
    bar.set_label("energy", fontsize="small")
    bar.ax.tick_params(labelsize="x-small", length=2)
    bar.ax.locator_params(nbins=2)
    bar.ax.grid(False)
    bar.outline.set_visible(False)


def draw_cells(ax: Axes, scene: Scene, colors: Coloring, size: float | None, cmap: str | Colormap | None) -> None:
    """Draw the cells, with a thin rim while they are few enough to be told apart."""
    style: dict[str, Any] = {"depthshade": False} if ax.name == "3d" else {}
    if len(scene.cells) <= MAX_VECTOR_POINTS:
        style |= {"edgecolors": INK, "linewidths": 0.2}
    scatter(ax, _placed(ax, scene, scene.cells), colors, size=size, cmap=cmap, zorder=4, **style)


def draw_overlays(ax: Axes, scene: Scene) -> None:
    """Draw the tree, flow, PAGA graph, path and attractors."""
    if scene.tree is not None:
        on_top = len(scene.cells) > MAX_VECTOR_POINTS  # crowded cells would hide it
        _lines(ax, _placed(ax, scene, scene.tree), color=INK, linewidths=0.4, zorder=5 if on_top else 3)
    if scene.flow:
        lines = [_placed(ax, scene, line) for line in scene.flow]
        barbs = [_placed(ax, scene, _arrowhead(line, scene.surface)) for line in scene.flow]
        _lines(ax, lines + barbs, color=INK, linewidths=0.5, alpha=0.65, zorder=5)
    if scene.paga is not None:
        _lines(ax, _placed(ax, scene, scene.paga.edges), color=INK, linewidths=0.3 + 3 * scene.paga.weights, zorder=6)
        _marks(ax, scene, scene.paga.nodes, marker="o", markersize=7)
    if scene.path is not None:
        line, top = _placed(ax, scene, scene.path), int(scene.surface.height(scene.path).argmax())
        rim = [withStroke(linewidth=3.6, foreground="white")]
        ax.plot(*line.T, color=PATH_COLOR, linewidth=2, path_effects=rim, zorder=7)
        ax.plot(*line[[top]].T, "^", color=PATH_COLOR, markeredgecolor="white", markersize=9, zorder=7)
    _marks(ax, scene, scene.attractors, marker="*", markersize=15)


def _span(scene: Scene) -> np.ndarray:
    """Find the lower and upper limits of x, and those of y."""
    surface = scene.ground.surface
    shown = np.vstack([surface.points[scene.ground.visible.ravel()], scene.cells])
    return np.column_stack([shown.min(axis=0) - surface.step, shown.max(axis=0) + surface.step])


def _placed(ax: Axes, scene: Scene, points: np.ndarray) -> np.ndarray:
    return scene.lifted(points) if ax.name == "3d" else points


def _lines(ax: Axes, lines: Iterable[np.ndarray], **style: Any) -> None:
    kind = Line3DCollection if ax.name == "3d" else LineCollection
    ax.add_collection(kind(list(lines), **style), autolim=False)


def _arrowhead(line: np.ndarray, surface: Surface) -> np.ndarray:
    """Make a chevron halfway along a line. Matplotlib's own arrows exist only in two dimensions."""
    before, tip = line[len(line) // 2 - 1 :][:2]
    back = np.exp(1j * (np.arctan2(*(before - tip)[::-1]) + np.array([-0.45, 0.45])))
    left, right = tip + 0.016 * np.ptp(surface.x) * np.column_stack([back.real, back.imag])
    return np.array([left, tip, right])


def _marks(ax: Axes, scene: Scene, places: Mapping[str, np.ndarray], **style: Any) -> None:
    for name, place in places.items():
        at = _placed(ax, scene, place[None])
        ax.plot(*at.T, color="white", markeredgecolor=INK, markeredgewidth=0.8, zorder=8, **style)
        ax.text(*at[0], f"  {plain(name)}", va="bottom", color=INK, weight="bold", path_effects=HALO, zorder=9)  # type: ignore[call-arg]
