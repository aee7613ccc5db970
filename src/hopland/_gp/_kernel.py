"""The Matérn 3/2 kernel, and a finite set of functions that spans it (Williams and Seeger 2001)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._cells import Times

_KNOTS_PER_LENGTH_SCALE = 5
_MIN_KNOTS = 28
_MAX_LENGTH_SCALES = 50


def check_length_scale(length_scale: float, width: float) -> None:
    """Refuse profiles too wiggly for a basis over this `width` of pseudotime."""
    if width > _MAX_LENGTH_SCALES * length_scale:
        raise ValueError(
            f"Pseudotime can range over {width:.3g}, which is more than the limit of {_MAX_LENGTH_SCALES} length "
            f"scales. Give a `length_scale` of at least {width / _MAX_LENGTH_SCALES * 1.01:.3g}."
        )


def matern(a: np.ndarray, b: np.ndarray, length_scale: float, period: float | None = None) -> np.ndarray:
    """Correlation (1 + √3 r) exp(−√3 r) of each time in `a` with each in `b`. A period turns distance into a chord."""
    distance = a[:, None] - b
    if period is not None:
        distance = period / 2 * np.sin(np.pi / period * distance)
    r = np.abs(distance) * (np.sqrt(3) / length_scale)
    return (1 + r) * np.exp(-r)


@dataclass(frozen=True)
class Basis:
    """Functions φ with φ(s)·φ(t) ≈ k(s, t), by the Nyström method. A profile is φ·w with w ~ N(0, ψI).

    Each lineage adds functions of its own, which are zero until `branch_time` and then fade in.
    """

    knots: np.ndarray
    whitening: np.ndarray  # knots × functions, smoothest first
    length_scale: float
    period: float | None = None
    n_lineages: int = 1
    branch_time: float = 0.0

    @classmethod
    def over(cls, span: np.ndarray, length_scale: float, period: float | None = None, n_knots: float = 0) -> Self:
        """Span the kernel between the first and last of `span`, with at least `n_knots` knots."""
        start, width = span[0], np.ptp(span) if period is None else period
        n_knots = int(max(_MIN_KNOTS, _KNOTS_PER_LENGTH_SCALE * width / length_scale, n_knots))
        knots = np.linspace(start, start + width, n_knots, endpoint=period is None)
        values, vectors = np.linalg.eigh(matern(knots, knots, length_scale, period))
        kept = np.flatnonzero(values > 1e-11 * values[-1])[::-1]
        return cls(knots, vectors[:, kept] / np.sqrt(values[kept]), length_scale, period)

    def branching(self, times: Times, lineages: np.ndarray) -> Self:
        """Let lineages part two stages before the one at which cells begin to be assigned to them."""
        decided = np.cumsum(np.bincount(times.stage[times.known], np.ptp(lineages[times.known], axis=1) ** 2))
        first = int(np.argmax(decided > 0.05 * decided[-1]))
        return replace(self, n_lineages=lineages.shape[1], branch_time=times.stage_times[max(first - 2, 0)])

    def __call__(self, times: np.ndarray, lineages: np.ndarray | None = None) -> np.ndarray:
        """Give times × functions, each time on the given lineage; by default, all times on each lineage in turn."""
        shared = matern(times, self.knots, self.length_scale, self.period) @ self.whitening
        if self.n_lineages == 1:
            return shared
        gate = -np.expm1(-np.square(2 * np.maximum(times - self.branch_time, 0) / self.length_scale))
        private = gate[:, None] * shared[:, : shared.shape[1] // 2]
        if lineages is None:
            lineages = np.repeat(np.arange(self.n_lineages), len(times))
            shared, private = (np.tile(part, (self.n_lineages, 1)) for part in (shared, private))
        return np.hstack([shared, *(private * (lineages == own)[:, None] for own in range(self.n_lineages))])

    def with_slopes(self, times: np.ndarray, lineages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Evaluate the functions and their derivatives."""
        step = 1e-6 * np.ptp(self.knots)
        both = self(np.concatenate([times, times + step]), np.concatenate([lineages, lineages]))
        here, ahead = both[: len(times)], both[len(times) :]
        return here, (ahead - here) / step
