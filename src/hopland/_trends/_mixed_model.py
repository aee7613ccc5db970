"""A linear mixed model for many genes, in which libraries or samples are the replicates.

    x = (covariates) + Tβ + Zu + ε,    u ~ N(0, ρσ²I),    ε ~ N(0, σ²I)

T holds the effects to test, and Z marks each cell's library. Given ρ, generalised least squares gives an exact F test
of β. A few libraries say little about one gene's ρ, so its prior is learnt from genes of like expression, and the
p-value is averaged over its posterior. That is how limma's moderated t treats a variance (Smyth 2004), here with a
prior of free form on a grid (Kiefer and Wolfowitz 1956).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc, stdtrit
from scipy.stats import cauchy, rankdata

from .._gp import Sums
from .._numerics import thinned

_GRID_POINTS = 32
_GENES_PER_PRIOR = 75
_MOST_PRIORS = 8
_TRAINING_GENES = 2000
_EM_STEPS = 100
_PRIOR_GENES = 0.1  # a pseudocount that is spread evenly over the grid, so that no ratio is ruled out


class Estimates(NamedTuple):
    """Effects with their 95% intervals. What the data cannot give is NaN."""

    estimate: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    pvalue: np.ndarray


@dataclass(frozen=True)
class MixedModel:
    """The fit at each value of ρ on the grid, with T replaced by an orthonormal basis of its span."""

    basis: np.ndarray  # columns of T × rank
    coefficients: np.ndarray  # grid × rank × genes
    covariance: np.ndarray  # grid × rank × rank, in units of σ²
    explained: np.ndarray  # 2 × grid × genes: the sums of squares of the two tests in `pvalues`
    variance: np.ndarray  # grid × genes: σ²
    log_likelihood: np.ndarray  # grid × genes: the restricted one, which does not depend on β
    level: np.ndarray  # genes: mean expression
    freedom: float
    varies: np.ndarray  # genes

    @classmethod
    def fit(cls, sums: Sums, n_libraries: int, ratios: np.ndarray) -> Self:
        """Fit to sums over the design [Z, T], from which the covariates have been regressed out."""
        basis, to_axes = sums.whitening(slice(n_libraries, None)), sums.whitening(slice(n_libraries))
        freedom = sums.n_cells - sums.n_removed - basis.shape[1]
        varies = (sums.squares > 0) & (freedom >= 1)
        # Along the principal axes of ZᵀZ, the libraries multiply the variance by 1 + ρ · size.
        sizes = 1 / np.square(to_axes).sum(axis=0)
        of_genes = to_axes.T @ sums.projections[:n_libraries]
        of_effects = to_axes.T @ sums.gram[:n_libraries, n_libraries:] @ basis
        inflation = 1 + ratios[:, None] * sizes
        removed = 1 - 1 / inflation

        weighted = of_effects.T * removed[:, None]
        information = np.eye(basis.shape[1]) - weighted @ of_effects
        plain = basis.T @ sums.projections[n_libraries:]
        scores = plain - weighted @ of_genes
        covariance = np.linalg.inv(information)
        coefficients = covariance @ scores
        explained = np.einsum("rkg,rkg->rg", scores, coefficients).clip(min=0)
        left = np.maximum(sums.squares - removed @ np.square(of_genes) - explained, 1e-12 * sums.squares)
        variance = np.where(varies, left / max(freedom, 1), 1)

        scatter = np.eye(basis.shape[1]) + (of_effects.T * (inflation - 1)[:, None]) @ of_effects
        explained = np.array([explained, np.einsum("kg,rkg->rg", plain, np.linalg.inv(scatter) @ plain)])

        log_volume = np.log(inflation).sum(axis=1) + np.linalg.slogdet(information)[1]
        log_likelihood = -0.5 * (log_volume[:, None] + freedom * np.log(variance))
        return cls(
            basis, coefficients, covariance, explained, variance, log_likelihood, sums.mean, max(freedom, 1), varies
        )

    def pvalues(self, posterior: np.ndarray) -> np.ndarray:
        """Test all the effects at once. A gene that cannot be tested gets 1.

        Generalised least squares leans on differences within libraries, and is blind where T varies within them only
        by noise. So it is joined with ordinary least squares, whose variance allows for the libraries.
        """
        rank = max(self.basis.shape[1], 1)  # with none, nothing is explained
        tails = np.array([self._tail(squares / rank / self.variance, rank, posterior) for squares in self.explained])
        return np.where(self.varies, cauchy.sf(cauchy_terms(tails).mean(axis=0)), 1)

    def effect(self, column: int, posterior: np.ndarray) -> Estimates:
        """Estimate and test one column of T."""
        row = self.basis[column]
        estimates = row @ self.coefficients
        # A column that the others or the covariates imitate has no estimate.
        known = self.varies & (row @ np.linalg.pinv(self.basis)[:, column] > 1 - 1e-6)
        precision = 1 / np.where(known, (row @ self.covariance @ row)[:, None] * self.variance, 1)
        estimate, mean = ((posterior * values).sum(axis=0) for values in (estimates, precision))
        # The interval is that of the t distribution whose precision has the same mean and variance.
        relative_variance = (posterior * np.square(precision / mean - 1)).sum(axis=0)
        margin = stdtrit(np.maximum(1 / (relative_variance / 2 + 1 / self.freedom), 1), 0.975) / np.sqrt(mean)
        pvalue = self._tail(np.square(estimates) * precision, 1, posterior)
        return Estimates(*np.where(known, [estimate, estimate - margin, estimate + margin, pvalue], np.nan))

    def _tail(self, statistic: np.ndarray, rank: int, posterior: np.ndarray) -> np.ndarray:
        tails = fdtrc(rank, self.freedom, statistic, out=np.zeros_like(statistic), where=posterior > 1e-12)
        return np.minimum((posterior * tails).sum(axis=0), 1)


def cauchy_terms(pvalues: np.ndarray) -> np.ndarray:
    """Transform p-values so that the tail of any weighted mean is Cauchy, however they correlate (Liu and Xie 2020)."""
    # Unclipped, one p-value next to 1 would outweigh any evidence.
    return cauchy.isf(np.nan_to_num(pvalues).clip(1e-300, 0.99))


def posteriors(fits: Sequence[MixedModel]) -> list[np.ndarray]:
    """Give the posterior of ρ (grid × genes) in fits of different genes to the same libraries."""
    log_likelihood, level, varies = (
        np.hstack([getattr(fit, name) for fit in fits]) for name in ("log_likelihood", "level", "varies")
    )
    posterior = np.full_like(log_likelihood, 1 / len(log_likelihood))
    if len(posterior) > 1 and varies.any():
        posterior[:, varies] = _posterior(log_likelihood[:, varies], level[varies])
    return np.split(posterior, np.cumsum([len(fit.level) for fit in fits])[:-1], axis=1)


def ratio_grid(sums: Sums, n_libraries: int, largest: float = 30.0) -> np.ndarray:
    """Space ρ so that the variance of a typical library's mean grows by one factor from each point to the next."""
    sizes = np.diag(sums.gram)[:n_libraries]
    if not (sizes > 1e-6).any():
        return np.zeros(1)
    size = sizes[sizes > 1e-6].mean()
    return np.expm1(np.linspace(0, np.log1p(largest * size), _GRID_POINTS)) / size


def _posterior(log_likelihood: np.ndarray, level: np.ndarray) -> np.ndarray:
    """Learn priors on the grid by EM, at a few levels of expression. Each gene's lies between its two nearest."""
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=0))
    n_priors = int(np.clip(len(level) // _GENES_PER_PRIOR, 1, _MOST_PRIORS))
    position = (rankdata(level) - 0.5) / len(level) * (n_priors - 1)
    nearness = np.maximum(1 - np.abs(position - np.arange(n_priors)[:, None]), 0)
    training = thinned(np.argsort(level), _TRAINING_GENES)
    seen, near = likelihood[:, training], nearness[:, training]
    priors = np.full((len(likelihood), n_priors), 1 / len(likelihood))
    for _ in range(_EM_STEPS):
        evidence = np.einsum("pg,pg->g", priors.T @ seen, near)
        counts = priors * (seen @ (near / evidence).T) + _PRIOR_GENES / len(likelihood)
        priors = counts / counts.sum(axis=0)
    posterior = likelihood * (priors @ nearness)
    return posterior / posterior.sum(axis=0)
