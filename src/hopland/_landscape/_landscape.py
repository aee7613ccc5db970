"""A fitted landscape."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._numerics import closest, most_central
from ._chart import Decoder, Encoder
from ._surface import Surface


@dataclass(frozen=True)
class Landscape:
    """The maps to and from the plane, and the energy surface over it."""

    encoder: Encoder
    decoder: Decoder
    surface: Surface

    def flow(self, velocity: Callable[[np.ndarray], np.ndarray], points: np.ndarray) -> np.ndarray:
        """Project `velocity`, a function of expression, onto the map: J⁺ v, where J is the decoder's Jacobian."""
        expression, step = self.decoder(points), 1e-4 * self.decoder.length_scale
        jacobian = np.stack([(self.decoder(points + shift) - expression) / step for shift in step * np.eye(2)], axis=-1)
        return np.einsum("pdg,pg->pd", np.linalg.pinv(jacobian), velocity(expression))

    def locate(self, expression: np.ndarray) -> np.ndarray:
        """Find the positions among the cells whose decoded expression is nearest to each row."""
        nodes = self.surface.points[self.surface.occupied.ravel()]
        return nodes[closest(expression, self.decoder(nodes))]


def central_point(points: np.ndarray) -> np.ndarray:
    """Pick the position that stands for a group of cells."""
    return points[most_central(points)]
