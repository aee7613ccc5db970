"""The default fit: L-BFGS on one fixed objective, at a cost that does not depend on the number of cells."""

from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from .._feedback import progress
from .._numerics import Array, to_numpy
from ._course import Course
from ._dynamics import Dynamics
from ._losses import Basins, Paths, descent, flow, prior, valleys
from ._parameters import Parameters, Values, added
from ._start import hebbian_start

_TOLERANCE, _WINDOW = 0.01, 10  # it has converged once so many steps lower the loss by less than this share
_MAX_STEPS = 2000
_PROCESS_NOISE = 0.5  # the SD that the noise keeps up, as a share of that of the measurement noise


def fit_dynamics(
    course: Course, edge_scale: np.ndarray | None, xp: ModuleType = np, min_steps: int = 0
) -> tuple[Dynamics, np.ndarray]:
    """Minimise flow + valleys + descent + prior in the course's standardised units. Also give the loss at each step."""
    start = replace(_on_device(hebbian_start(course, edge_scale), xp), xp=xp)
    paths, basins, ranked, ranks = (
        _on_device(each, xp) for each in (course.paths, course.basins, course.ranked, course.progress)
    )

    def objective(at: Parameters) -> tuple[Array, Values]:
        terms = flow(at, paths), valleys(at, basins), descent(at, ranked, ranks), prior(at, start)
        return sum(value for value, _ in terms), added(*(gradient for _, gradient in terms))

    parameters, losses = _minimise(objective, start, min_steps)
    noise = _PROCESS_NOISE * xp.sqrt(2 * parameters.dynamics.decay) * _on_device(course.measurement_noise, xp)
    return replace(parameters.dynamics, noise=noise), np.array(losses)


def _on_device(value: Any, xp: ModuleType) -> Any:
    """Move an array, or those in a dict or dataclass, to the array library as float32."""
    if isinstance(value, np.ndarray):
        return xp.asarray(value.astype(np.float32))
    if isinstance(value, dict):
        return {name: _on_device(item, xp) for name, item in value.items()}
    return replace(value, **_on_device(vars(value), xp)) if isinstance(value, Parameters | Paths | Basins) else value


def _minimise(
    objective: Callable[[Parameters], tuple[Array, Values]], start: Parameters, min_steps: int
) -> tuple[Parameters, list[float]]:
    """Run L-BFGS from `start` until it converges, and also give the loss at each step."""
    xp, (n_genes, rank) = start.xp, start.values["axes"].shape
    # In these units a step of length 1 changes the loss by about 1, whichever parameters it moves.
    sizes = {"axes": rank / 2, "log_decay": 3 * n_genes, "log_steepness": 3 * n_genes}
    units = {name: float(np.sqrt(sizes.get(name, n_genes))) for name in start.values}
    bounds = np.cumsum([0, *(value.size for value in start.values.values())]).tolist()
    losses: list[float] = []

    def unpack(step: np.ndarray) -> Parameters:
        change = xp.asarray(step.astype(np.float32))
        values = {
            name: value + units[name] * xp.reshape(change[low:high], value.shape)
            for (name, value), low, high in zip(start.values.items(), bounds, bounds[1:], strict=False)
        }
        return replace(start, values=values)

    def evaluate(step: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = objective(unpack(step))
        packed = xp.concat([xp.reshape(unit * gradient[name], (-1,)) for name, unit in units.items()])
        return float(value), to_numpy(packed).astype(float)

    def watch(intermediate_result: OptimizeResult) -> None:
        losses.append(intermediate_result.fun)
        next(steps)
        if len(losses) > max(_WINDOW, min_steps) and losses[-1] > (1 - _TOLERANCE) * losses[-1 - _WINDOW]:
            raise StopIteration

    steps = iter(progress(iter(range(_MAX_STEPS + 1)), "Fitting the network"))
    options = {"maxiter": _MAX_STEPS, "ftol": 0, "maxcor": 15}
    with np.errstate(over="ignore", invalid="ignore"):  # a trial step may overflow, and is then shortened
        result = minimize(evaluate, np.zeros(bounds[-1]), jac=True, method="L-BFGS-B", callback=watch, options=options)
    return unpack(result.x), losses
