"""The Hopfield gene network: its dynamics and energy, and its fit to the flow."""

from ._diagnostics import find_valleys, simulated_fates, stage_errors
from ._network import Network
from ._simulation import Simulation
from ._training import Training
