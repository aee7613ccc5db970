"""The landscape as a block diagram: a lit piece of ground, cut open in front of the cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.colors import to_rgb
from scipy.ndimage import gaussian_filter, gaussian_filter1d, minimum_filter, minimum_filter1d

from ._ground import SUN, Ground, sunlight

CLEARANCE = 0.004  # Ground blocks a line of sight if it rises above it by this share of the block's depth.

_SIZE = 140
_STRIP = 7  # This many columns share an estimate of where the cells end.
_CUT_BACK = 0.09  # The front edge moves back by at most this share of the map's depth.
_LEAST_DEPTH = 0.2  # The block keeps this share of its depth everywhere.
_N_SECTIONS = 36
_N_STEPS = 40  # A line of sight is tested at this many points.
_ELEVATIONS = range(28, 59, 6)
_PROBED_CELLS, _MOST_HIDDEN = 1000, 0.05
_VALLEY = 21  # A floor is the lowest node of the ground in a square of this side.
_WIDTHS = 1.15, 1.4  # the range of the block's width over its depth
_HEIGHT = 0.52  # the block's height over its depth
_BASE = 0.08  # the thickness under the lowest point, as a share of the relief
_EMPTY = np.array(to_rgb("#fbf6ea"))
_SHADOW = np.array([0.66, 0.69, 0.76])
_FRONT, _SIDE = "#d9d4c8", "#bdb9b0"


@dataclass(frozen=True)
class Block:
    """A grid of nodes on the surface. Columns have one x each, and rows run from the front edge to the back."""

    ground: Ground
    nodes: np.ndarray  # rows × columns × (x, y, energy)

    @classmethod
    def of(cls, ground: Ground, cells: np.ndarray) -> Self:
        """Cut where the cells end, so that the valleys open toward the viewer instead of hiding behind a bank."""
        surface = ground.surface
        columns = surface.covered.any(axis=0)
        held = np.vstack([surface.points[surface.covered.ravel()], cells])
        (left, _), (right, back) = held.min(axis=0), held.max(axis=0)
        margin = 0.02 * (right - left)
        x = np.linspace(max(left - margin, surface.x[0]), min(right + margin, surface.x[-1]), _SIZE)
        foremost = np.interp(x, surface.x[columns], surface.y[surface.covered.argmax(axis=0)][columns])
        # The support reaches past the cells and up the bank. So the cut moves back, as far as it leaves them on top.
        column = np.digitize(cells[:, 0], x[::_STRIP][1:])
        of_cells = pd.Series(cells[:, 1]).groupby(column).quantile(0.01).reindex(np.arange(_SIZE) // _STRIP)
        foremost = np.maximum(foremost, np.fmin(foremost + _CUT_BACK * np.ptp(surface.y), of_cells.to_numpy()))
        front = gaussian_filter1d(minimum_filter1d(foremost, 2 * _STRIP + 1), 0.7 * _STRIP, mode="nearest")
        y = np.linspace(np.minimum(front, back - _LEAST_DEPTH * (back - front.min())), back, _SIZE)
        return cls(ground, surface.lifted(np.dstack([np.broadcast_to(x, y.shape), y])))

    @cached_property
    def bounds(self) -> np.ndarray:
        """The lower and upper corner of the block (2 × 3)."""
        low, high = self.nodes.min(axis=(0, 1)), self.nodes.max(axis=(0, 1))
        return np.array([low - [0, 0, _BASE * (high[2] - low[2]) or 1], high])

    @property
    def aspect(self) -> np.ndarray:
        """The width, depth and height that the block is drawn with."""
        width, depth, _ = np.ptp(self.bounds, axis=0)
        return np.array([np.clip(width / depth, *_WIDTHS), 1, _HEIGHT])

    def mesh(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the vertices (n × 3) of the top and the walls, their RGB colours, and the triangles between them."""
        patches = [(self.nodes, self._colors())]
        for edge, color in zip(self._edges(), (_FRONT, _SIDE, _FRONT, _SIDE), strict=True):
            foot = np.column_stack([edge[:, :2], np.full(len(edge), self.bounds[0, 2])])
            patches.append((np.array([edge, foot]), np.broadcast_to(to_rgb(color), (2, *edge.shape))))
        triangles, first = [], 0
        for nodes, _ in patches:
            number = first + np.arange(nodes.size // 3).reshape(nodes.shape[:2])
            a, b, c, d = (each.ravel() for each in (number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]))
            triangles += [np.column_stack([a, b, c]), np.column_stack([a, c, d])]
            first += number.size
        vertices, colors = (np.vstack([each.reshape(-1, 3) for each in part]) for part in zip(*patches, strict=True))
        return vertices, colors, np.vstack(triangles)

    def outline(self) -> np.ndarray:
        """Trace the upper edge of the walls (points × 2)."""
        return np.vstack(self._edges())[:, :2]

    def sections(self) -> Iterator[np.ndarray]:
        """Trace lines across the valleys (points × 2), like the hatching of Waddington's drawing."""
        x, front = self.nodes[0, :, :2].T
        for y in np.linspace(front.min(), self.bounds[1, 1], _N_SECTIONS + 2)[1:-1]:
            yield np.column_stack([x, np.where(y >= front, y, np.nan)])

    def obstruction(self, points: np.ndarray, source: np.ndarray) -> np.ndarray:
        """Give the height, as drawn, by which the ground rises above the line from each point (n × 3) via `source`.

        It is 0 where the line is clear.
        """
        (low, high), (front_x, front_y, _) = self.bounds, self.nodes[0].T
        direction = (source - points) / np.linalg.norm((source - points) / (high - low), axis=1, keepdims=True)
        highest, surface = np.zeros(len(points)), self.ground.surface
        # Steps are short at first, where a slope that faces away already hides the point.
        for distance in np.linspace(0.08, 1.2, _N_STEPS) ** 2:
            ahead = points + distance * direction
            x, y, z = ahead.T
            inside = (y >= np.interp(x, front_x, front_y, left=np.inf, right=np.inf)) & (y <= high[1])
            inside &= z < high[2]
            rise = surface.interpolate(surface.energy, ahead[inside, :2], order=1) - z[inside]
            highest[inside] = np.maximum(highest[inside], rise)
        return highest * _HEIGHT / (high[2] - low[2])

    def elevation(self, cells: np.ndarray) -> float:
        """Find the lowest view from the front, in degrees, that hides few cells (n × 2) and no valley's floor."""
        surface, cells = self.ground.surface, cells[:_PROBED_CELLS]
        is_floor = surface.occupied & (surface.energy == minimum_filter(surface.energy, _VALLEY))
        points = surface.lifted(np.vstack([cells, surface.points[is_floor.ravel()]]))
        for degrees in _ELEVATIONS:
            angle = np.radians(degrees)
            eye = points + np.array([0, -np.cos(angle), np.sin(angle)]) / self._scale
            of_cells, of_floors = np.split(self.obstruction(points, eye) > CLEARANCE, [len(cells)])
            if of_cells.mean() < _MOST_HIDDEN and not of_floors.any():
                break
        return degrees

    @property
    def _scale(self) -> np.ndarray:
        return self.aspect / np.ptp(self.bounds, axis=0)

    def _edges(self) -> list[np.ndarray]:
        return [self.nodes[0], self.nodes[:, -1], self.nodes[-1, ::-1], self.nodes[::-1, 0]]

    def _colors(self) -> np.ndarray:
        """Tint the ground by height where it has cells, and light it, with the shadows that the ridges cast."""
        surface, points = self.ground.surface, self.nodes.reshape(-1, 3)
        support = surface.interpolate(surface.support, points[:, :2], order=1).reshape(_SIZE, _SIZE, 1)
        colors = support * self.ground.shades(self.nodes[..., 2]) + (1 - support) * _EMPTY
        along, across = np.gradient(self.nodes * self._scale, axis=(0, 1))
        normal = np.cross(across, along)
        light = sunlight(-normal[..., 0] / normal[..., 2], -normal[..., 1] / normal[..., 2])
        shadow = self.obstruction(points, points + SUN / self._scale).reshape(light.shape) > CLEARANCE
        light = light.clip(0) * (1 - 0.6 * gaussian_filter(shadow.astype(float), 2))
        return (colors * (_SHADOW + (1.13 - _SHADOW) * light[..., None])).clip(0, 1)
