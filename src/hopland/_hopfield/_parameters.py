"""What the default fit adjusts, and how gradients reach it."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import Any

from .._numerics import Array
from ._dynamics import Dynamics

type Values = dict[str, Any]
"""Parameters by name, or the part of a gradient that is not zero."""


@dataclass(frozen=True)
class Parameters:
    """Dynamics whose target is offset + amplitude ∘ A (f − mean_activation), with A = edge_scale ∘ (axes · axesᵀ).

    The low rank keeps a step of the fit linear in the number of genes. Positive values are held as logarithms.
    """

    xp: ModuleType
    values: Values
    mean_activation: Array  # taken off, so that a change of A does not move the mean of the targets
    edge_scale: Array | None = None  # genes × genes, from a prior network

    @cached_property
    def dynamics(self) -> Dynamics:
        """The equations that these values stand for, without noise."""
        xp, values, axes = self.xp, self.values, self.values["axes"]
        factors = (axes, axes.T) if self.edge_scale is None else (self.edge_scale * (axes @ axes.T),)
        positive = {name: xp.exp(values[f"log_{name}"]) for name in ("amplitude", "decay", "steepness")}
        zeros = xp.zeros_like(values["offset"])
        unbiased = Dynamics(xp, factors, bias=zeros, midpoint=values["midpoint"], noise=zeros, **positive)
        bias = values["offset"] / unbiased.amplitude - unbiased.couple(self.mean_activation)
        return Dynamics(**vars(unbiased) | {"bias": bias})

    def through_coupling(self, left: Array, right: Array) -> Values:
        """Give the gradient of Σ leftᵢᵀ A rightᵢ over rows i."""
        axes = self.values["axes"]
        if self.edge_scale is None:
            return {"axes": left.T @ (right @ axes) + right.T @ (left @ axes)}
        gradient = left.T @ right
        return {"axes": self.edge_scale * (gradient + gradient.T) @ axes}

    def through_bias(self, gradient: Array) -> Values:
        """Carry a gradient with respect to the dynamics' bias back to the values that make it."""
        at_offset = gradient / self.dynamics.amplitude
        coupling = self.through_coupling(-gradient[None, :], self.mean_activation[None, :])
        return {"offset": at_offset, "log_amplitude": -at_offset * self.values["offset"]} | coupling

    def through_activation(self, gradient: Array, x: Array) -> Values:
        """Carry a gradient with respect to the states `x`, through their activation alone, back to its shape."""
        total = column_sums(self.xp, gradient)
        return {
            "midpoint": -total,
            "log_steepness": column_sums(self.xp, gradient * x) - self.values["midpoint"] * total,
        }


def added(*gradients: Values) -> Values:
    """Sum partial gradients."""
    total: Values = {}
    for gradient in gradients:
        for name, part in gradient.items():
            total[name] = total[name] + part if name in total else part
    return total


def column_sums(xp: ModuleType, matrix: Array) -> Array:
    """Sum over rows, as a product, which BLAS does faster than NumPy's reduction."""
    return xp.ones(matrix.shape[0], dtype=matrix.dtype) @ matrix
