"""The DeLorean model (Reid and Wernisch 2016): smooth gene profiles over pseudotimes that are tied to capture times.

    x_c = φ + f(u_c) + ε_c,    f_g ~ GP(0, ψ_g K),    ε_c ~ N(0, C),    τ_c = h(u_c) ~ p(τ | k_c).

`_noise` states C, `_capture` states p and `_warp` states h. In the published model, C is diagonal but for the cell
size, p is normal and h is the identity. C and p are estimated by empirical Bayes, as the priors of ψ are.
`fit_variational` approximates the posterior of the rest, and `sample_posterior` draws from it.
"""

from ._axis import Axis
from ._capture import CapturePrior
from ._mcmc import check_sampling, sample_posterior
from ._model import Model
from ._noise import Noise
from ._pace import Pace
from ._roughness import Roughness, permutation_test
from ._settings import Settings, check_durations, default_cell_sizes, default_length_scale, default_sigma_tau
from ._variational import fit_variational
