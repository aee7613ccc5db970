"""Capture times as numbers, grouped into stages."""

from dataclasses import dataclass
from typing import Self

import numpy as np

_MAX_STAGES = 16
_STAGES_OF_CONTINUOUS_TIME = 10


@dataclass(frozen=True)
class Times:
    """Each cell's capture time. Many distinct times are pooled into stages of similar size."""

    values: np.ndarray  # per cell; NaN where unknown
    stage: np.ndarray  # per cell, an index into `stage_times`; −1 where unknown
    stage_times: np.ndarray  # mean time of each stage, ascending

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """Group times into stages."""
        values = np.asarray(values, float)
        known = ~np.isnan(values)
        distinct, position, counts = np.unique(values[known], return_inverse=True, return_counts=True)
        if len(distinct) > _MAX_STAGES:
            quantile = (np.cumsum(counts) - counts / 2) / counts.sum()
            pooled = np.unique((quantile * _STAGES_OF_CONTINUOUS_TIME).astype(int), return_inverse=True)[1]
            position = pooled[position]
            distinct = np.bincount(position, values[known]) / np.bincount(position)
        stage = np.full(len(values), -1, np.int16)
        stage[known] = position
        return cls(values, stage, distinct)

    @property
    def known(self) -> np.ndarray:
        """Which cells have a time."""
        return self.stage >= 0

    def before(self, time: float | None) -> Self:
        """Forget the times of the stages from `time` on, if it is given."""
        if time is None:
            return self
        kept = self.known & (self.stage_times[self.stage] < time)
        stage = np.where(kept, self.stage, np.int16(-1))
        return type(self)(np.where(kept, self.values, np.nan), stage, self.stage_times[self.stage_times < time])

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(self.values[rows], self.stage[rows], self.stage_times)
