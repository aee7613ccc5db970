"""Moves of all pseudotimes at once.

Shifting or stretching time leaves every cell on the same point of the profiles, so only the priors resist it.
Updates of one cell at a time barely move in these directions, and miss most of the uncertainty.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._gp import Basis
from ._bins import Bins
from ._capture import CapturePrior
from ._priors import Priors

_N_MODES = 10


def modes(times: np.ndarray, span: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cosines over the `span`, and their slopes: a warp takes t to t + cosines(t)·a."""
    frequency = np.pi * np.arange(_N_MODES) / np.ptp(span)
    phase = (times[:, None] - span[0]) * frequency
    return np.cos(phase), -frequency * np.sin(phase)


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
    discount: float  # divides all that the genes say, where they are not independent
    shapes: np.ndarray  # bins × modes
    slopes: np.ndarray

    @classmethod
    def of(cls, bins: Bins, basis: Basis, priors: Priors, capture: CapturePrior, discount: float, span: np.ndarray) -> Self:
        """Lay the modes over the bins."""
        return cls(bins, basis, priors, capture, discount, *modes(bins.times, span))

    def evaluate(self, warp: np.ndarray, log_psi: np.ndarray, log_omega: np.ndarray) -> Density:
        """Give the log density, up to a constant, and its gradient."""
        bins = self.bins
        times = bins.times + self.shapes @ warp
        stretch = np.maximum(1 + self.slopes @ warp, 1e-9)
        genes = self._genes(*self.basis.with_slopes(times, bins.lineages), np.exp(log_psi), np.exp(log_omega))
        pull_psi = (self.priors.log_psi_given(log_psi).mean - log_psi) / self.priors.log_psi.sd**2
        pull_omega = (self.priors.log_omega.mean - log_omega) / self.priors.log_omega.sd**2
        priors = pull_psi @ (log_psi - self.priors.log_psi.mean) + pull_omega @ (log_omega - self.priors.log_omega.mean)
        prior, by_time = (np.sum(bins.by_capture * v, axis=0) for v in self.capture.log_density(times, bins.captured))
        share = 1 / self.discount
        return Density(
            share * (genes.value + priors / 2) + prior.sum() + bins.counts @ np.log(stretch),
            (share * genes.by_warp + by_time) @ self.shapes + bins.counts / stretch @ self.slopes,
            share * (genes.by_psi + pull_psi),
            share * (genes.by_omega + pull_omega),
        )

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
        features, slopes = features @ fit.rotation, slopes @ fit.rotation
        # ½ tr(Σ⁻¹ dΣ Σ⁻¹ dΣ), summed over genes; `turn` is Φᵀ dΦ for each mode.
        turn = np.stack([features.T * (bins.counts * shape) @ slopes for shape in self.shapes.T])
        signal = fit.freedom * (fit.psi / fit.omega)
        steepness = bins.counts * (np.square(slopes) @ signal.sum(axis=1))
        drift = (self.shapes.T * bins.counts) @ slopes * bool(self.priors.level.sd)
        absorbed = turn.transpose(0, 2, 1) * (fit.gain @ fit.gain.T) - turn * (fit.gain @ signal.T)
        precision = self.shapes.T * steepness @ self.shapes + np.tensordot(turn, absorbed, ([1, 2], [1, 2]))
        precision -= drift * signal.sum(axis=1) @ drift.T / bins.counts.sum()

        on_psi, on_omega = fit.information()
        on_psi, on_omega = on_psi + self.priors.log_psi.sd**-2, on_omega + self.priors.log_omega.sd**-2
        cross = (fit.freedom * fit.gain).T @ np.diagonal(turn, axis1=1, axis2=2).T
        psi_per_warp = -cross / on_psi[:, None]
        # All log ψ may move together, as their prior's mean is free to follow (Sherman–Morrison).
        slack = self.priors.psi_pooling / (len(on_psi) * self.priors.log_psi.sd**2)
        psi_per_warp += np.outer(1 / on_psi, psi_per_warp.sum(axis=0)) * slack / (1 - slack * np.sum(1 / on_psi))
        precision = (precision + cross.T @ psi_per_warp) / self.discount

        held = np.sum(bins.by_capture * self.capture.precision(bins.times, bins.captured), axis=0)
        trace = 0.1 / len(bins.times)  # of a cell in every bin, which pins the modes where no cell is
        precision += self.shapes.T * (held + trace / self.capture.stray_sd**2) @ self.shapes
        precision += self.slopes.T * (bins.counts + trace) @ self.slopes
        return Curvature(precision, psi_per_warp, *np.sqrt(self.discount / np.array([on_psi, on_omega])))

    def by_clock_alone(self, psi: np.ndarray, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the mean and covariance of the warp if the genes had no say in it, by one Newton step."""
        deaf = replace(self, discount=1e12)
        covariance = np.linalg.inv(deaf.curvature(psi, omega).precision)
        return covariance @ deaf.evaluate(np.zeros(_N_MODES), np.log(psi), np.log(omega)).by_warp, covariance

    def ascend(self, psi: np.ndarray, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take a Newton step in the warp. Return the bins' new times, and the ψ that goes with them."""
        log_psi, log_omega = np.log(psi), np.log(omega)
        start, curvature = self.evaluate(np.zeros(_N_MODES), log_psi, log_omega), self.curvature(psi, omega)
        step = np.linalg.solve(curvature.precision, start.by_warp + start.by_psi @ curvature.psi_per_warp)
        step /= max(1, 2 * np.abs(self.slopes @ step).max())  # time must keep running forwards
        for warp in (step, step / 3):
            moved = log_psi + curvature.psi_per_warp @ warp
            if self.evaluate(warp, moved, log_omega).value > start.value:
                return self.bins.times + self.shapes @ warp, np.exp(moved)
        return self.bins.times, psi
