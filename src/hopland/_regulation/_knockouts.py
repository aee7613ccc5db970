"""What becomes of the flow when genes are held at other levels.

Holding regulators shifts their targets by Δ. A step d of the chain that runs against that shift is slowed, by

    exp(κ min(0, Δ·d) / ‖d‖²),

which for a knockout is about exp(−κ × the share of the step that the gene drives). CellOracle (Kamimoto et al. 2023)
likewise turns a shift of the targets into transition probabilities. Cells prefer the steps that stay open. Where all
are slow, they are delayed, and some stall for good.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from .._numerics import in_threads, squared_distances, to_numpy
from ._edges import RegulationFit

_SENSITIVITY = 4.0  # κ
_SHORTEST_STEP = 0.02  # added to ‖d‖², as a share of the squared distance from start to end
_STALLING = 0.125  # a cell gets past a landmark with probability speed to this power


class Outcome(NamedTuple):
    """What becomes of the starting cells: first unperturbed, then under each perturbation."""

    shares: np.ndarray  # conditions × fates
    waiting: np.ndarray  # conditions: the extra time of those that arrive, in the units of `step_time`
    resting: np.ndarray  # conditions × landmarks: where the cells end, stalled ones too


def perturbed_outcomes(
    estimate: RegulationFit,
    sources: np.ndarray,
    levels: np.ndarray,
    start: np.ndarray,
    step_time: np.ndarray,
    xp: ModuleType = np,
) -> Outcome:
    """Follow cells from `start`, their shares of the landmarks. `levels` is conditions × sources; NaN is free."""
    profiles, chain = estimate.profiles, estimate.chain
    values, stopping = profiles.values, chain.absorption.sum(axis=1)
    # Only the steps that cells take need a rate, and they are few.
    row, column = np.nonzero((chain.transitions > 1e-5) & (stopping < 1 - 1e-6)[:, None])
    base = chain.transitions[row, column] / np.bincount(row, chain.transitions[row, column], len(start))[row]
    journey = np.average(np.square(values - start @ values).sum(axis=1), weights=stopping * chain.mass + 1e-12)
    length = squared_distances(values, values)[row, column] + _SHORTEST_STEP * journey + 1e-12
    along = values @ estimate.effects(sources).T
    held = (levels - profiles.centre[sources]) / profiles.scale[sources]
    # A profile never quite reaches the extremes of single cells, so a level beyond them would act where a gene is off.
    held = np.clip(held, values[:, sources].min(axis=0), values[:, sources].max(axis=0))

    def by_landmark(steps: np.ndarray) -> np.ndarray:
        return np.bincount(row, steps, len(start)) + 1e-30

    def outcome(level: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        genes = np.flatnonzero(~np.isnan(level))
        shift, position = level[genes] - values[:, sources[genes]], along[:, genes]
        push = np.einsum("ij,ij->i", shift[column], position[column] - position[row])
        rates = base * np.exp(np.clip(_SENSITIVITY * push / length, -30, 0))
        speed = np.minimum(by_landmark(rates) + (stopping >= 1 - 1e-6), 1)
        # Looking one step ahead, cells also turn away from a branch that is closed further on.
        rates *= (stopping + (1 - stopping) * speed)[column]
        passing = speed**_STALLING
        system = np.eye(len(start), dtype=np.float32)
        system[column, row] -= rates * ((1 - stopping) * passing / by_landmark(rates))[row]
        waits = step_time * (1 - stopping) * (1 / passing - 1)
        visits = _solve(system, start, xp)
        extra = _solve(system, visits * waits, xp) @ stopping if waits.any() else 0.0
        shares = visits @ chain.absorption
        return shares[:-1], extra / max(shares.sum(), 1e-9), visits * (1 - (1 - stopping) * passing)

    conditions = [np.full(len(sources), np.nan), *held]
    return Outcome(*map(np.array, zip(*in_threads(outcome, conditions, "Perturbing"), strict=True)))


def _solve(system: np.ndarray, right: np.ndarray, xp: ModuleType) -> np.ndarray:
    return to_numpy(xp.linalg.solve(xp.asarray(system), xp.asarray(right.astype(np.float32))))
