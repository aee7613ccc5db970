"""Read what the tools that rest on the directed regulation start from."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _inputs, _io
from .._fitting import current_flow
from .._flow import Chain
from .._io._regulation import read_regulation
from .._regulation import Regulated
from .._states import States


def read_regulated(adata: AnnData, states: States, chain: Chain) -> Regulated:
    """Read the genes of the fit. Targets that have since been removed are left out."""
    settings = read_regulation(adata)
    preprocessing = settings.preprocessing.of(pd.Index(settings.preprocessing.genes).isin(adata.var_names))
    x = _io.transform(adata, preprocessing).take(states.sample)
    modelled = pd.Index(preprocessing.genes).get_indexer(pd.Index(_io.read_fit(adata).preprocessing.genes))
    _inputs.check_unchanged(adata, states.sample, x[:100, modelled])
    return settings.among(preprocessing.genes, x, states, chain)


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
