"""What becomes of the flow when genes are held at other levels.

Holding regulators shifts their targets by Δ. A step d of the chain that runs against that shift is slowed, by

    exp(κ min(0, Δ·d) / ‖d‖²),

which for a knockout is about exp(−κ × the share of the step that the gene drives). CellOracle (Kamimoto et al. 2023)
likewise turns a shift of the targets into transition probabilities. Cells prefer the steps that stay open. Where even
those are slow, they are delayed, and some stall for good.
"""

from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import NamedTuple

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from .._numerics import Array, in_threads, squared_distances, to_numpy
from ._edges import RegulationFit
from ._profiles import Profiles

_SENSITIVITY = 4.0  # κ
_STALLING = 1 / 3  # a cell gets past a landmark with the speed of the steps that it takes, to this power
_TAIL = 0.05  # the share of the cells whose profile may be extreme by noise alone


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
    length = squared_distances(values, values) + profiles.noise  # Landmarks may coincide.
    along = values @ estimate.effects(sources).T
    held = (levels - profiles.centre[sources]) / profiles.scale[sources]
    # A profile never quite reaches the extremes of single cells, so a level beyond them would act where a gene is off.
    held = np.clip(held, *_extremes(profiles, sources))

    def moved(array: np.ndarray) -> Array:
        return xp.asarray(array.astype(np.float32))

    # Rare steps are dropped, or their products would be subnormal numbers, which are slow.
    base = np.where(chain.advances > 1e-5, chain.advances, 0)
    base, sensitivity = moved(base / base.sum(axis=1, keepdims=True)), moved(_SENSITIVITY / length)
    identity = moved(np.eye(len(start)))

    def outcome(level: np.ndarray) -> tuple[np.ndarray, float, np.ndarray]:
        genes = np.flatnonzero(~np.isnan(level))
        shift, position = level[genes] - values[:, sources[genes]], along[:, genes]
        # Δ·d for the step from a row to a column, with Δ taken where the step arrives.
        push = moved(np.c_[-position, np.ones(len(shift))]) @ moved(np.c_[shift, np.sum(shift * position, axis=1)]).T
        slowing = xp.exp(xp.clip(sensitivity * push, -30, 0))
        rates = base * slowing
        speed = np.minimum(to_numpy(xp.sum(rates, axis=1)), 1)
        passing = np.minimum(to_numpy(xp.vecdot(rates, slowing)) / speed, 1) ** _STALLING
        # Looking one step ahead, cells also turn away from a branch that is closed further on.
        rates *= moved(stopping + (1 - stopping) * speed)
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


def _extremes(profiles: Profiles, genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the genes' lowest and highest levels, less the two SDs of noise by which a tail may overshoot them."""
    values, noise = profiles.values[:, genes], 2 * np.sqrt(profiles.noise)
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], axis=0, weights=profiles.weight, method="inverted_cdf")
    return np.minimum(low, values.min(axis=0) + noise), np.maximum(high, values.max(axis=0) - noise)


def _solver(system: Array, xp: ModuleType) -> Callable[[Array], np.ndarray]:
    if xp is np:  # NumPy would solve in double precision, and factorise for each right side
        return partial(lu_solve, lu_factor(system, overwrite_a=True, check_finite=False), check_finite=False)
    return lambda right: to_numpy(xp.linalg.solve(system, right))
