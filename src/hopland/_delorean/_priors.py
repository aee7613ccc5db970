"""The priors of the genes, set from the data by the rules of the DeLorean R package.

    S_c ~ N(μ_S, σ_S²),    log ψ_g ~ N(μ_ψ, σ_ψ²),    log ω_g ~ N(μ_ω, σ_ω²).

Each mean and SD is that of rough estimates: ω from the variance within stages, and ψ from that between them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._cells import Times
from .._gp import Normal, matern
from ._settings import Settings

_TOLERATED_TAILS = 10  # a gene seen in one cell in 30 has about this many times a normal's kurtosis
_FLAT = 100  # the SD of a flat prior, in SDs of the largest profile
_MIN_SPREAD = 0.1  # of log ψ and log ω across genes, which have none if they are copies of one


@dataclass(frozen=True)
class Priors:
    """Empirical Bayes priors, with the rough per-gene estimates that they summarise."""

    size: Normal
    centre: np.ndarray  # each gene's mean
    level: Normal  # of a gene's profile above that; with no spread, it is fixed
    log_psi: Normal
    log_omega: Normal
    psi: np.ndarray
    omega: np.ndarray
    tails: np.ndarray  # per gene, its kurtosis over a normal's, which multiplies its noise variance
    n_factors: int  # 0 for the published model

    @property
    def published(self) -> bool:
        """Whether the model is that of Reid and Wernisch."""
        return not self.n_factors

    @classmethod
    def estimate(cls, x: np.ndarray, times: Times, settings: Settings) -> Self:
        """Use the cells × genes of `x` that have a capture time."""
        floor = 1e-3 * x.var(axis=0, dtype=float)
        present = np.unique(times.stage[times.known])
        stages = [x[times.stage == stage].astype(float) for stage in present]
        n_factors = settings.n_factors
        # Subtracting the sizes adds their errors to every gene, which would hide the kurtosis of a very rare one.
        least_tails = _tails(stages) / _TOLERATED_TAILS
        common = ((x > 0).mean(axis=0) > 0.5) & settings.cell_sizes
        size = [_sizes(stage[:, common]) if common.any() else np.zeros(len(stage)) for stage in stages]
        stages = [stage - shift[:, None] for stage, shift in zip(stages, size, strict=True)]

        means = np.array([stage.mean(axis=0) for stage in stages])
        kernel = matern(times.stage_times[present], times.stage_times[present], settings.length_scale, settings.period)
        psi = means.var(axis=0, ddof=1) / max(1 - kernel.mean(), 1e-6)
        within = [stage.var(axis=0, ddof=1) for stage in stages if len(stage) > 1]
        omega = np.mean(within or [np.diff(means, axis=0).var(axis=0) / 2], axis=0)
        usable = (psi > 1e-6 * floor) & (omega > 1e-6 * floor)
        psi, omega = np.maximum(psi, floor), np.maximum(omega, floor)
        usable |= usable.sum() < 2
        centre = x.mean(axis=0, dtype=float)
        log_psi = _normal(np.log(psi[usable]), _MIN_SPREAD)
        # The published model takes the gene means as known. They were estimated from these cells, so by default they
        # are integrated out under a flat prior.
        level = Normal(0.0, _FLAT * float(np.sqrt(psi.max())) if n_factors else 0.0)
        if settings.gene_means == "prior":
            level = Normal(centre.mean() - centre, max(_normal(centre).sd, 1e-6 * np.sqrt(omega.min())))
        return cls(
            size=_normal(np.concatenate(size)),
            centre=centre,
            level=level,
            log_psi=log_psi,
            log_omega=_normal(np.log(omega[usable]), _MIN_SPREAD),
            psi=psi,
            omega=omega,
            tails=np.maximum(_tails(stages), least_tails) if n_factors else np.ones(len(psi)),
            n_factors=n_factors,
        )


def _tails(stages: list[np.ndarray]) -> np.ndarray:
    """Give how far each gene's kurtosis within stages exceeds a normal's, if its long tail points upwards.

    Such a gene is rarely detected. Under normal noise, each detection would count as overwhelming evidence.
    """
    residuals = np.concatenate([stage - stage.mean(axis=0) for stage in stages])
    squares = residuals * residuals
    second, third, fourth = (
        np.einsum("cg,cg->g", a, b) for a, b in ((residuals,) * 2, (squares, residuals), (squares,) * 2)
    )
    kurtosis = len(squares) * fourth * (third > 0) / np.maximum(second**2, np.finfo(float).tiny)
    return np.maximum(kurtosis / 3, 1)


def _sizes(stage: np.ndarray) -> np.ndarray:
    return np.median(stage - stage.mean(axis=0), axis=1)


def _normal(values: np.ndarray, min_sd: float = 0.0) -> Normal:
    return Normal(float(values.mean()), max(float(values.std(ddof=1)), min_sd))
