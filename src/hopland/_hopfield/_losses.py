"""The terms of the default fit. Each gives its value and its exact gradient."""

from dataclasses import dataclass

from .._numerics import NEGLIGIBLE, Array
from ._parameters import Parameters, Values, added
from ._rollout import Rollout

MEAN_WEIGHT = 8.0  # a stage's mean is known far better than one cell's future
_SETTLING_STEPS, _SETTLING_RATE = 6, 0.9
_REST_WEIGHT, _SHARES_WEIGHT, _DESCENT_WEIGHT = 10.0, 0.3, 2.0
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
    """States, and where they should come to rest."""

    ends: Array  # terminal states × genes
    committed: Array  # ends × states × genes: each belongs in the valley of its end
    depth: Array  # ends: the weight of each valley
    undecided: Array  # states × genes
    shares: Array  # ends: how those should divide
    softness: float  # a squared distance, over which one end gives way to the next


def valleys(parameters: Parameters, basins: Basins) -> tuple[Array, Values]:
    """Ask that committed states come to rest at their ends, and that undecided ones divide as cells do.

    All genes relax at one rate here. Attractors do not depend on the decay rates, so the flow is left to set those.
    """
    xp, ends, shape = parameters.xp, basins.ends, basins.committed.shape
    n_committed = shape[0] * shape[1]
    start = xp.concat([xp.reshape(basins.committed, (-1, shape[2])), basins.undecided])
    rollout = Rollout.run(parameters, start, _SETTLING_RATE, _SETTLING_STEPS)
    before, last = (xp.reshape(x[:n_committed, :], shape) for x in rollout.states[-2:])
    # The last step counts too, or a state that only passes by its end at that moment would do.
    miss, step, weight = last - ends[:, None, :], last - before, 2 * basins.depth[:, None, None] / shape[1]
    at_miss, at_step = weight * miss, _REST_WEIGHT * weight * step
    value = xp.sum(miss * at_miss + step * at_step) / 2

    closeness = (2 * rollout.states[-1][n_committed:, :] @ ends.T - xp.vecdot(ends, ends)) / basins.softness
    choice = xp.exp(xp.maximum(closeness - xp.max(closeness, axis=1, keepdims=True), NEGLIGIBLE / 2))
    choice = choice / xp.sum(choice, axis=1, keepdims=True)
    shares = xp.mean(choice, axis=0) + 1e-3
    value = value + _SHARES_WEIGHT * xp.sum(basins.shares * xp.log((basins.shares + 1e-3) / shares))
    at_choice = -_SHARES_WEIGHT * basins.shares / shares / choice.shape[0]
    at_undecided = choice * (at_choice - (choice @ at_choice)[:, None]) @ ends * (2 / basins.softness)

    at_before = xp.concat([xp.reshape(-at_step, (-1, shape[2])), 0 * at_undecided])
    at_last = xp.concat([xp.reshape(at_miss + at_step, (-1, shape[2])), at_undecided])
    return value, rollout.backward([0.0] * (_SETTLING_STEPS - 2) + [at_before, at_last])[0]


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
