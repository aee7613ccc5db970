"""The network's equations in the form that is cheapest to compute, for any array library."""

from dataclasses import dataclass
from functools import reduce
from operator import matmul
from types import ModuleType

import numpy as np

from .._numerics import Array, to_numpy

_SETTLING_RATE = 0.5
_SETTLED = 1e-3  # mean drift, in widths of the genes' sigmoids
_MAX_SETTLING_STEPS = 500


@dataclass(frozen=True)
class Dynamics:
    """dx = decay ∘ (target(x) − x) dt + noise ∘ dB.

    target(x) = amplitude ∘ (A f + bias), with A symmetric and f = tanh(steepness ∘ (x − midpoint)).
    States have genes on their last axis.
    """

    xp: ModuleType
    factors: tuple[Array, ...]  # their product is A
    bias: Array
    amplitude: Array
    decay: Array
    steepness: Array
    midpoint: Array
    noise: Array

    def activation(self, x: Array) -> Array:
        """Each gene's output f, between −1 and 1."""
        return self.xp.tanh(self.steepness * (x - self.midpoint))

    def couple(self, f: Array) -> Array:
        """Multiply by A."""
        return reduce(matmul, self.factors, f)

    def drift(self, x: Array, f: Array) -> Array:
        """target(x) − x, given the activation of x. It is −amplitude ∘ ∂energy/∂f."""
        drift = self.couple(f)
        drift += self.bias
        drift *= self.amplitude
        drift -= x
        return drift

    def settled(self, x: Array, free: Array | float = 1.0) -> Array:
        """Go downhill until nearly all states rest. The `free` genes move at one rate, which keeps the attractors."""
        for step in range(_MAX_SETTLING_STEPS):
            change = self.drift(x, self.activation(x))
            change *= _SETTLING_RATE * free
            x = x + change
            if step % 10 == 9:
                speed = to_numpy(self.xp.abs(change) @ self.steepness) * 2 / _SETTLING_RATE / x.shape[-1]
                if np.quantile(speed, 0.98) < _SETTLED:
                    break
        return x

    def leak(self, x: Array, f: Array) -> Array:
        """∫ x df from f = 0, gene by gene."""
        # Written with log1p, it stays exact where tanh rounds to ±1.
        return x * f - self.xp.abs(x - self.midpoint) + self.xp.log1p(self.xp.abs(f)) / self.steepness

    def energy(self, x: Array) -> Array:
        """−½ fᵀA f − biasᵀf + Σ leak / amplitude."""
        f = self.activation(x)
        return self.leak(x, f) @ (1 / self.amplitude) - self.xp.vecdot(f, 0.5 * self.couple(f) + self.bias)
