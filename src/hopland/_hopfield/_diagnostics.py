"""How well a network reproduces each stage, and the fates."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from .._numerics import closest, in_threads, squared_distances
from ._course import squared_radii
from ._network import Network
from ._simulation import Simulation

_CELLS = 128
_LEAST_STEPS = 8
_RUNS_PER_BATCH = 256


class Valleys(NamedTuple):
    """What becomes of the terminal states under a network."""

    states: np.ndarray  # fates × genes: the floor of each valley, or the terminal state itself if it has none
    stable: np.ndarray  # which have one


def stage_errors(
    network: Network,
    x: np.ndarray,
    denoised: np.ndarray,
    stages: list[np.ndarray],
    times: np.ndarray,
    scale: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Compare each stage's cells with those of the stage before, after simulating these and as they were.

    `stages` holds the rows of `x` in each. The errors are energy distances between genes divided by `scale`; the
    first stage has none.
    """
    errors = np.full((2, len(stages)), np.nan)
    for stage, gap in enumerate(np.diff(times)):
        before, real = x[stages[stage][:_CELLS]], x[stages[stage + 1][:_CELLS]]
        simulation = Simulation(network, before)
        simulation.run(gap, rng, _LEAST_STEPS)
        for row, cells in enumerate((simulation.measured(before - denoised[stages[stage][:_CELLS]]), before)):
            errors[row, stage + 1] = max(energy_distance(cells / scale, real / scale), 0)
    return {"error": errors[0], "error_standing_still": errors[1]}


def energy_distance(x: np.ndarray, y: np.ndarray) -> float:
    """Give the unbiased energy distance between two samples (Székely and Rizzo 2013)."""
    within = sum(np.sqrt(squared_distances(v, v)).sum() / max(len(v) * (len(v) - 1), 1) for v in (x, y))
    return float(2 * np.sqrt(squared_distances(x, y)).mean() - within)


def find_valleys(network: Network, terminals: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> Valleys:
    """Let the terminal states (fates × genes) run downhill. `centre` and `scale` standardise the genes."""
    simulation = Simulation(network, terminals)
    simulation.settle()
    moved = np.square((simulation.states - terminals) / scale).sum(axis=1)
    stable = moved <= squared_radii((terminals - centre) / scale) / 2
    return Valleys(np.where(stable[:, None], simulation.states, terminals), stable)


def simulated_fates(
    network: Network,
    starts: np.ndarray,
    terminals: np.ndarray,
    scale: np.ndarray,
    duration: float,
    rng: np.random.Generator,
    xp: ModuleType,
) -> np.ndarray:
    """Run with noise for `duration` and then downhill. Give the terminal state nearest to where each start rests."""

    def nearest_terminal(batch: tuple[np.ndarray, np.random.Generator]) -> np.ndarray:
        simulation = Simulation(network, batch[0], xp=xp)
        simulation.run(duration, batch[1])
        simulation.settle()
        return closest(simulation.states / scale, terminals / scale)

    batches = np.array_split(starts, -(-len(starts) // _RUNS_PER_BATCH) if xp is np else 1)
    jobs = list(zip(batches, rng.spawn(len(batches)), strict=True))
    return np.concatenate(list(in_threads(nearest_terminal, jobs, "Simulating")))
