"""The flow of one data set: from its roots, along the chain, to its terminal states."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._geodesic import GeodesicPredictor
from .._numerics import group_means
from .._states import States
from ._chain import Chain
from ._terminals import Peaks

_CLAIM = 0.2  # of a state's cells that head for a peak, or of a peak's cells that are named


@dataclass(frozen=True)
class Flow:
    """The cells' states, where they start and end, and how fast they multiply."""

    states: States
    roots: np.ndarray  # rows
    terminal: np.ndarray  # each cell's terminal state, numbered from 0; −1 for other cells
    growth: np.ndarray | None = None  # each cell's net rate of division

    @cached_property
    def peaks(self) -> Peaks:
        """The search for the ends that the cells themselves show."""
        return Peaks.of(self.states, self.roots)

    def pseudotime(self, rows: np.ndarray) -> np.ndarray:
        """Give some cells' distance from the roots. It is on flat ground, since the energy is fitted to the flow."""
        return GeodesicPredictor.fit(self.states, self.roots).predict(self.states.z[rows])

    @cached_property
    def absorption(self) -> np.ndarray:
        """Landmarks × terminal states: the probability of stopping at a landmark.

        Users may name all cells of a state or a few. So a landmark absorbs fully if it has as large a share of them
        as is usual for that state, and a stray label counts for little.
        """
        counts = self._counts
        share = counts / np.maximum(self.states.mass, 1)[:, None]
        relative = share / ((share * counts).sum(axis=0) / counts.sum(axis=0))
        return relative / np.maximum(relative.sum(axis=1, keepdims=True), 1)

    @cached_property
    def chain(self) -> Chain:
        """The chain to the terminal states, with one more state at the end for reaching none of them.

        The peaks absorb too. A peak belongs to the states whose cells head for it. Any other is an end that the user
        left out, and its cells must not be given another's fate.
        """
        states, found = self.states, self.peaks.find()
        at_peaks = ((self.peaks.regions(found)[:, None] == np.arange(len(found))) & (states.mass > 0)[:, None]) * 1.0
        gaps = np.empty(0) if states.times is None else np.diff(states.times.stage_times[states.stages])
        growth = np.zeros(len(at_peaks)) if self.growth is None else states.around_landmarks(self.growth)
        points, noise = states.landmarks.points, states.landmarks.noise
        to_peaks = Chain(points, noise, self.peaks.pseudotime, states.mass, states.stage_mass, gaps, growth, at_peaks)

        heading = to_peaks.absorbed(to_peaks.walk)
        cells = self.absorption * states.mass[:, None]
        claims = (heading == heading.max(axis=1, keepdims=True)).T @ cells
        is_named = at_peaks.T @ cells >= _CLAIM * (states.mass @ at_peaks)[:, None]
        claims *= is_named | (claims >= _CLAIM * cells.sum(axis=0))
        claims = np.column_stack([claims, ~claims.any(axis=1)])
        unnamed = (1 - self.absorption.sum(axis=1, keepdims=True)) * at_peaks @ (claims / claims.sum(axis=1)[:, None])
        return replace(to_peaks, absorption=np.pad(self.absorption, [(0, 0), (0, 1)]) + unnamed)

    def terminal_means(self, sampled: np.ndarray) -> np.ndarray:
        """Average values of the sampled cells by terminal state. A state with none of them takes its landmarks'."""
        terminal, n_states = self.terminal[self.states.sample], self._counts.shape[1]
        means, unsampled = group_means(sampled, terminal + 1, n_states + 1)[1:], ~np.isin(range(n_states), terminal)
        if unsampled.any():
            means[unsampled] = (self._counts / self._counts.sum(axis=0)).T[unsampled] @ self.states.smooth(sampled)
        return means

    def resampled(self, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """Draw the sampled cells with replacement, within their stages. Also give their positions in the sample."""
        states = self.states
        stage = np.zeros(len(states.sample)) if states.times is None else states.times.stage[states.sample]
        drawn = np.empty(len(stage), int)
        for each in np.unique(stage):
            drawn[stage == each] = rng.choice(np.flatnonzero(stage == each), np.count_nonzero(stage == each))
        other = replace(self, states=states.with_sample(states.sample[drawn]))
        vars(other).update(chain=self.chain.resampled(rng))
        return other, drawn

    @cached_property
    def _counts(self) -> np.ndarray:
        named = self.terminal >= 0
        counts = np.zeros((len(self.states.mass), self.terminal.max() + 1))
        np.add.at(counts, (self.states.landmark[named], self.terminal[named]), 1)
        return counts
