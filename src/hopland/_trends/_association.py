"""Tests of whether genes change along a pseudotime, and of whether they differ between two branches.

Both use the model of `_mixed_model`, in which u ∈ (0, 1) is the rank of a cell's pseudotime. The effects under test are

    for a trend:      Σₖ βₖ cos(kπu), k = 1…5, or two harmonics of the phase on a cycle;
    for a branch:     ± Σₖ βₖ Pₖ(2u − 1), k = 0…2, beside a trend that both branches share.

Pₖ are the Legendre polynomials, and the sign is the cell's branch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from numpy.polynomial.chebyshev import chebvander
from numpy.polynomial.legendre import legvander
from scipy.stats import false_discovery_control

from .._cells import Cells
from .._gp import Sums, weighted_sums
from ._mixed_model import MixedModel, posteriors, ratio_grid

_TEST_FUNCTIONS = 5
_SHARED_DEGREE = 6  # of the trend that two branches have in common
_DIFFERENCE_FUNCTIONS = 3
# Without replicates, a gene that changes sharply between capture times cannot be told from one with large effects of
# the library. It counts as changing once its libraries differ by more than half the SD of their cells.
_LARGEST_UNREPLICATED_RATIO = 0.25


@dataclass(frozen=True)
class Nuisance:
    """What shifts expression without being development. Each matrix is cells × columns."""

    covariates: np.ndarray  # such as depth
    batches: sp.csr_array  # indicators with an offset each
    libraries: sp.csr_array  # indicators with a random effect each
    replicates: np.ndarray | None = None  # for each library, a code that it shares with its replicates

    @classmethod
    def none(cls, n_cells: int) -> Self:
        """Allow for nothing."""
        return cls(np.zeros((n_cells, 0)), indicators(n_cells), indicators(n_cells))

    @property
    def groups(self) -> sp.csr_array:
        """The batches, then the libraries."""
        return sp.hstack([self.batches, self.libraries], format="csr")

    def test(self, parts: Sequence[Sums], n_tested: int) -> np.ndarray:
        """Test the last columns of designs in which the libraries come just before them. All genes share the priors."""
        n_libraries = self.libraries.shape[1]
        parts = [sums.without(len(sums.gram) - n_libraries - n_tested) for sums in parts]
        if self.replicates is None:
            ratios = ratio_grid(parts[0], n_libraries, _LARGEST_UNREPLICATED_RATIO)
            fits = scatter = [MixedModel.fit(sums, n_libraries, ratios) for sums in parts]
        else:
            ratios = ratio_grid(parts[0], n_libraries)
            fits = [MixedModel.fit(sums, n_libraries, ratios) for sums in parts]
            # Only differences between replicates measure ρ. The rest may be a trend that the functions miss.
            means = indicators(n_libraries + n_tested, np.r_[self.replicates, np.full(n_tested, -1)]).toarray()
            within = (sums.combined(np.c_[means, np.eye(len(means))]).without(means.shape[1]) for sums in parts)
            scatter = [MixedModel.fit(sums, n_libraries, ratios) for sums in within]
        return np.concatenate([fit.pvalues(weights) for fit, weights in zip(fits, posteriors(scatter), strict=True)])


def indicators(n_cells: int, *factors: np.ndarray) -> sp.csr_array:
    """Cells × the levels of all factors, which are codes from 0. A code of −1 marks none."""
    parts = [sp.csr_array((n_cells, 0))]
    for codes in factors:
        rows = np.flatnonzero(codes >= 0)
        parts.append(sp.csr_array((np.ones(len(rows)), (rows, codes[rows])), (n_cells, codes.max() + 1)))
    return sp.hstack(parts, format="csr")


def crossed(*factors: np.ndarray) -> np.ndarray:
    """Give each combination of the factors' codes a code of its own. A code of −1 is a level like any other."""
    codes = np.zeros(len(factors[0]), int)
    for factor in factors:
        codes = np.unique(codes * (int(factor.max()) + 2) + factor + 1, return_inverse=True)[1]
    return codes


def adjusted(pvalues: np.ndarray) -> np.ndarray:
    """Adjust by Benjamini and Hochberg's method, among the p-values that are not NaN."""
    fdr, tested = np.full(pvalues.shape, np.nan), ~np.isnan(pvalues)
    fdr[tested] = false_discovery_control(pvalues[tested])
    return fdr


def mid_ranks(times: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Cells × sets: the share of a set's `members` that come before each cell, with half of those that tie with it."""
    position = np.unique(times, return_inverse=True)[1]
    ranks = np.empty(members.shape, np.float32)
    for which, own in enumerate(members.T):
        mass = np.bincount(position, own)
        ranks[:, which] = ((np.cumsum(mass) - mass / 2) / max(mass.sum(), 1))[position]
    return ranks


def trend_pvalues(
    cells: Cells,
    groups: Sequence[tuple[np.ndarray, np.ndarray]],
    members: np.ndarray,
    nuisance: Nuisance,
    period: float | None,
) -> np.ndarray:
    """Genes × sets: test a flat trend against the smoothest few functions of the times' ranks, or of their phase.

    The `groups` share out the genes, and each has its own times.
    """
    functions = _cosines if period is None else _harmonics
    by_group = []
    for genes, times in groups:
        # Ranks within each set: a cell alone in a stretch of its lineage would otherwise decide the test.
        position = mid_ranks(times, members) if period is None else np.nan_to_num(times) / period
        by_group.append(
            weighted_sums(cells.genes(genes), functions, position, members, nuisance.covariates, nuisance.groups)
        )
    n_tested, order = functions(np.zeros(1)).shape[1], np.argsort(np.concatenate([genes for genes, _ in groups]))
    return np.column_stack([nuisance.test(parts, n_tested)[order] for parts in zip(*by_group, strict=True)])


def branch_pvalues(cells: Cells, times: np.ndarray, side: np.ndarray, nuisance: Nuisance) -> np.ndarray:
    """Test one trend for two branches against a smooth difference between them. `side` is 1, −1, or 0 for neither."""
    members = (side != 0)[:, None]
    position = mid_ranks(times, members)[:, 0].clip(min=1e-6)
    covariates = np.c_[nuisance.covariates, legvander(2 * position - 1, _SHARED_DEGREE)[:, 1:]]
    sums = weighted_sums(cells, _signed_polynomials, side * position, members, covariates, nuisance.groups)
    return nuisance.test(sums, _DIFFERENCE_FUNCTIONS)


def _cosines(position: np.ndarray) -> np.ndarray:
    """Give cos(kπ · position), by the recurrence of the Chebyshev polynomials."""
    return chebvander(np.cos(np.pi * position.astype(float)), _TEST_FUNCTIONS)[:, 1:]


def _harmonics(turns: np.ndarray) -> np.ndarray:
    phase = 2 * np.pi * turns
    return np.c_[np.cos(phase), np.sin(phase), np.cos(2 * phase), np.sin(2 * phase)]


def _signed_polynomials(signed: np.ndarray) -> np.ndarray:
    """Take the side from the sign of each value, and the position from its size."""
    return np.sign(signed)[:, None] * legvander(2 * np.abs(signed) - 1, _DIFFERENCE_FUNCTIONS - 1)
