"""Moves of all pseudotimes at once: the warp h(u) = u + Σⱼ aⱼ cos(jπ(u − u₀)/width).

Shifting or stretching time leaves every cell on the same point of the profiles, so only the priors resist it.
Updates of one cell at a time barely move in these directions, and miss most of the uncertainty.

In the published model the profiles are smooth in τ, so their prior has a say in the warp. By default they are smooth
in u, and the capture times alone decide how u maps to τ = h(u). Real profiles change faster at some times than at
others, and hundreds of co-regulated genes would otherwise bend the time axis to even that out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._gp import Basis
from ._bins import Bins
from ._capture import CapturePrior
from ._priors import Priors

_N_MODES = 10
_SLOPE_SD = 0.12  # of each cosine, so that time keeps running forwards


@dataclass(frozen=True)
class Modes:
    """The cosines of a warp."""

    frequency: np.ndarray
    start: float

    @classmethod
    def over(cls, span: np.ndarray, *, shift_only: bool = False) -> Self:
        """Cover the `span`."""
        return cls(np.pi * np.arange(1 if shift_only else _N_MODES) / np.ptp(span), span[0])

    def __call__(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the cosines and their slopes, as times × modes."""
        angle = (times[:, None] - self.start) * self.frequency
        return np.cos(angle), -self.frequency * np.sin(angle)

    @property
    def prior_precision(self) -> np.ndarray:
        """Precision of the normal prior of a. The shift a₀ is free."""
        return np.diag(np.square(self.frequency / _SLOPE_SD) / 2)


class Density(NamedTuple):
    """A log density, with its gradient in the warp, log ψ and log ω."""

    value: float
    by_warp: np.ndarray
    by_psi: np.ndarray
    by_omega: np.ndarray


@dataclass(frozen=True)
class Curvature:
    """A normal approximation to the joint posterior of the warp, log ψ and log ω, by Fisher information."""

    precision: np.ndarray  # of the warp, with ψ integrated out
    psi_per_warp: np.ndarray  # genes × modes: stretched profiles are smoother, which a larger ψ makes up for
    psi_sd: np.ndarray
    omega_sd: np.ndarray


