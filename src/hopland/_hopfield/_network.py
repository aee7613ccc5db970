"""The continuous Hopfield network (Hopfield 1984), in the terms of the HopLand paper (Guo and Zheng 2017)."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Self

import numpy as np

from .._numerics import to_numpy
from ._dynamics import Dynamics

_PROBES = 66  # more than the rank of the default fit


@dataclass(frozen=True)
class Network:
    """dV = (C ∘ W U − δ ∘ V + I) dt + noise ∘ dB, with U = 1 / (1 + exp(−(V − μ) / σ)).

    All in the units of the data and of the time labels. States are cells × genes.
    """

    weights: np.ndarray  # W, symmetric
    gain: np.ndarray  # C > 0
    decay: np.ndarray  # δ > 0
    input: np.ndarray  # I
    mean: np.ndarray  # μ
    sd: np.ndarray  # σ
    noise: np.ndarray  # per gene, per square root of time

    @classmethod
    def from_standardised(cls, fitted: Dynamics, centre: np.ndarray, scale: np.ndarray, time_unit: float) -> Self:
        """Express dynamics of (V − centre) / scale over time / time_unit in the data's own units."""
        bias, amplitude, decay, steepness, midpoint, noise = (
            to_numpy(values).astype(float)
            for values in (fitted.bias, fitted.amplitude, fitted.decay, fitted.steepness, fitted.midpoint, fitted.noise)
        )
        coupling = to_numpy(fitted.couple(fitted.xp.eye(len(bias), dtype=fitted.bias.dtype))).astype(float)
        weights, decay = coupling + coupling.T, decay / time_unit
        gain = scale * amplitude * decay
        drive = gain * (bias - weights.sum(axis=1) / 2) + decay * centre
        sigmoid = centre + scale * midpoint, scale / (2 * steepness)
        return cls(weights, gain, decay, drive, *sigmoid, noise=scale * noise / np.sqrt(time_unit))

    def dynamics(self, xp: ModuleType = np, dtype: np.typing.DTypeLike = np.float32) -> Dynamics:
        """Give the same equations in terms of f = 2U − 1."""
        bias = self.weights.sum(axis=1) / 2 + self.input / self.gain
        per_gene = bias, self.gain / self.decay, self.decay, 1 / (2 * self.sd), self.mean, self.noise
        factors = tuple(xp.asarray(factor.astype(dtype)) for factor in self._factors)
        return Dynamics(xp, factors, *(xp.asarray(values.astype(dtype)) for values in per_gene))

    def velocity(self, states: np.ndarray) -> np.ndarray:
        """dV/dt without noise, which is −C ∘ ∂E/∂U."""
        dynamics = self.dynamics(np, states.dtype)
        return dynamics.decay * dynamics.drift(states, dynamics.activation(states))

    def energy(self, states: np.ndarray) -> np.ndarray:
        """E = −½ UᵀWU − Σ (I/C) U + Σ (δ/C) [μU + σ (U ln U + (1 − U) ln(1 − U))], the Lyapunov function."""
        leak = self.decay * (self.mean / 2 - self.sd * np.log(2))
        at_midpoint = np.sum((leak - self.input / 2) / self.gain) - self.weights.sum() / 8
        return self.dynamics(np, states.dtype).energy(states).astype(float) / 2 + at_midpoint

    @cached_property
    def longest_step(self) -> float:
        """A time step short enough that no Euler step without noise raises the energy."""
        steepest = np.sqrt(self.gain / (4 * self.sd))
        if len(self._factors) == 1:
            eigenvalues = np.linalg.eigvalsh(steepest[:, None] * self.weights * steepest)
        else:  # the product in the reverse order is small, and has the same eigenvalues
            eigenvalues = np.linalg.eigvals(self._factors[1] * (2 * steepest**2) @ self._factors[0])
        return 1 / (self.decay.max() + np.abs(eigenvalues).max())

    @cached_property
    def _factors(self) -> tuple[np.ndarray, ...]:
        """W / 2, as two thin matrices if its rank allows: a step then takes time linear in the number of genes."""
        coupling = self.weights / 2
        if len(coupling) <= 2 * _PROBES:
            return (coupling,)
        probed = coupling @ np.random.default_rng(0).normal(size=(len(coupling), _PROBES))
        basis, singular, _ = np.linalg.svd(probed, full_matrices=False)
        basis = basis[:, singular > 1e-5 * singular[0]]
        return (basis, basis.T @ coupling) if 0 < basis.shape[1] < _PROBES else (coupling,)
