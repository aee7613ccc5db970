"""Gaussian process regression of many genes on one time, for DeLorean and for gene trends."""

from ._kernel import Basis, check_length_scale, matern
from ._regression import Normal, Regression
from ._smoothing import Trends, profile_grid, refined, smooth, smooth_sample, support
from ._sums import Sums, weighted_sums
