"""Gene trends along a pseudotime, and tests between lineages and between conditions."""

from ._association import Nuisance, adjusted, branch_pvalues, crossed, indicators, trend_pvalues
from ._cross_fitting import cross_fit, gene_folds
from ._depth import depth_covariates, log_depth, read_depth
from ._differences import Differences, Regions, differences
from ._experiment import Experiment, Libraries
from ._mixed_model import Estimates
from ._pace import Ages
from ._shapes import modules, onsets, peaks, sample_average, scaled
from ._shared_noise import looks_smoothed
