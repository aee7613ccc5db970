"""How reliably each edge of the network comes back."""

import numpy as np
from anndata import AnnData

from .. import _inputs, _io
from .._flow import Flow
from .._io._edges import has_direction
from .._io._network import between_genes
from .._numerics import Device, Seed, in_threads, namespace, one_blas_thread
from .._paper import fit_as_published
from ._flow import flow_to
from ._regulation import Regulated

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
    flow = flow_to(adata, None, rng)[0]
    sample = cells.take(flow.states.sample)
    _inputs.check_unchanged(adata, flow.states.sample, sample)

    def comes_back(job: tuple[Flow, np.ndarray, np.random.Generator]) -> np.ndarray:
        resampled, drawn, rng = job
        if fit.method == "paper":
            captured = None if times is None else times.values[resampled.states.sample]
            weights = fit_as_published(sample[drawn], captured, rng)[0].weights
        else:
            weights = fit.training.fit(sample[drawn], resampled, namespace(device)).network.weights
        strong = np.abs(weights) >= np.quantile(np.abs(weights[weights != 0]), 1 - _STRONG_SHARE)
        return strong & (np.sign(weights) == np.sign(fit.network.weights))

    jobs = [(*flow.resampled(each), each) for each in rng.spawn(n_resamples)]
    returned = np.divide(sum(in_threads(comes_back, jobs, "Resampling")), n_resamples)
    varp = {_io.STABILITY: _io.over_all_genes(returned, cells)}
    if has_direction(adata):
        regulated = Regulated.read(adata, flow.states, flow.chain)
        weights = between_genes(adata, _io.REGULATION, regulated.genes)[regulated.sources]
        kept = sum(each.weights * weights >= weights**2 / 2 for each in regulated.resamples(n_resamples, rng))
        share = np.divide(kept, n_resamples)
        varp[_io.REGULATION_STABILITY] = regulated.over_all_genes(share, weights, adata.var_names)
    result = _io.Result(_io.STABILITY, {"n_resamples": n_resamples}, {"varp": varp}, [_io.CHN])
    return _io.write(adata, result, copy=copy)
