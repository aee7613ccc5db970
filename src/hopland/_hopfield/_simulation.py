"""Run a fitted network forward in time."""

from types import ModuleType

import numpy as np

from .._numerics import Array, to_numpy
from ._network import Network


class Simulation:
    """States (runs × genes) that move under a network, by the simplified weak Euler scheme.

    Its noise increments are uniform, which is much quicker to draw than normal. With the same variance, the runs have
    the same distribution to first order in the step (Kloeden and Platen 1992, section 14.1).
    """

    def __init__(
        self,
        network: Network,
        start: np.ndarray,
        levels: np.ndarray | None = None,
        xp: ModuleType = np,
        effects: np.ndarray | None = None,
    ):
        """`levels` holds genes fixed; NaN leaves a gene free.

        With `effects` (genes × genes), a held gene moves its targets by its distance from where it would go.
        """
        levels = np.full(start.shape[-1], np.nan) if levels is None else levels
        self.xp, self.network, self.dynamics, self.elapsed = xp, network, network.dynamics(xp), 0.0
        free = np.isnan(levels)
        self.free = xp.asarray(free.astype(np.float32))
        self.effects = None if effects is None else xp.asarray((effects * ~free[:, None]).astype(np.float32))
        self.x: Array = xp.asarray(np.where(free, start, levels).astype(np.float32))

    @property
    def states(self) -> np.ndarray:
        """The present states, in main memory."""
        return to_numpy(self.x)

    def measured(self, measurement_noise: np.ndarray) -> np.ndarray:
        """Give the states with as much `measurement_noise` as they had at the start, although the network damps it."""
        lost = -np.expm1(-self.network.decay * self.elapsed) * to_numpy(self.free)
        return (self.states + lost * measurement_noise).astype(np.float32)

    def run(self, duration: float, rng: np.random.Generator | None, least: int = 1) -> None:
        """Take at `least` so many steps over `duration`. Without `rng` there is no noise."""
        n_steps, dynamics = max(least, int(np.ceil(duration / self.network.longest_step))), self.dynamics
        step = float(duration / n_steps)
        rate, noise = self.free * dynamics.decay * step, self.free * dynamics.noise * (12 * step) ** 0.5
        for _ in range(n_steps):
            drift = dynamics.drift(self.x, dynamics.activation(self.x))
            self.x = self.x + rate * (drift if self.effects is None else drift - drift @ self.effects)
            if rng is not None:
                self.x += noise * self.xp.asarray(rng.random(self.x.shape, np.float32) - 0.5)
        self.elapsed += duration

    def settle(self) -> None:
        """Go downhill without noise until nearly all states rest."""
        self.x = self.dynamics.settled(self.x, self.free)
