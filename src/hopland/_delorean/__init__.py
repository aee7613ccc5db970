"""The DeLorean model: Gaussian process profiles over pseudotimes that are tied to capture times."""

from ._axis import Axis
from ._mcmc import check_sampling, sample_posterior
from ._model import Model
from ._pace import Pace
from ._roughness import Roughness, permutation_test
from ._settings import Settings, check_durations, default_cell_sizes, default_length_scale, default_sigma_tau
from ._variational import fit_variational
