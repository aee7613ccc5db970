"""What the default fit learns from: the flow among the cells, put in terms of their genes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.stats import rankdata

from .._flow import Chain, Flow, terminal_means
from .._numerics import squared_distances, thinned
from .._states import States
from ._losses import MEAN_WEIGHT, Basins, Paths

_MOVING_CELLS = 200
_RANKED_CELLS = 600
_STEPS = 3
_UNTIMED_INTERVALS = 5  # a course without times is cut into so many
_DISPLACEMENT = 0.35  # of the way from one terminal state to another


@dataclass(frozen=True)
class Course:
    """Standardised expression. Time runs in intervals of about 1."""

    profiles: np.ndarray  # landmarks × genes: denoised expression
    mass: np.ndarray  # cells at each landmark
    measurement_noise: np.ndarray  # each gene's SD about the profiles
    paths: Paths
    basins: Basins
    time_unit: float  # in the units of the labels; without them, the course takes 1
    ranked: np.ndarray  # some cells × genes
    progress: np.ndarray  # their ranks in pseudotime, with mean 0 and length 1

    @classmethod
    def of(cls, x: np.ndarray, states: States, flow: Flow, terminal: np.ndarray) -> Self:
        """Describe the flow's sampled cells × genes."""
        chain = flow.chain_among(states)
        profiles, landmark = states.smooth(x), states.landmark[states.sample]
        if len(chain.gaps):
            time_unit = float(max(chain.gaps.mean(), chain.gaps.max() / 2))
            paths = _transported(x, states, chain, profiles, time_unit)
        else:
            time_unit, paths = 1 / _UNTIMED_INTERVALS, _walked(x, states, chain, profiles)
        residuals = x[:3000] - profiles[landmark[:3000]]
        ranks = rankdata(flow.geodesics.predict(states.z[states.sample[:_RANKED_CELLS]]))
        ranks -= ranks.mean()
        return cls(
            profiles=profiles,
            mass=chain.mass,
            measurement_noise=residuals.std(axis=0) + 1e-6,
            paths=paths,
            basins=_basins(terminal_means(states, terminal, x), residuals),
            time_unit=time_unit,
            ranked=x[:_RANKED_CELLS],
            progress=ranks / (np.linalg.norm(ranks) + 1e-12),
        )


def squared_radii(terminals: np.ndarray) -> np.ndarray:
    """Give each valley's squared radius: the squared distance to the mean cell, or half of that to the next valley."""
    apart = squared_distances(terminals, terminals) + np.diag(np.full(len(terminals), np.inf))
    return np.minimum(apart.min(axis=1) / 2, np.square(terminals).sum(axis=1)) + 1e-6


def _basins(terminals: np.ndarray, residuals: np.ndarray) -> Basins:
    """Start from each terminal state, and from there moved towards the two nearest others, all with a cell's noise."""
    nearest = np.argsort(squared_distances(terminals, terminals), axis=1)[:, np.minimum([0, 1, 2], len(terminals) - 1)]
    starts = terminals[:, None] + _DISPLACEMENT * (terminals[nearest] - terminals[:, None])
    return Basins(terminals, starts + np.resize(residuals, starts.shape), 1 / squared_radii(terminals) / len(terminals))


def _transported(x: np.ndarray, states: States, chain: Chain, profiles: np.ndarray, time_unit: float) -> Paths:
    """Move cells of each stage straight to the mean of their descendants, around a spline through the stages' means."""
    assert states.times is not None
    stage, fraction = states.times.stage[states.sample], np.linspace(0, 1, _STEPS + 1)
    members = [np.flatnonzero(stage == each) for each in states.stages]
    times = np.r_[0, chain.gaps.cumsum()]
    spline = PchipInterpolator(times, [x[rows].mean(axis=0) for rows in members])
    steps = [chain.step(interval) for interval in range(len(chain.gaps))]
    starts, expected = [], []
    for rows, step, time, gap in zip(members, steps, times, chain.gaps, strict=False):
        rows = _spread_over(rows, states.z[states.sample[rows], 0], _MOVING_CELLS // len(chain.gaps))
        landmark = states.landmark[states.sample[rows]]
        before = profiles[landmark]
        after = step[landmark] @ profiles + (1 - step[landmark].sum(axis=1, keepdims=True)) * before
        straight = before + fraction[:, None, None] * (after - before)
        expected.append(straight - straight.mean(axis=1, keepdims=True) + spline(time + fraction * gap)[:, None])
        starts.append(x[rows] - x[rows].mean(axis=0) + spline(time))
    return _weighted(np.array(starts), np.stack(expected, axis=1), chain.gaps / time_unit)


def _walked(x: np.ndarray, states: States, chain: Chain, profiles: np.ndarray) -> Paths:
    """Let cells walk for one interval, in continuous time and at a rate that makes pseudotime rise evenly."""
    stopping = chain.absorption.sum(axis=1)
    pseudotime = chain.pseudotime * _UNTIMED_INTERVALS / np.average(chain.pseudotime, weights=stopping * chain.mass)
    rate = (1 - stopping) / np.maximum(chain.walk @ pseudotime - pseudotime, 1e-3)
    generator = rate[:, None] * (chain.walk - np.eye(len(rate)))
    step = np.linalg.inv(np.eye(len(rate)) - generator / _STEPS)  # implicit, since the rates are far apart
    landmark = states.landmark[states.sample]
    rows = _spread_over(np.arange(len(x)), pseudotime[landmark], _MOVING_CELLS).reshape(_UNTIMED_INTERVALS, -1)
    futures = [profiles]
    for _ in range(_STEPS):
        futures.append(step @ futures[-1])
    expected = np.array(futures)[:, landmark[rows]]
    noise = x[rows] - expected[0]
    return _weighted(x[rows] - noise.mean(axis=1, keepdims=True), expected, np.ones(_UNTIMED_INTERVALS))


def _spread_over(rows: np.ndarray, position: np.ndarray, size: int) -> np.ndarray:
    """Take `size` rows at even quantiles of their `position`, more than once if there are too few."""
    return thinned(np.repeat(rows[np.argsort(position, kind="stable")], -(-size // len(rows))), size)


def _weighted(start: np.ndarray, expected: np.ndarray, duration: np.ndarray) -> Paths:
    """Weigh intervals by their squared length, and so that standing still costs about 1."""
    weight, shift = duration**2 / np.sum(duration**2), expected[1:] - expected[0]
    still = np.square(shift).sum(axis=3).mean(axis=2) + MEAN_WEIGHT * np.square(shift.mean(axis=2)).sum(axis=2)
    spread = np.square(expected[0]).sum(axis=2).mean()
    return Paths(start, expected, duration, weight / (still.mean(axis=0) @ weight + 0.02 * spread + 1e-12))
