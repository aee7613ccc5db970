"""Whether new cells keep the pace of a reference, so that their capture times can be trusted.

Each cell gets z = (τ − k − lead) / spread, with the reference's lead and spread at its capture time k. The pace is kept
if, at every stage, the mean of z is near 0 and that of z² is not far above 1.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._cells import Times

_SIGNIFICANT = 4.0  # standard errors
_MATERIAL = 0.25  # SDs of the reference's cells; in a large query, smaller shifts would be significant


@dataclass(frozen=True)
class Pace:
    """Mean and SD of pseudotime less capture time, at each stage of a reference."""

    stage_times: np.ndarray
    lead: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, times: Times, pseudotime: np.ndarray, sd: np.ndarray) -> Self:
        """Summarise placed cells."""
        stage, lead = times.stage[times.known], (pseudotime - times.values)[times.known]
        counts = np.bincount(stage)
        mean = np.bincount(stage, lead) / counts
        variance = np.bincount(stage, (lead - mean[stage]) ** 2 + sd[times.known] ** 2) / counts
        return cls(times.stage_times, mean, np.sqrt(variance))

    def is_kept_by(self, times: Times, pseudotime: np.ndarray) -> bool:
        """Tell whether the cells of every stage lie where the reference's do, and are no more scattered."""
        stage, captured = times.stage[times.known], times.values[times.known]
        expected, spread = (np.interp(captured, self.stage_times, values) for values in (self.lead, self.spread))
        z = (pseudotime[times.known] - captured - expected) / spread
        counts = np.bincount(stage)
        shift, scatter = np.bincount(stage, z) / counts, np.bincount(stage, z**2) / counts
        shifted = np.abs(shift) > np.maximum(_SIGNIFICANT / np.sqrt(counts), _MATERIAL)
        return not (shifted.any() or (scatter > 2 + _SIGNIFICANT**2 / np.sqrt(counts)).any())
