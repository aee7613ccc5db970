"""How the ground looks: its colours, light, fading edge and contour lines."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LightSource, LinearSegmentedColormap, Normalize, to_rgb
from matplotlib.contour import ContourSet
from matplotlib.typing import ColorType

from .._landscape import Surface
from ._common import INK

# Dark is low and light is high, as in the paper. It is muted, so that the cells' own colours stand out.
SHADES = LinearSegmentedColormap.from_list("ground", ["#69727e", "#959fa6", "#bfc4bf", "#e2dcc9", "#f7eed6"])
PATH_COLOR = "#d7191c"

_N_CONTOURS = 18
_FADE = 0.1, 0.6  # the support at which the ground starts to show, and at which it is opaque


@dataclass(frozen=True)
class Ground:
    """A surface, finely resampled and coloured."""

    surface: Surface
    limits: tuple[float, float]  # the lowest and highest ground that cells cover
    colors: np.ndarray  # rows × columns × RGBA

    @classmethod
    def of(cls, surface: Surface, size: int = 180) -> Self:
        """Colour the ground by height, light it from the upper left, and fade it by its support."""
        surface = surface.resampled(size)
        limits = surface.energy[surface.covered].min(), surface.energy[surface.covered].max()
        height = Normalize(*limits)(surface.energy).data
        dx, dy = surface.step / np.sqrt(np.ptp(surface.x) * np.ptp(surface.y))
        slope_y, slope_x = np.gradient(0.3 * height, dy, dx)
        light = LightSource(azdeg=315, altdeg=50).direction
        lit = (light[2] - slope_x * light[0] - slope_y * light[1]) / np.sqrt(1 + slope_x**2 + slope_y**2)
        colors = SHADES(height)
        colors[..., :3] *= 1 + 0.22 * (lit - light[2])[..., None]
        colors[..., 3] = np.interp(surface.support, _FADE, [0, 1])
        return cls(surface, limits, colors.clip(0, 1))

    @property
    def visible(self) -> np.ndarray:
        """Which nodes are drawn at all."""
        return self.colors[..., 3] > 0

    def opaque(self, background: ColorType) -> np.ndarray:
        """Blend the colours into the background (RGB), since translucent facets show their seams in 3-D."""
        colors, opacity = np.split(self.colors, [3], axis=-1)
        return np.clip(opacity * colors + (1 - opacity) * to_rgb(background), 0, 1)

    def draw_contours(self, ax: Axes) -> ContourSet:
        """Draw lines of equal height."""
        heights = np.ma.masked_where(self.colors[..., 3] < 0.5, self.surface.energy)
        levels = np.unique(np.linspace(*self.limits, _N_CONTOURS + 2)[1:-1])
        style: dict[str, Any] = {"colors": INK, "linewidths": 0.35, "alpha": 0.4, "linestyles": "solid", "zorder": 2}
        return ax.contour(*np.meshgrid(self.surface.x, self.surface.y), heights, levels=levels, **style)
