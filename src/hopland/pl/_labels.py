"""Names beside points, placed so that they cover neither one another nor the points, and stay inside the panel."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.text import Annotation, Text

from ._common import HALO, INK, plain

# Below comes first, since a landscape's terminal states have their other cells above them.
_DIRECTIONS = np.array([(np.sin(angle), -np.cos(angle)) for angle in np.arange(16) * np.pi / 8])
_RINGS = np.arange(12)[:, None, None]  # distances to try, in heights of a line
_OVERLAP_COST = 200  # A label that is wholly covered costs as much as moving out by this many rings.


def label_points(
    ax: Axes,
    places: Mapping[Any, np.ndarray],
    *,
    project: Callable[[np.ndarray], np.ndarray] | None = None,
    avoid: np.ndarray | None = None,
    gap: float = 3,
    **style: Any,
) -> None:
    """Name points, from `gap` points away. A name that has to stand further off gets a line to its point.

    `project` turns the places into the panel's two coordinates, where they differ. Names also keep off the points
    in `avoid`, which have none of their own.
    """
    if not places:
        return
    points, project = np.array([*places.values()], float), project or np.asarray
    style = {"color": INK, "weight": "bold", "fontsize": 9 if len(places) <= 10 else 7, "path_effects": HALO, **style}
    leader = {"arrowstyle": "-", "linewidth": 0.4, "color": INK, "shrinkA": 0, "shrinkB": 1}
    style |= {"textcoords": "offset points", "ha": "center", "va": "center", "zorder": 9, "in_layout": False}
    labels = [
        ax.annotate(plain(name), tuple(place), (0, 0), arrowprops=leader, annotation_clip=False, **style)
        for name, place in zip(places, project(points), strict=True)
    ]
    obstacles = points if avoid is None else np.vstack([points, avoid])
    ax.add_artist(_Placer(ax, labels, lambda: project(obstacles), gap))


class _Placer(Artist):
    """Moves the labels just before they are drawn, since only then is the panel's size known.

    `places` gives the labels' own points, and then any others to keep off.
    """

    def __init__(self, ax: Axes, labels: list[Annotation], places: Callable[[], np.ndarray], gap: float) -> None:
        super().__init__()
        self.ax, self.labels, self.places, self.gap = ax, labels, places, gap
        self.set(zorder=8.5, in_layout=False)

    def draw(self, renderer: RendererBase) -> None:
        """Give each label in turn the nearest free place."""
        point, places = self.ax.figure.dpi / 72, self.places()
        anchors, gap = self.ax.transData.transform(places), self.gap * point
        # Names keep further from other points than from their own, so that it is plain which one is meant.
        taken = np.stack([anchors - 1.5 * gap, anchors + 1.5 * gap], axis=1)
        for own, (label, place, anchor) in enumerate(zip(self.labels, places, anchors, strict=False)):
            label.xy = tuple(place)
            half = (np.array(Text.get_window_extent(label, renderer).size) + point * np.array([3, 1])) / 2
            touching = np.clip(1.5 * _DIRECTIONS, -1, 1) * half
            offsets = (touching + _DIRECTIONS * (gap + 2 * half[1] * _RINGS)).reshape(-1, 2)
            boxes = np.stack([anchor + offsets - half, anchor + offsets + half], axis=1)
            outside = 1 - _shares(boxes, self.ax.bbox.get_points()[None])
            covered = np.sqrt(np.maximum(_shares(boxes, np.delete(taken, own, axis=0)) + outside, 0).round(6))
            best = int(np.argmin(_OVERLAP_COST * covered + np.repeat(_RINGS, len(_DIRECTIONS))))
            taken = np.vstack([taken, boxes[[best]]])
            label.set_position(offsets[best] / point)
            label.arrow_patch.set_visible(best >= len(_DIRECTIONS))  # type: ignore[union-attr]


def _shares(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Sum the share of each box that the others cover. Both are n × (lower, upper) × (x, y)."""
    sides = np.minimum(boxes[:, None, 1], others[:, 1]) - np.maximum(boxes[:, None, 0], others[:, 0])
    return sides.clip(0).prod(axis=2).sum(axis=1) / np.ptp(boxes, axis=1).prod(axis=1)
