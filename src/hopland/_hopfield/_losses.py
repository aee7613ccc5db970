"""The terms of the default fit. Each gives its value and its exact gradient.

With x(t) a run of the network, the loss is the sum of

    flow     mean ‖x(t) − path(t)‖² + w ‖mean (x(t) − path(t))‖²   over cells and times,
    valleys  mean ‖x(∞) − terminal state‖² / radius²               over starts around each terminal state,
    descent  1 + corr(energy, rank in pseudotime),
    prior    ‖A − A₀‖² / ‖A₀‖² + mean (θ − θ₀)²                    over the genes' other parameters θ.
"""

from dataclasses import dataclass

from .._numerics import Array
from ._parameters import Parameters, Values, added
from ._rollout import Rollout

MEAN_WEIGHT = 8.0  # a stage's mean is known far better than one cell's future
_SETTLING_STEPS, _SETTLING_RATE = 6, 0.9
_VALLEY_WEIGHT, _DESCENT_WEIGHT = 3.0, 2.0
# The weights of the prior. Each multiplies a mean over the genes, so none fades as genes are added.
_HEBBIAN, _PER_GENE, _COMMON_DECAY = 0.6, 0.03, 0.3


@dataclass(frozen=True)
class Paths:
    """Where the flow takes some cells."""

    start: Array  # intervals × cells × genes, as measured
    expected: Array  # (steps + 1) × intervals × cells × genes: the denoised start, then evenly spaced times
    duration: Array  # intervals
    weight: Array  # intervals


def flow(parameters: Parameters, paths: Paths) -> tuple[Array, Values]:
    """Cells should follow their paths, while the measurement noise that they start with decays."""
    xp, shape, n_steps = parameters.xp, paths.start.shape, paths.expected.shape[0] - 1
    relaxation = parameters.dynamics.decay * paths.duration[:, None, None] / n_steps
    kept = xp.exp(-relaxation)
    rate = xp.reshape(xp.broadcast_to(1 - kept, shape), (-1, shape[2]))
    rollout = Rollout.run(parameters, xp.reshape(paths.start, rate.shape), rate, n_steps)
    noise, weight = paths.start - paths.expected[0, ...], paths.weight[:, None, None] / (n_steps * shape[1])
    value, gradients, at_relaxation = 0.0, [], 0.0
    for step in range(1, n_steps + 1):
        noise = noise * kept
        miss = xp.reshape(rollout.states[step], shape) - noise - paths.expected[step, ...]
        gradient = (miss + MEAN_WEIGHT * xp.mean(miss, axis=1, keepdims=True)) * (2 * weight)
        value = value + xp.vecdot(xp.reshape(gradient, (-1,)), xp.reshape(miss, (-1,))) / 2
        at_relaxation = at_relaxation + step * xp.sum(gradient * noise, axis=1, keepdims=True)
        gradients.append(xp.reshape(gradient, rate.shape))
    gradient, at_rate = rollout.backward(gradients)
    at_relaxation = at_relaxation + xp.sum(xp.reshape(at_rate, shape), axis=1, keepdims=True) * kept
    return value, gradient | {"log_decay": xp.sum(at_relaxation * relaxation, axis=(0, 1))}


@dataclass(frozen=True)
class Basins:
    """States, and the terminal states at which they should come to rest."""

    terminals: Array  # terminal states × genes
    starts: Array  # terminal states × starts × genes
    weight: Array  # terminal states


def valleys(parameters: Parameters, basins: Basins) -> tuple[Array, Values]:
    """States around each terminal state should run down to it: the weighted squared distance after a few steps.

    All genes relax at one rate here. Attractors do not depend on the decay rates, so the flow is left to set those.
    """
    xp, shape = parameters.xp, basins.starts.shape
    rollout = Rollout.run(parameters, xp.reshape(basins.starts, (-1, shape[2])), _SETTLING_RATE, _SETTLING_STEPS)
    miss = xp.reshape(rollout.states[-1], shape) - basins.terminals[:, None, :]
    gradient = miss * (2 * _VALLEY_WEIGHT * basins.weight[:, None, None] / shape[1])
    at_steps = [0.0] * (_SETTLING_STEPS - 1) + [xp.reshape(gradient, (-1, shape[2]))]
    return xp.sum(miss * gradient) / 2, rollout.backward(at_steps)[0]


def descent(parameters: Parameters, x: Array, progress: Array) -> tuple[Array, Values]:
    """Energy should fall: 1 + its correlation with the `progress` of cells, which has mean 0 and length 1."""
    xp, dynamics = parameters.xp, parameters.dynamics
    f = dynamics.activation(x)
    leak, field = dynamics.leak(x, f), dynamics.couple(f)
    energy = leak @ (1 / dynamics.amplitude) - xp.vecdot(f, field) / 2 - f @ dynamics.bias
    energy = energy - xp.mean(energy)
    length = xp.sqrt(xp.vecdot(energy, energy)) + 1e-12
    correlation = xp.vecdot(energy, progress) / length
    at_energy = _DESCENT_WEIGHT * (progress - correlation * energy / length) / length

    at_state = (x / dynamics.amplitude - field - dynamics.bias) * (1 - f * f) * dynamics.steepness * at_energy[:, None]
    output, total_leak = at_energy @ f / dynamics.amplitude, at_energy @ leak / dynamics.amplitude
    direct = {
        "log_amplitude": -total_leak,
        "midpoint": output,
        "log_steepness": dynamics.midpoint * output - total_leak,
    }
    coupling = parameters.through_coupling(f * (-0.5 * at_energy[:, None]), f)
    shape, bias = parameters.through_activation(at_state, x), parameters.through_bias(-(at_energy @ f))
    return _DESCENT_WEIGHT * (1 + correlation), added(direct, coupling, shape, bias)


def prior(parameters: Parameters, start: Parameters) -> tuple[Array, Values]:
    """Parameters should stay near their `start`. Many networks move cells alike, and this picks one of them."""
    xp, axes, hebbian = parameters.xp, parameters.values["axes"], start.values["axes"]
    own, cross, size = axes.T @ axes, hebbian.T @ axes, xp.sum((hebbian.T @ hebbian) ** 2)
    value = _HEBBIAN * (xp.sum(own**2) - 2 * xp.sum(cross**2) + size) / size
    gradient = {"axes": 4 * _HEBBIAN / size * (axes @ own - hebbian @ cross)}
    # The common level of the amplitudes is free, since W could take its place.
    of_mean = {"midpoint": _PER_GENE, "log_steepness": _PER_GENE, "log_amplitude": 0, "log_decay": _COMMON_DECAY}
    for name, common in of_mean.items():
        change = parameters.values[name] - start.values[name]
        gradient[name] = 2 * (_PER_GENE * change + (common - _PER_GENE) * xp.mean(change)) / change.shape[0]
        value = value + xp.vecdot(gradient[name], change) / 2
    return value, gradient
