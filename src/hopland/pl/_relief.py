"""Draw a block on Matplotlib's 3-D axes, and hide what lies behind its hills.

Matplotlib has no depth buffer. So the triangles are painted from far to near, and each dot and each point of a line is
tested against the ground on its way to the eye. Both happen at every draw, so the view can be turned.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from matplotlib.artist import Artist, allow_rasterization
from matplotlib.backend_bases import RendererBase
from matplotlib.transforms import Bbox
from mpl_toolkits.mplot3d import Axes3D
from mpl_toolkits.mplot3d.art3d import Path3DCollection

from ._block import CLEARANCE, Block
from ._common import INK, joined


class Relief(Artist):
    """The ground of a 3-D panel. It is drawn first, and then tells the cells and lines on it which parts are hidden."""

    def __init__(self, ax: Axes3D, block: Block, view: tuple[float, float]) -> None:
        super().__init__()
        self.ax, self.block = ax, block
        self._vertices, self._colors, self._triangles = block.mesh()
        self._footprints = self._vertices[self._triangles].mean(axis=1)
        self._footprints[:, 2] = block.bounds[0, 2]
        self._covered: list[tuple[np.ndarray, Callable[[np.ndarray], None]]] = []
        self._projection = np.empty(0)
        self.set(rasterized=True, zorder=0)
        ax.add_artist(self)
        ax.computed_zorder = False
        ax.set(xlim=block.bounds[:, 0], ylim=block.bounds[:, 1], zlim=block.bounds[:, 2])
        ax.view_init(*view)
        ax.set_axis_off()
        self._fill_panel()
        self.add_lines(block.sections(), color=INK, linewidth=0.3, alpha=0.4, zorder=1)
        self.add_lines([block.outline()], color=INK, linewidth=0.6, alpha=0.8, zorder=1)

    def add_lines(self, lines: Iterable[np.ndarray], **style: Any) -> None:
        """Lay lines (each points × 2) on the ground."""
        points = self.block.ground.surface.lifted(joined(lines))
        (line,) = self.ax.plot(*points.T, clip_on=False, in_layout=False, **style)
        self._covered.append((points, lambda seen: line.set_data_3d(*np.where(seen, points.T, np.nan))))

    def cover(self, dots: Path3DCollection, points: np.ndarray) -> None:
        """Have the hills hide the `dots` that were drawn at `points` (n × 3)."""
        size = dots.get_sizes()[0]

        def show(seen: np.ndarray) -> None:
            dots.set_sizes(np.where(seen, size, 0))
            dots.do_3d_projection()

        self._covered.append((points, show))

    def projected(self, points: np.ndarray) -> np.ndarray:
        """Give the panel's two coordinates, and the depth, of points (n × 3)."""
        return _transformed(points, self.ax.get_proj())

    def extent(self) -> np.ndarray:
        """Give the lower left and upper right corner of the block as drawn, in shares of the panel."""
        points = self.ax.transLimits.transform(self.projected(self._vertices)[:, :2])
        return np.array([points.min(axis=0), points.max(axis=0)])

    def get_window_extent(self, renderer: RendererBase | None = None) -> Bbox:
        """Take up the whole panel."""
        return self.ax.bbox

    @allow_rasterization
    def draw(self, renderer: RendererBase) -> None:
        """Paint the ground, and update what it hides."""
        if not np.array_equal(projection := self.ax.get_proj(), self._projection):
            self._projection = projection
            for points, show in self._covered:
                nearer = _transformed(self.projected(points) - [0, 0, 1e-4], np.linalg.inv(projection))
                show(self.block.obstruction(points, nearer) < CLEARANCE)
        # The order is that of the footprints, since the top of a far wall may be nearer than the valley before it.
        projected, depth = self.projected(self._vertices), self.projected(self._footprints)[:, 2]
        triangles = self._triangles[np.argsort(-depth)]
        colors, context = np.pad(self._colors, [(0, 0), (0, 1)], constant_values=1), renderer.new_gc()
        renderer.draw_gouraud_triangles(
            context, projected[triangles, :2], colors[triangles], self.ax.transData.frozen()
        )
        context.restore()

    def _fill_panel(self) -> None:
        """Zoom until the block touches the sides of the panel."""
        zoom = 1.0
        for _ in range(3):
            self.ax.set_box_aspect(self.block.aspect, zoom=zoom)
            zoom *= 0.49 / np.abs(self.extent() - 0.5).max()


def _transformed(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a 4 × 4 matrix in homogeneous coordinates to points (n × 3)."""
    moved = points @ matrix[:, :3].T + matrix[:, 3]
    return moved[:, :3] / moved[:, 3:]
