"""The flow of one data set: from its roots, along the chain, to its ends."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._geodesic import GeodesicPredictor
from .._numerics import group_means
from .._states import States
from ._chain import Chain
from ._ends import EndSearch

_CLAIM = 0.2  # of a state's cells that head for an end, or of an end's cells that are named


@dataclass(frozen=True)
class Flow:
    """The fitted model: each landmark's distance from the roots, and the chain to the ends that the cells show."""

    geodesics: GeodesicPredictor
    chain: Chain
    side_ends: np.ndarray  # each landmark's probability of being an end too small to be one of the chain's

    @classmethod
    def of(cls, states: States, geodesics: GeodesicPredictor, search: EndSearch, growth: np.ndarray | None) -> Self:
        """Join the parts. `growth` is each cell's net rate of division."""
        region = search.regions(search.found().landmarks)
        chain = Chain(
            points=states.landmarks.points,
            centroids=states.centroids,
            noise=states.landmarks.noise,
            pseudotime=geodesics.order,
            mass=states.mass,
            stage_mass=states.stage_mass,
            gaps=states.gaps,
            growth=np.zeros(len(region)) if growth is None else states.around_landmarks(growth),
            absorption=(region[:, None] == np.arange(region.max() + 1)) * 1.0,
        )
        return cls(geodesics, chain, search.side_ends())

    def chain_among(self, states: States) -> Chain:
        """Give the chain among these cells. If they are a subset of the fitted ones, it follows their own numbers."""
        if np.array_equal(self.chain.mass, states.mass):
            return self.chain
        return replace(self.chain, mass=states.mass, stage_mass=states.stage_mass, gaps=states.gaps)

    def chain_to(self, states: States, terminal: np.ndarray) -> Chain:
        """Give the chain to terminal states, which are numbered from 0 in `terminal`, with −1 for other cells.

        It has one more state at the end, for reaching none of them. An end of the flow belongs to the states whose
        cells head for it. Any other is one that the user left out, and its cells must not be given another's fate.
        """
        chain = self.chain_among(states)
        absorption = absorption_of(states, terminal)
        ends = chain.absorption
        heading = chain.heading
        cells = absorption * states.mass[:, None]
        claims = (heading == heading.max(axis=1, keepdims=True)).T @ cells
        is_named = ends.T @ cells >= _CLAIM * (states.mass @ ends)[:, None]
        claims *= is_named | (claims >= _CLAIM * cells.sum(axis=0))
        claims = np.column_stack([claims, ~claims.any(axis=1)])
        unnamed = (1 - absorption.sum(axis=1, keepdims=True)) * ends @ (claims / claims.sum(axis=1, keepdims=True))
        return replace(chain, absorption=np.pad(absorption, [(0, 0), (0, 1)]) + unnamed)


def absorption_of(states: States, terminal: np.ndarray) -> np.ndarray:
    """Give landmarks × terminal states: the probability of stopping at a landmark.

    Users may name all cells of a state or a few. So a landmark absorbs fully if it has as large a share of them as is
    usual for that state, and a stray label counts for little.
    """
    counts = _terminal_counts(states, terminal)
    share = counts / np.maximum(states.mass, 1)[:, None]
    relative = share / ((share * counts).sum(axis=0) / counts.sum(axis=0))
    return relative / np.maximum(relative.sum(axis=1, keepdims=True), 1)


def terminal_means(states: States, terminal: np.ndarray, sampled: np.ndarray) -> np.ndarray:
    """Average values of the sampled cells by terminal state. A state with none of them takes its landmarks'."""
    n_states = terminal.max() + 1
    means = group_means(sampled, terminal[states.sample] + 1, n_states + 1)[1:]
    unsampled = ~np.isin(range(n_states), terminal[states.sample])
    if unsampled.any():
        counts = _terminal_counts(states, terminal)[:, unsampled]
        means[unsampled] = (counts / counts.sum(axis=0)).T @ states.smooth(sampled)
    return means


def _terminal_counts(states: States, terminal: np.ndarray) -> np.ndarray:
    named = terminal >= 0
    counts = np.zeros((len(states.mass), terminal.max() + 1))
    np.add.at(counts, (states.landmark[named], terminal[named]), 1)
    return counts
