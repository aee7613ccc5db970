"""Fit the regulation to the sampled cells, and to resamples of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._feedback import log
from .._flow import Chain
from .._numerics import in_threads
from .._states import States
from ._edges import Prior, RegulationFit, fit_regulation, sparse_share
from ._profiles import Profiles


@dataclass(frozen=True)
class Regulated:
    """The sampled cells, and all else that it takes to fit the regulation to them."""

    genes: np.ndarray  # names
    x: np.ndarray  # sampled cells × genes
    sources: np.ndarray  # positions of the regulators among the genes
    prior: Prior | None
    states: States
    chain: Chain

    @cached_property
    def share(self) -> float:
        """The sparse model's share in the regulation. A resample has fewer distinct cells, so it takes this one."""
        odd = np.arange(len(self.x), dtype=np.float32) % 2
        halves = [self._profiles(self.chain, copies) for copies in (odd, 1 - odd)]
        share = sparse_share(halves, self.chain, self.sources, self.prior)
        log(f"regulation: lags decide {share:.0%} of the weights, and covariance the rest")
        return share

    @cached_property
    def estimate(self) -> RegulationFit:
        """The fit to the cells."""
        return self._fit(self.chain, None, self.share)

    def resamples(self, n_resamples: int, rng: np.random.Generator) -> Iterator[RegulationFit]:
        """Fit to bootstrap samples."""
        share = self.share
        return in_threads(
            lambda rng: self._fit(self.chain.resampled(rng), self.states.bootstrap(rng), share),
            rng.spawn(n_resamples),
            "Resampling",
        )

    def _fit(self, chain: Chain, copies: np.ndarray | None, share: float) -> RegulationFit:
        return fit_regulation(self._profiles(chain, copies), chain, self.sources, self.prior, share)

    def _profiles(self, chain: Chain, copies: np.ndarray | None) -> Profiles:
        return Profiles.of(self.x, self.states.landmark[self.states.sample], chain, copies)