@dataclass(frozen=True)
class Warp:
    """The posterior of a warp of the bins' times, with the profiles integrated out."""

    bins: Bins
    basis: Basis
    priors: Priors
    capture: CapturePrior
    modes: Modes

    @cached_property
    def _at_bins(self) -> tuple[np.ndarray, np.ndarray]:
        return self.modes(self.bins.times)

    @property
    def shapes(self) -> np.ndarray:
        """Bins × modes."""
        return self._at_bins[0]

    @property
    def slopes(self) -> np.ndarray:
        """The derivatives of `shapes`."""
        return self._at_bins[1]

    def evaluate(self, warp: np.ndarray, log_psi: np.ndarray, log_omega: np.ndarray) -> Density:
        """Give the log density without the prior of the warp, up to a constant, and its gradient."""
        bins, priors, (value, by_warp) = self.bins, self.priors, self._of_capture_times(warp)
        times = bins.times + priors.published * (self.shapes @ warp)
        genes = self._genes(*self.basis.with_slopes(times, bins.lineages), np.exp(log_psi), np.exp(log_omega))
        z_psi = (log_psi - priors.log_psi.mean) / priors.log_psi.sd
        z_omega = (log_omega - priors.log_omega.mean) / priors.log_omega.sd
        return Density(
            value + genes.value - (z_psi @ z_psi + z_omega @ z_omega) / 2,
            by_warp + priors.published * (genes.by_warp @ self.shapes),
            genes.by_psi - z_psi / priors.log_psi.sd,
            genes.by_omega - z_omega / priors.log_omega.sd,
        )

    def _of_capture_times(self, warp: np.ndarray) -> tuple[float, np.ndarray]:
        """Give the log prior of the warped times, with the Jacobian, and its gradient."""
        bins, stretch = self.bins, np.maximum(1 + self.slopes @ warp, 1e-9)
        table = self.capture.log_density(bins.times + self.shapes @ warp, bins.captured)
        value, by_time = (np.sum(bins.by_capture * part, axis=0) for part in table)
        return value.sum() + bins.counts @ np.log(stretch), by_time @ self.shapes + bins.counts / stretch @ self.slopes

    def _precision_of_capture_times(self) -> np.ndarray:
        bins = self.bins
        held = np.sum(bins.by_capture * self.capture.information(bins.times, bins.captured), axis=0)
        of_jacobian = self.slopes.T * bins.counts @ self.slopes
        return self.shapes.T * held @ self.shapes + of_jacobian + self.modes.prior_precision

    def _genes(self, features: np.ndarray, slopes: np.ndarray, psi: np.ndarray, omega: np.ndarray) -> Density:
        """Give the log likelihood, with each bin's time as a coordinate of the warp."""
        bins, prior = self.bins, self.priors.level
        fit = bins.regress(features, psi, omega)
        rotated = features @ fit.rotation
        if prior.sd:
            level = bins.level(features, fit, prior)
            bins = bins.less(level.mean)
            fit = bins.reproject(features, fit)
        density, (by_psi, by_omega), scaled = fit.log_likelihood().sum(), fit.score(), fit.weights / omega
        second_moment = scaled @ fit.weights.T + np.diag(fit.gain.sum(axis=1))
        by_feature = bins.sums @ scaled.T - bins.counts[:, None] * (rotated @ second_moment)
        if prior.sd:  # integrate the levels out, rather than leave them at their means
            density += np.sum(np.log(level.variance) - ((level.mean - prior.mean) / prior.sd) ** 2) / 2
            scaled, traded = level.trade * (level.variance / omega), np.square(level.trade).sum(axis=0) / psi
            by_feature += bins.counts[:, None] * (scaled.sum(axis=1) - rotated @ (level.trade @ scaled.T))
            by_psi += level.variance * traded / 2
            by_omega += level.variance * (level.precision - traded) / 2
        return Density(density, np.einsum("br,br->b", by_feature, slopes @ fit.rotation), by_psi, by_omega)

    def curvature(self, psi: np.ndarray, omega: np.ndarray) -> Curvature:
        """Measure how firmly the posterior holds the bins where they are."""
        bins = self.bins
        features, slopes = self.basis.with_slopes(bins.times, bins.lineages)
        if self.priors.level.sd:  # as if the levels were free
            features = bins.centred(features)
        fit = bins.regress(features, psi, omega)
        on_psi, on_omega = fit.information()
        on_psi, on_omega = on_psi + self.priors.log_psi.sd**-2, on_omega + self.priors.log_omega.sd**-2
        of_times, sds = self._precision_of_capture_times(), (on_psi**-0.5, on_omega**-0.5)
        if not self.priors.published:
            return Curvature(of_times, np.zeros((len(psi), len(of_times))), *sds)

        features, slopes = features @ fit.rotation, slopes @ fit.rotation
        # ½ tr(Σ⁻¹ dΣ Σ⁻¹ dΣ), summed over genes; `turn` is Φᵀ dΦ for each mode.
        turn = np.stack([features.T * (bins.counts * shape) @ slopes for shape in self.shapes.T])
        signal = fit.freedom * (fit.psi / fit.omega)
        steepness = bins.counts * (np.square(slopes) @ signal.sum(axis=1))
        drift = (self.shapes.T * bins.counts) @ slopes * bool(self.priors.level.sd)
        absorbed = turn.transpose(0, 2, 1) * (fit.gain @ fit.gain.T) - turn * (fit.gain @ signal.T)
        precision = self.shapes.T * steepness @ self.shapes + np.tensordot(turn, absorbed, ([1, 2], [1, 2]))
        precision -= drift * signal.sum(axis=1) @ drift.T / bins.counts.sum()
        cross = (fit.freedom * fit.gain).T @ np.diagonal(turn, axis1=1, axis2=2).T
        psi_per_warp = -cross / on_psi[:, None]
        return Curvature(precision + cross.T @ psi_per_warp + of_times, psi_per_warp, *sds)

    def ascend(self, psi: np.ndarray, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take a Newton step in the warp. Return the bins' new times, and the ψ that goes with them."""
        log_psi, log_omega, rest = np.log(psi), np.log(omega), 0 * self.modes.frequency
        if not self.priors.published:  # the genes have no say, which spares their regressions
            value, gradient = self._of_capture_times(rest)
            step = self._newton_step(self._precision_of_capture_times(), gradient)
            return self.bins.times + self.shapes @ step * (self._of_capture_times(step)[0] > value), psi
        start, curvature = self.evaluate(rest, log_psi, log_omega), self.curvature(psi, omega)
        step = self._newton_step(curvature.precision, start.by_warp + start.by_psi @ curvature.psi_per_warp)
        moved = log_psi + curvature.psi_per_warp @ step
        if self.evaluate(step, moved, log_omega).value > start.value:
            return self.bins.times + self.shapes @ step, np.exp(moved)
        return self.bins.times, psi

    def _newton_step(self, precision: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        step = np.linalg.solve(precision, gradient)
        return step / max(1, 2 * np.abs(self.slopes @ step).max())  # time must keep running forwards
