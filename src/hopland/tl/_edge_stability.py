"""How reliably each edge of the network comes back."""

import numpy as np
from anndata import AnnData

from .. import _inputs, _io
from .._fitting import current_flow
from .._io._edges import has_direction
from .._io._network import between_genes
from .._io._regulation import over_all_genes
from .._numerics import Device, Seed, in_threads, namespace, one_blas_thread
from .._paper import fit_as_published
from ._regulation import read_regulated
from ._terminals import current_states

_STRONG_SHARE = 0.2


@one_blas_thread
def edge_stability(
    adata: AnnData, *, n_resamples: int = 10, device: Device = None, rng: Seed = 0, copy: bool = False
) -> AnnData | None:
    """Fit the network afresh to resampled cells, and count how often each edge comes back.

    :func:`~hopland.get.regulation`, :func:`~hopland.get.interactions` and :func:`~hopland.get.network` then report it.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    n_resamples
        Number of fits, each to cells drawn with replacement within their stages.
    device
        `"gpu"` runs the fits on CuPy.
    rng
        Seed or generator.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with these slots written:

    `varp["chn_stability"]`
        The share of the fits in which a symmetric weight keeps its sign and is among the strongest fifth.
    `varp["chn_regulation_stability"]`
        The share in which a directed edge keeps its sign and half of its weight.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated(300, 30)
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.edge_stability(adata, n_resamples=3)
    >>> float(adata.varp["chn_stability"].max())
    1.0
    """
    _io.check_at_least(1, n_resamples=n_resamples)
    fit = _io.read_fit(adata)
    rng, cells = np.random.default_rng(rng), _io.transform(adata, fit.preprocessing)
    times = _io.transform_times(adata, fit.preprocessing)
    if fit.preprocessing.time_key is not None and (times is None or len(times.stage_times) < 2):
        raise ValueError(f"Fitting again needs two or more of the times in adata.obs[{fit.preprocessing.time_key!r}].")
    fitted = current_flow(adata)
    states = fitted.states
    terminal = np.asarray(current_states(fitted)[0].codes, int)
    sample = cells.take(states.sample)
    _inputs.check_unchanged(adata, states.sample, sample)

    def comes_back(rng: np.random.Generator) -> np.ndarray:
        drawn = states.redrawn(rng)
        resampled = states.with_sample(states.sample[drawn])
        if fit.method == "paper":
            captured = None if times is None else times.values[resampled.sample]
            weights = fit_as_published(sample[drawn], captured, rng)[0].weights
        else:
            weights = fit.training.fit(
                sample[drawn], resampled, fitted.flow, terminal, namespace(device)
            ).network.weights
        strong = np.abs(weights) >= np.quantile(np.abs(weights[weights != 0]), 1 - _STRONG_SHARE)
        return strong & (np.sign(weights) == np.sign(fit.network.weights))

    returned = np.divide(sum(in_threads(comes_back, rng.spawn(n_resamples), "Resampling")), n_resamples)
    varp = {_io.STABILITY: _io.over_all_genes(returned, cells)}
    if has_direction(adata):
        regulated = read_regulated(adata, states, fitted.flow.chain_among(states))
        weights = between_genes(adata, _io.REGULATION, regulated.genes)[regulated.sources]
        kept = sum(each.weights * weights >= weights**2 / 2 for each in regulated.resamples(n_resamples, rng))
        share = np.divide(kept, n_resamples)
        varp[_io.REGULATION_STABILITY] = over_all_genes(regulated, share, weights, adata.var_names)
    result = _io.Result(_io.STABILITY, {"n_resamples": n_resamples}, {"varp": varp}, [_io.CHN])
    return _io.write(adata, result, copy=copy)
