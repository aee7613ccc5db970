"""Each gene's expression at each landmark, and its change along the flow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._flow import Chain
from .._numerics import kernel_weights

_WIDTH = 0.55  # of the smoothing between landmarks, relative to a cell's noise
# μ, as a share of the time in which a typical gene changes by its SD. A step between capture times averages by itself.
_MEMORY_OF_SNAPSHOT, _MEMORY_OF_COURSE = 0.3, 0.1


@dataclass(frozen=True)
class Profiles:
    """Denoised expression, in SDs of the cells' noise about it, and from its mean."""

    values: np.ndarray  # landmarks × genes
    weight: np.ndarray  # each landmark's share of the cells
    centre: np.ndarray  # genes
    scale: np.ndarray  # genes
    noise: float  # the variance that sampling leaves in the values
    n_signal: int  # the number of independent ways in which the genes change

    @classmethod
    def of(cls, x: np.ndarray, landmark: np.ndarray, chain: Chain, copies: np.ndarray | None = None) -> Self:
        """Average cells × genes, so many `copies` of each, at their landmarks and then between neighbouring ones."""
        copies = np.ones(len(x), np.float32) if copies is None else copies
        members = sp.csc_array((copies, landmark, np.arange(len(x) + 1)), (len(chain.mass), len(x)))
        counts, sums = members.sum(axis=1), members @ x
        # Copies of a cell share its noise, so they count for less than as many cells would.
        effective = counts**2 / np.maximum(members.power(2).sum(axis=1), 1)
        means, mean = sums / np.maximum(counts, 1)[:, None], sums.sum(axis=0) / counts.sum()
        total = np.maximum(np.einsum("ij,ij,i->j", x, x, copies) - counts.sum() * mean**2, 1e-12)
        degrees = max(np.sum(counts - counts / np.maximum(effective, 1)), 1)
        within = np.maximum(total - counts @ np.square(means - mean), 0) / degrees
        # A gene that is almost free of noise should not outweigh all others.
        scale = np.sqrt(within) + 0.05 * np.sqrt(total / counts.sum())

        kernel = kernel_weights(np.where(counts > 0, chain.cost, np.inf), chain.noise, _WIDTH) * counts
        kernel /= kernel.sum(axis=1, keepdims=True)
        weight, standard = chain.mass / chain.mass.sum(), (means - mean) / scale
        values = kernel.astype(np.float32) @ standard
        noise = float(weight @ np.square(kernel) @ (1 / np.maximum(effective, 1)))
        scores = standard * np.sqrt(effective)[:, None]
        edge = (np.sqrt(np.count_nonzero(counts)) + np.sqrt(x.shape[1])) ** 2  # Marchenko–Pastur
        gram = scores @ scores.T if len(scores) < x.shape[1] else scores.T @ scores
        n_signal = max(3, int(np.count_nonzero(np.linalg.eigvalsh(gram) > edge)))
        offset = (weight @ values).astype(np.float32)
        return cls(values - offset, weight, mean + offset * scale, scale, noise, n_signal)

    def slopes(self, chain: Chain, genes: np.ndarray) -> np.ndarray:
        """Give the recent change of `genes`, (1 + μD)⁻¹ D x, with D x the rate of change on the way into a landmark.

        A gene that relaxes towards x with the time constant μ has the profile (1 + μD)⁻¹ x, which is exactly x less μ
        times this. The plain derivative would fit only short lags, and so favour the quickest markers.
        """
        flux = chain.flux()
        derivative = ((np.diag(flux.sum(axis=0)) - flux.T) / (chain.mass + 1e-3)[:, None]).astype(np.float32)
        change = derivative @ self.values
        speed = self.weight @ np.linalg.norm(change, axis=1) + 1e-12
        memory = (_MEMORY_OF_COURSE if len(chain.gaps) else _MEMORY_OF_SNAPSHOT) * np.linalg.norm(self.weighted) / speed
        relaxation = np.eye(len(change), dtype=np.float32) + np.float32(memory) * derivative
        slopes = np.linalg.solve(relaxation, change[:, genes])
        return slopes - (self.weight @ slopes).astype(np.float32)

    @cached_property
    def weighted(self) -> np.ndarray:
        """The values times the root of their weight, so that products over the landmarks are covariances."""
        return self.values * np.sqrt(self.weight, dtype=np.float32)[:, None]

    @cached_property
    def spread(self) -> np.ndarray:
        """Each gene's SD over the flow, in the units of `values`. It is at least the noise."""
        return np.sqrt(self.weight @ np.square(self.values) + self.noise).astype(np.float32)
