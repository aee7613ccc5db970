"""How the ground looks from above: its colours, light, fading edge and contour lines."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from contourpy import contour_generator
from matplotlib.colors import LinearSegmentedColormap, Normalize

from .._landscape import Surface

# Low ground is darker, as in the paper. All of it is pale and muted, so that cells of any colour stand out.
SHADES = LinearSegmentedColormap.from_list("ground", ["#a9bfd1", "#c9d6d8", "#e6e4d3", "#f8efd6"])
PATH_COLOR = "#d7191c"
SUN = np.array([-0.72, 0.12, 0.68])  # from the left, so that it falls across the valleys

_N_CONTOURS = 16
_FADE = 0.2, 0.55  # the support at which the ground starts to show, and at which it is opaque


@dataclass(frozen=True)
class Ground:
    """A surface, finely resampled, with the range of heights that its colours and contours span."""

    surface: Surface
    limits: tuple[float, float]

    @classmethod
    def of(cls, surface: Surface, size: int = 180) -> Self:
        """Span the heights among the cells, so that the high ground around them does not use up the scale."""
        surface = surface.resampled(size)
        heights = surface.energy[surface.occupied]
        return cls(surface, (heights.min(), heights.max()))

    @property
    def opacity(self) -> np.ndarray:
        """Fade the map away from the cells."""
        return np.interp(self.surface.support, _FADE, [0, 1])

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """The left, right, lower and upper edge of an image that has a pixel at each node."""
        (x, y), (dx, dy) = (self.surface.x, self.surface.y), self.surface.step / 2
        return x[0] - dx, x[-1] + dx, y[0] - dy, y[-1] + dy

    def shades(self, energy: np.ndarray) -> np.ndarray:
        """Give the RGB colour of each height."""
        return SHADES(Normalize(*self.limits)(energy).data)[..., :3]

    @cached_property
    def image(self) -> np.ndarray:
        """The map as rows × columns × RGBA, with soft hill shading."""
        surface = self.surface
        dx, dy = surface.step / np.sqrt(np.ptp(surface.x) * np.ptp(surface.y))
        slope_y, slope_x = np.gradient(0.2 * Normalize(*self.limits)(surface.energy).data, dy, dx)
        light = 1 + 0.13 * (sunlight(slope_x, slope_y) - SUN[2])
        return np.dstack([self.shades(surface.energy) * light[..., None], self.opacity]).clip(0, 1)

    @cached_property
    def contours(self) -> list[np.ndarray]:
        """Lines of equal height, each points × 2. Ground without cells has none."""
        surface = self.surface
        tracer = contour_generator(surface.x, surface.y, np.ma.masked_where(self.opacity < 0.5, surface.energy))
        levels = np.linspace(*self.limits, _N_CONTOURS + 2)[1:-1]
        return [np.asarray(line) for level in levels for line in tracer.lines(level)]


def sunlight(slope_x: np.ndarray, slope_y: np.ndarray) -> np.ndarray:
    """Give the cosine of the angle between the sun and the ground's normal (Lambert's law)."""
    return (SUN[2] - slope_x * SUN[0] - slope_y * SUN[1]) / np.sqrt(1 + slope_x**2 + slope_y**2)
