"""What becomes of the flow when genes are held at other levels.

Holding regulators shifts their targets by Δ. A step d of the chain that runs against that shift is slowed, by

    exp(κ min(0, Δ·d) / ‖d‖²),

which for a knockout is about exp(−κ × the share of the step that the gene drives). CellOracle (Kamimoto et al. 2023)
likewise turns a shift of the targets into transition probabilities. Cells prefer the steps that stay open. Where all
are slow, they are delayed, and some stall for good.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from .._numerics import Array, in_threads, squared_distances, to_numpy
from ._edges import RegulationFit

_SENSITIVITY = 4.0  # κ
_SHORTEST_STEP = 0.01  # added to ‖d‖², as a share of the squared distance from start to end
_STALLING = 0.25  # a cell gets past a landmark with probability speed to this power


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
    journey = np.average(np.square(values - start @ values).sum(axis=1), weights=stopping * chain.mass + 1e-12)
    length = squared_distances(values, values) + _SHORTEST_STEP * journey + 1e-12
    along = values @ estimate.effects(sources).T
    held = (levels - profiles.centre[sources]) / profiles.scale[sources]
    # A profile never quite reaches the extremes of single cells, so a level beyond them would act where a gene is off.
    held = np.clip(held, values[:, sources].min(axis=0), values[:, sources].max(axis=0))

    def moved(array: np.ndarray) -> Array:
        return xp.asarray(array.astype(np.float32))

    # Rare steps are dropped, or their products would be subnormal numbers, which are slow.
    base = np.where(chain.transitions > 1e-5, chain.transitions, 0)
    base, sensitivity = moved(base / base.sum(axis=1, keepdims=True)), moved(_SENSITIVITY / length)
    identity = moved(np.eye(len(start)))

    def outcome(level: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        genes = np.flatnonzero(~np.isnan(level))
        shift, position = level[genes] - values[:, sources[genes]], along[:, genes]
        # Δ·d for the step from a row to a column, with Δ taken where the step arrives.
        push = moved(np.c_[-position, np.ones(len(shift))]) @ moved(np.c_[shift, np.sum(shift * position, axis=1)]).T
        rates = base * xp.exp(xp.clip(sensitivity * push, -30, 0))
        speed = np.minimum(to_numpy(xp.sum(rates, axis=1)), 1)
        # Looking one step ahead, cells also turn away from a branch that is closed further on.
        rates *= moved(stopping + (1 - stopping) * speed)
        passing = speed**_STALLING
        going_on = (1 - stopping) * passing
        rates *= moved(going_on / (to_numpy(xp.sum(rates, axis=1)) + 1e-30))[:, None]
        solve = _solver((identity - rates).T, xp)
        visits = solve(moved(start))
        waits = visits * step_time * (1 - stopping) * (1 / passing - 1)
        extra = solve(moved(waits)) @ stopping if waits.any() else 0.0
        shares = visits @ chain.absorption
        return shares[:-1], extra / max(shares.sum(), 1e-30), visits * (1 - going_on)

    conditions = [np.full(len(sources), np.nan), *held]
    return Outcome(*map(np.array, zip(*in_threads(outcome, conditions, "Perturbing"), strict=True)))


def _solver(system: Array, xp: ModuleType) -> Callable[[Array], np.ndarray]:
    if xp is np:  # NumPy would solve in double precision, and factorise for each right side
        return partial(lu_solve, lu_factor(system, overwrite_a=True, check_finite=False), check_finite=False)
    return lambda right: to_numpy(xp.linalg.solve(system, right))
