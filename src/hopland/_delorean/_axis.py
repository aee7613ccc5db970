"""The time axis on which the model is stated."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._cells import Times


@dataclass(frozen=True)
class Axis:
    """A piecewise linear map that takes the `times` to evenly spaced positions over the same range.

    Experiments sample densely where cells change fast, so one length scale suits the positions better than the times.
    Beyond the ends, the map keeps the slope of the nearest gap. With two `times`, it is the identity.
    """

    times: np.ndarray

    @property
    def positions(self) -> np.ndarray:
        """Where the `times` lie on the axis."""
        return np.linspace(self.times[0], self.times[-1], len(self.times))

    @classmethod
    def of(cls, stage_times: np.ndarray, *, even: bool) -> Self:
        """Space the stages evenly, or leave time as it is."""
        return cls(stage_times if even else stage_times[[0, -1]])

    def to_position(self, time: np.ndarray) -> np.ndarray:
        """Map times to the axis. NaN stays NaN."""
        return _piecewise_linear(time, self.times, self.positions)[0]

    def to_time(self, position: np.ndarray) -> np.ndarray:
        """Map positions back to the units of the capture times."""
        return _piecewise_linear(position, self.positions, self.times)[0]

    def slope(self, position: np.ndarray) -> np.ndarray:
        """Give the time that passes per unit of the axis."""
        return _piecewise_linear(position, self.positions, self.times)[1]

    def of_cells(self, times: Times) -> Times:
        """Put the capture times on the axis."""
        return replace(times, values=self.to_position(times.values), stage_times=self.to_position(times.stage_times))


def _piecewise_linear(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Interpolate and extrapolate, and give the slope too. SciPy's splines fail on a Dask worker's arrays."""
    piece = np.searchsorted(knots[1:-1], x)
    slope = (np.diff(values) / np.diff(knots))[piece]
    return values[piece] + slope * (x - knots[piece]), slope
