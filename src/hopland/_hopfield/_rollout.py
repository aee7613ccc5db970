"""A few Euler steps, and gradients back through them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from .._numerics import Array
from ._parameters import Parameters, Values, added, column_sums


@dataclass(frozen=True)
class Rollout:
    """Paths of x ← x + rate ∘ drift(x), with each part kept for the backward pass."""

    parameters: Parameters
    rate: Array | float
    states: list[Array]  # the start, then one for each step
    activations: list[Array]
    drifts: list[Array]

    @classmethod
    def run(cls, parameters: Parameters, start: Array, rate: Array | float, n_steps: int) -> Self:
        """Take steps from cells × genes."""
        dynamics, path = parameters.dynamics, cls(parameters, rate, [start], [], [])
        for _ in range(n_steps):
            x = path.states[-1]
            path.activations.append(dynamics.activation(x))
            path.drifts.append(dynamics.drift(x, path.activations[-1]))
            path.states.append(x + rate * path.drifts[-1])
        return path

    def backward(self, gradients: Sequence[Array | float]) -> tuple[Values, Array]:
        """From a loss's gradient at the state after each step, find those at the parameters and at the rate."""
        parameters, dynamics, xp = self.parameters, self.parameters.dynamics, self.parameters.xp
        field_rate, kept = self.rate * dynamics.amplitude, 1 - self.rate
        parts, carried, at_rate, at_bias, at_amplitude = [], 0.0, 0.0, 0.0, 0.0
        for step in reversed(range(len(gradients))):
            x, f, drift = self.states[step], self.activations[step], self.drifts[step]
            total = carried + gradients[step]
            at_field = total * field_rate
            at_state = dynamics.couple(at_field) * (1 - f * f) * dynamics.steepness
            carried = total * kept + at_state
            at_rate, at_bias = at_rate + total * drift, at_bias + column_sums(xp, at_field)
            at_amplitude = at_amplitude + column_sums(xp, at_field * (drift + x))
            parts += [parameters.through_activation(at_state, x), parameters.through_coupling(at_field, f)]
        direct = {"log_amplitude": at_amplitude / dynamics.amplitude}
        return added(direct, parameters.through_bias(at_bias), *parts), at_rate
