"""Directed regulation, from the order in which genes move along the flow, and what follows from it."""

from ._drivers import branch_drivers
from ._edges import Prior, RegulationFit, fit_regulation, sparse_share
from ._knockouts import Outcome, perturbed_outcomes
from ._profiles import Profiles
from ._resampling import Regulated
