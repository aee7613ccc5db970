"""Draw a scene on one Matplotlib panel, as a contour map or in three dimensions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, Normalize
from matplotlib.patheffects import withStroke

from ._block import Block
from ._common import INK, MAX_VECTOR_POINTS, Coloring, joined, plain, scatter
from ._ground import PATH_COLOR, SHADES
from ._labels import label_points
from ._relief import Relief
from ._scene import Scene


@dataclass(frozen=True)
class LandscapePanel:
    """Axes with the ground on them. Its methods take positions on the map, and lift them if the panel is 3-D."""

    ax: Axes
    scene: Scene
    relief: Relief | None = None

    @classmethod
    def flat(cls, ax: Axes, scene: Scene, *, shaded: bool = True) -> Self:
        """Draw contours that fade out away from the cells, on the ground's colours if `shaded` is set."""
        ground, surface = scene.ground, scene.ground.surface
        if shaded:
            ax.imshow(ground.image, origin="lower", extent=ground.extent, interpolation="bilinear")
        panel = cls(ax, scene)
        panel.lines(ground.contours, color=INK, linewidth=0.3, alpha=0.3, zorder=2)
        shown = np.vstack([surface.points[ground.opacity.ravel() > 0], scene.cells])
        xlim, ylim = np.column_stack([shown.min(axis=0) - surface.step, shown.max(axis=0) + surface.step])
        ax.set(xlim=xlim, ylim=ylim, aspect="equal")
        ax.set_axis_off()
        return panel

    @classmethod
    def raised(cls, ax: Axes, scene: Scene, block: Block, view: tuple[float, float] | None) -> Self:
        """Draw the ground in three dimensions, by default from the front."""
        return cls(ax, scene, Relief(ax, block, (block.elevation(scene.cells), -90) if view is None else view))

    def cells(self, colors: Coloring, size: float | None, cmap: str | Colormap | None) -> None:
        """Draw the cells."""
        scene = self.scene
        style: dict[str, Any] = {"size": size, "cmap": cmap, "on_ground": True, "zorder": 4}
        if colors.values is None and (scene.tree is not None or scene.flow or scene.paga is not None):
            style["color"] = "#b5ada0"  # Dark dots would swallow the dark lines.
        if self.relief is None:
            scatter(self.ax, scene.cells, colors, **style)
            return
        points = scene.surface.lifted(scene.cells)
        style |= {"depthshade": False, "clip_on": False, "in_layout": False}
        style["plot"] = lambda x, y, _, **marks: self.lines([np.column_stack([x, y])], **marks)
        self.relief.cover(scatter(self.ax, points, colors, **style), points)

    def lines(self, lines: Iterable[np.ndarray], **style: Any) -> None:
        """Draw lines, each points × 2, in one style."""
        if self.relief is None:
            self.ax.plot(*joined(lines).T, **style)
        else:
            self.relief.add_lines(lines, **style)

    def overlays(self) -> None:
        """Draw the tree, flow, PAGA graph, path and attractors."""
        scene = self.scene
        if scene.tree is not None:
            is_crowded = len(scene.cells) > MAX_VECTOR_POINTS
            self.lines(scene.tree, color=INK, linewidth=0.4, zorder=5 if is_crowded else 3, label="_tree")
        if scene.flow:
            heads = [_arrowhead(line, 0.012 * np.ptp(scene.surface.x)) for line in scene.flow]
            self.lines(scene.flow + heads, color=INK, linewidth=0.45, alpha=0.65, zorder=5)
        if scene.paga is not None:
            for edge, weight in zip(scene.paga.edges, scene.paga.weights, strict=True):
                self.lines([edge], color=INK, linewidth=0.3 + 3 * weight, zorder=6)
            self._marks(scene.paga.nodes, marker="o", markersize=7)
        if scene.path is not None:
            rim, top = [withStroke(linewidth=3.6, foreground="white")], scene.surface.height(scene.path).argmax()
            self.lines([scene.path], color=PATH_COLOR, linewidth=2, path_effects=rim, zorder=7)
            self.lines([scene.path[[top]]], marker="^", color=PATH_COLOR, markeredgecolor="w", markersize=9, zorder=7)
        self._marks(scene.attractors, marker="*", markersize=12 if len(scene.attractors) <= 10 else 7)

    def title(self, text: str) -> None:
        """Put a title just above the ground."""
        if self.relief is None:
            self.ax.set_title(plain(text))
        else:  # 3-D axes move a title down from the height that they are given.
            self.ax.set_title(plain(text), y=1).set_y(self.relief.extent()[1, 1] + 0.01)

    def energy_scale(self) -> None:
        """Put a small colour bar for the ground under the panel."""
        bottom = 0 if self.relief is None else self.relief.extent()[0, 1] - 0.03
        scale, place = ScalarMappable(Normalize(*self.scene.ground.limits), SHADES), (0.3, bottom - 0.035, 0.4, 0.02)
        bar = self.ax.figure.colorbar(scale, cax=self.ax.inset_axes(place), orientation="horizontal")
        bar.set_label("energy", fontsize="small", labelpad=1)
        bar.ax.tick_params(labelsize="x-small", length=2)
        bar.ax.locator_params(nbins=3)
        bar.ax.grid(False)
        bar.outline.set_visible(False)

    def _marks(self, places: Mapping[str, np.ndarray], **style: Any) -> None:
        """Mark and name places. Hills do not hide these."""
        if not places:
            return
        relief, points = self.relief, np.array([*places.values()])
        points = points if relief is None else self.scene.surface.lifted(points)
        self.ax.plot(*points.T, linestyle="", color="w", markeredgecolor=INK, markeredgewidth=0.7, zorder=8, **style)
        project = None if relief is None else lambda points: relief.projected(points)[:, :2]
        label_points(self.ax, dict(zip(places, points, strict=True)), project=project, gap=style["markersize"] / 2)


def _arrowhead(line: np.ndarray, length: float) -> np.ndarray:
    """Make a chevron halfway along a line. Matplotlib's own arrows exist only in two dimensions."""
    before, tip = line[len(line) // 2 - 1 :][:2]
    back = np.exp(1j * (np.arctan2(*(before - tip)[::-1]) + np.array([-0.45, 0.45])))
    left, right = tip + length * np.column_stack([back.real, back.imag])
    return np.array([left, tip, right])
