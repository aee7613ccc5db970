"""Estimate each cell's net rate of division from gene sets."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from anndata import AnnData

from .. import _io
from .._cells import group_moments
from .._feedback import log
from .._flow import net_growth, score_weights

_DAYS = {"min": 1 / 1440, "h": 1 / 24, "days": 1.0, "weeks": 7.0}


def growth_rates(
    adata: AnnData,
    proliferation: str | Iterable[str],
    apoptosis: str | Iterable[str] = (),
    *,
    unit: Literal["min", "h", "days", "weeks"] = "days",
    layer: str | None = None,
    gene_symbols: str | None = None,
    key_added: str = _io.GROWTH,
    copy: bool = False,
) -> AnnData | None:
    """Estimate births less deaths for each cell, for `growth_key` in :func:`~hopland.tl.chn_fit`.

    Each set gives a score: its mean expression less that of genes with similar means. Logistic curves turn the scores
    into rates between 0.3 and 1.7 a day. Those are Waddington-OT's, from mouse cells in culture, so measured rates are
    better where you have them.

    Parameters
    ----------
    adata
        Log-normalised expression.
    proliferation
        Genes of the cell cycle. Those that the data lack are passed over.
    apoptosis
        Genes of cell death. Without any, all cells die alike.
    unit
        The unit of the time labels.
    layer
        Layer to use instead of `.X`.
    gene_symbols
        Column of `var` with the names that the sets use.
    key_added
        The column to write.
    copy
        Return a new object instead of writing to `adata`.

    Returns
    -------
    `None`, or the copy, with the rates per `unit` in `obs["hopland_growth"]`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.pp.growth_rates(adata, ["stem_1", "stem_2", "stem_3"])
    >>> rates = adata.obs.groupby("time")["hopland_growth"].mean()
    >>> bool(rates.iloc[0] > rates.iloc[-1])
    True
    """
    _io.check_key(adata, key_added, _io.GROWTH, obs=[key_added])
    _io.check_choice("unit", unit, list(_DAYS))
    cells, names = _io.expression(adata, layer), _io.gene_names(adata, gene_symbols)
    sets = {"proliferation": _io.as_names(proliferation), "apoptosis": _io.as_names(apoptosis)}
    members = {name: np.flatnonzero(names.isin([str(gene).strip() for gene in genes])) for name, genes in sets.items()}
    for name, genes in sets.items():
        if not len(members[name]) and (genes or name == "proliferation"):
            raise ValueError(
                f"None of the `{name}` genes ({_io.listing(genes, 4)}) is among those of the data "
                f"({_io.listing(names, 4)}). Match the species and the spelling."
            )
        log(f"{name}: {len(members[name])} of the {len(genes)} genes are in the data")
    moments = group_moments(cells.matrix, np.zeros(adata.n_obs, int))
    _io.check_finite(cells, moments.within)
    weights = np.column_stack([score_weights(genes, moments.mean) for genes in members.values()])
    used = np.flatnonzero(weights.any(axis=1))
    _io.check_logged(cells.take(np.arange(min(adata.n_obs, 100))), layer)
    rates = net_growth(*cells.genes(used).gather(lambda x: x @ weights[used]).T) * _DAYS[unit]
    return _io.write(
        adata, _io.Result(key_added, {"unit": unit}, {"obs": {key_added: rates}}, tool=_io.GROWTH), copy=copy
    )
