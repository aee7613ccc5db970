"""Genes that differ between conditions at the same state of development.

The cells are clustered into regions by pseudotime and fate. In region r, a gene's value in cell i of sample s is

    xᵢ = aᵣ + bᵣ·(pseudotime, fate probabilities, depth)ᵢ + β conditionₛ + uₛ + εᵢ,

which is the model of `_mixed_model`, with the samples as replicates. Neighbouring regions are merged step by step until
all cells are one, and β is tested in each union too. A gene's p-values are then joined by the Cauchy combination test,
which holds however they are correlated (Liu and Xie 2020).
"""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import ward
from scipy.stats import cauchy, rankdata
from sklearn.cluster import KMeans

from .._cells import Cells
from .._gp import Sums, weighted_sums
from .._numerics import closest, group_means
from ._association import indicators
from ._depth import depth_covariates
from ._experiment import Experiment
from ._mixed_model import Estimates, MixedModel, cauchy_terms, posteriors, ratio_grid

_FEWEST_REGIONS = 6
_FEWEST_CELLS = 100  # in a region, on average
_PSEUDOTIME_WEIGHT = 2.0  # against the fates, in the clustering; with less, brief changes are missed
_FEWEST_DETECTIONS = 3  # expected on the smaller side; with fewer, the errors are far from normal
_DEPTH_POWER = 0.75  # a cell's weight grows with its depth, but less than in proportion, since values are logarithms
_WEIGHT_OF_ALL = 0.2  # of the test in all cells, which many regions would otherwise outvote


@dataclass(frozen=True)
class Regions:
    """Clusters of cells at a like state of development, and the sets of them in which genes are tested."""

    of_cell: np.ndarray
    unions: np.ndarray  # tests × regions; the first is all cells

    @classmethod
    def of(cls, pseudotime: np.ndarray, fates: np.ndarray, sample: np.ndarray) -> Self:
        """Cluster the rows `sample` by k-means, into two regions a fate and two more, and merge by Ward's rule."""
        points = np.c_[_PSEUDOTIME_WEIGHT * _ranks(pseudotime), fates].astype(np.float32)
        wanted = min(max(2 * fates.shape[1] + 2, _FEWEST_REGIONS), len(points) // _FEWEST_CELLS)
        n_regions = int(np.clip(wanted, 1, len(np.unique(points[sample], axis=0))))
        centres = KMeans(n_regions, n_init=3, random_state=0).fit(points[sample]).cluster_centers_
        occupied, of_cell = np.unique(closest(points, centres), return_inverse=True)
        unions = list(np.eye(len(occupied), dtype=bool))
        for left, right in ward(centres[occupied])[:, :2].astype(int) if len(occupied) > 1 else ():
            unions.append(unions[left] | unions[right])
        return cls(of_cell, np.array(unions[::-1]))

    def extents(self, pseudotime: np.ndarray, fates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the period that holds 90% of each union's cells, and mark the fates that they head for."""
        periods = np.array([np.quantile(pseudotime[union[self.of_cell]], [0.05, 0.95]) for union in self.unions])
        means = group_means(fates, self.of_cell, self.unions.shape[1])
        # A cell that has decided nothing has each fate at about its share of all cells.
        likely = (means >= fates.mean(axis=0) / 2) | (means == means.max(axis=1, keepdims=True))
        return periods, self.unions @ likely


class Differences(NamedTuple):
    """The genes' differences from the control."""

    local: Estimates  # each is conditions × tests × genes, with the tests of `Regions.unions`
    pvalue: np.ndarray  # conditions × genes: of no difference anywhere
    strongest: np.ndarray  # conditions × genes: the test with the most evidence, or 0 if it agrees with all cells


def differences(
    cells: Cells,
    counted: np.ndarray,
    experiment: Experiment,
    regions: Regions,
    pseudotime: np.ndarray,
    fates: np.ndarray,
    log_depth: np.ndarray,
) -> Differences:
    """Test each gene in each union of regions. The arguments after the mask `counted` are of those cells alone."""
    members = regions.of_cell[:, None] == np.arange(regions.unions.shape[1])
    covariates = np.c_[_ranks(pseudotime), fates[:, 1:], depth_covariates(log_depth)]
    weights = np.exp(_DEPTH_POWER * (log_depth - log_depth.mean()))
    weights /= group_means(weights, regions.of_cell, members.shape[1])[regions.of_cell]
    unit, units = experiment.pooled()
    row = np.cumsum(counted) - 1  # a cell that is not counted borrows a row, and is no member of any region
    weights = members[row] * (weights[row] * counted)[:, None].astype(np.float32)
    groups = indicators(len(row), unit[row])
    sums = weighted_sums(cells, _no_functions, pseudotime[row], weights, covariates[row], groups)
    sums = [region.without(1 + covariates.shape[1]) for region in sums]
    tables = np.stack(
        [_test(reduce(add, (sums[region] for region in np.flatnonzero(union))), units) for union in regions.unions],
        axis=2,
    )
    local = Estimates(*tables.swapaxes(0, 1))
    pvalue, strongest = _joined(local.pvalue)
    # A gene that differs everywhere has its best p-value in some region by chance.
    lower, upper = (np.take_along_axis(bound, strongest[:, None], axis=1)[:, 0] for bound in (local.lower, local.upper))
    agrees = (lower < local.estimate[:, 0]) & (local.estimate[:, 0] < upper)
    return Differences(local, pvalue, np.where(agrees, 0, strongest))


def _ranks(values: np.ndarray) -> np.ndarray:
    return (rankdata(values) - 0.5) / len(values)


def _no_functions(times: np.ndarray) -> np.ndarray:
    return np.zeros((len(times), 0))


def _test(sums: Sums, units: Experiment) -> np.ndarray:
    """Conditions × (estimate, lower, upper, p-value) × genes, from sums over the indicators of the `units`."""
    samples, offsets = indicators(len(units.sample), units.sample).toarray(), units.offsets
    sums = sums.combined(np.c_[offsets, samples, units.treated]).without(offsets.shape[1])
    model = MixedModel.fit(sums, samples.shape[1], ratio_grid(sums, samples.shape[1]))
    (posterior,) = posteriors([model])
    table = np.array([model.effect(column, posterior) for column in range(units.n_conditions - 1)])
    # The diagonal is about the number of cells on the smaller side.
    expected = np.diag(sums.gram)[samples.shape[1] :, None] * sums.detections / sums.n_cells
    table[:, 1:] = np.where(expected[:, None] >= _FEWEST_DETECTIONS, table[:, 1:], np.nan)
    return table


def _joined(pvalues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join p-values along the second axis, where the first is that of all cells. Also give the one that counts most."""
    tested = ~np.isnan(pvalues)
    weights = tested * (1 - _WEIGHT_OF_ALL) / np.maximum(tested[:, 1:].sum(axis=1, keepdims=True), 1)
    weights[:, 0] = tested[:, 0] * _WEIGHT_OF_ALL
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-9)
    terms = weights * cauchy_terms(pvalues)
    return np.where(tested.any(axis=1), cauchy.sf(terms.sum(axis=1)), np.nan), terms.argmax(axis=1)
