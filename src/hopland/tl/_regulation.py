"""Fit the directed regulation for the tools that rest on it, on the cells and on resamples of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData

from .. import _inputs, _io
from .._feedback import log
from .._flow import Chain
from .._io._regulation import Regulation, read_regulation
from .._numerics import in_threads
from .._regulation import Profiles, RegulationFit, fit_regulation, sparse_share
from .._states import States
from ._fitting import current_flow

_SOURCES_PER_TARGET = 50


@dataclass(frozen=True)
class Regulated:
    """The sampled cells, and all else that it takes to fit the regulation to them."""

    settings: Regulation
    genes: np.ndarray  # names
    x: np.ndarray  # sampled cells × genes
    states: States
    chain: Chain

    @classmethod
    def read(cls, adata: AnnData, states: States, chain: Chain) -> Self:
        """Read the genes of the fit. Targets that have since been removed are left out."""
        settings, modelled = read_regulation(adata), _io.read_fit(adata).preprocessing.genes
        preprocessing = settings.preprocessing.of(pd.Index(settings.preprocessing.genes).isin(adata.var_names))
        x = _io.transform(adata, preprocessing).take(states.sample)
        _inputs.check_unchanged(
            adata, states.sample, x[:100, pd.Index(preprocessing.genes).get_indexer(pd.Index(modelled))]
        )
        return cls(settings, preprocessing.genes, x, states, chain)

    @property
    def sources(self) -> np.ndarray:
        """Positions of the regulators among the genes."""
        return np.flatnonzero(pd.Index(self.genes).isin(self.settings.sources))

    @cached_property
    def share(self) -> float:
        """The sparse model's share in the regulation. A resample has fewer distinct cells, so it takes this one."""
        odd = np.arange(len(self.x), dtype=np.float32) % 2
        halves = [self._profiles(self.chain, copies) for copies in (odd, 1 - odd)]
        share = sparse_share(halves, self.chain, self.sources, self.settings.known_edges(self.genes))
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
        known = self.settings.known_edges(self.genes)
        return fit_regulation(self._profiles(chain, copies), chain, self.sources, known, share)

    def _profiles(self, chain: Chain, copies: np.ndarray | None) -> Profiles:
        return Profiles.of(self.x, self.states.landmark[self.states.sample], chain, copies)

    def over_all_genes(self, values: np.ndarray, weights: np.ndarray, var_names: pd.Index) -> sp.csr_matrix:
        """Make an entry of `varp` from sources × genes, with only each target's strongest `weights`."""
        rank = np.argsort(np.argsort(-np.abs(weights), axis=0), axis=0)
        row, column = np.nonzero((rank < _SOURCES_PER_TARGET) & (np.abs(weights) > 1e-6))
        columns = var_names.get_indexer(pd.Index(self.genes))
        return sp.csr_matrix(
            (values[row, column], (columns[self.sources[row]], columns[column])), (len(var_names),) * 2
        )


def chain_of_fates(adata: AnnData, fates_key: str) -> tuple[States, Chain, list[_io.Result]]:
    """Give the states, the chain behind stored fates, and whatever had to be found for them."""
    record = _io.require(adata, fates_key, _io.FATES)
    fitted = current_flow(adata)
    states = fitted.states
    if "chain" in record:
        return states, record.decode("chain", Chain), fitted.results
    # Fates that came without a chain end in the flow's ends that they are likeliest at, and in their surest cells.
    probabilities = _io.read_fates(adata, fates_key).to_numpy()
    terminal = np.where(fitted.flow.chain.absorption[states.landmark].any(axis=1), probabilities.argmax(axis=1), -1)
    terminal[probabilities.argmax(axis=0)] = np.arange(probabilities.shape[1])
    return states, fitted.flow.chain_to(states, terminal), fitted.results
