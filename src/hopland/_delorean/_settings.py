"""What the user may choose, its defaults and its limits."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from .._cells import Times
from .._gp import check_length_scale

_MARGIN = 4  # prior SDs by which the grid outruns the capture times
_MAX_TURNS = 20


@dataclass(frozen=True)
class Settings:
    """The user's choices, with defaults filled in."""

    sigma_tau: float  # where the asynchrony is learnt, its starting value
    length_scale: float
    period: float | None
    cell_sizes: bool
    gene_means: str
    n_factors: int
    learn_asynchrony: bool

    def span(self, captured: np.ndarray) -> np.ndarray:
        """First and last pseudotime that a cell can take."""
        start, stop = np.nanmin(captured), np.nanmax(captured)
        margin = _MARGIN * self.sigma_tau
        if self.period is not None:  # two turns, so that a cell without a capture time has a whole one around it
            margin = max(margin, self.period - (stop - start) / 2)
        return np.array([start - margin, stop + margin])

    def check_limits(self, captured: np.ndarray) -> None:
        """Refuse a period or a length scale that is too short for these capture times."""
        width = np.ptp(self.span(captured))
        if self.period and width > _MAX_TURNS * self.period:
            raise ValueError(
                f"Pseudotime can range over {width:.3g}, which is more than the limit of {_MAX_TURNS} periods. "
                "Give `period` in the units of the times, or take the capture times modulo the period."
            )
        check_length_scale(self.length_scale, self.period or width)


def check_durations(**values: float | None) -> None:
    """Refuse a setting that is given, but is not a positive number."""
    for name, value in values.items():
        if value is not None and not (isinstance(value, Real) and 0 < value < np.inf):
            raise ValueError(f"`{name}` must be a positive number in the units of the times, not {value!r}.")


def default_sigma_tau(stage_times: np.ndarray) -> float:
    """Half the typical gap between capture times, so that neighbouring captures overlap."""
    return float(np.median(np.diff(stage_times))) / 2


def default_length_scale(stage_times: np.ndarray) -> float:
    """Half the range of the capture times."""
    return float(np.ptp(stage_times)) / 2


def default_cell_sizes(x: np.ndarray, times: Times) -> bool:
    """Model cell sizes unless a third of the change over time is in all genes at once, which they would absorb."""
    stages = [x[times.stage == stage] for stage in np.unique(times.stage[times.known])]
    means = np.array([stage.mean(axis=0) for stage in stages])
    noise = np.sqrt(np.mean([stage.var(axis=0) for stage in stages], axis=0) + 1e-3 * x.var(axis=0))
    change = (means - means.mean(axis=0)) / noise
    return bool(3 * np.square(change @ (1 / noise)).sum() < np.square(change).sum() * np.sum(noise**-2))
