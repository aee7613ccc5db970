"""Perturbations, as the user asks for them."""

from numbers import Real
from typing import Literal

import numpy as np
from anndata import AnnData

from ._keys import CHN, PERTURBATIONS, REGULATION
from ._names import UnknownNameError, computed, genes_named, unknown
from ._network import Fit, between_genes
from ._records import Record, require

type Level = Literal["knockout", "overexpress"] | float

_STORED_LEVELS = {"knockout": "lowest", "overexpress": "highest"}


def held_level(adata: AnnData, fit: Fit, gene: str, level: Level, gene_symbols: str | None) -> tuple[int, float]:
    """Give a gene's position among the modelled ones, and the level at which it is held."""
    if not (np.isfinite(level) if isinstance(level, Real) else level in list(_STORED_LEVELS)):
        raise ValueError(f"The level of {gene!r} must be one of 'knockout', 'overexpress' or a number, not {level!r}.")
    name = adata.var_names[genes_named(adata, gene, gene_symbols)[0]]
    if name in fit.preprocessing.dropped_genes:
        raise UnknownNameError(f"{gene!r} is not in the model and cannot be: it is constant or seen in one cell.")
    if name not in fit.preprocessing.genes:
        raise UnknownNameError(
            f"{gene!r} is not in the model. Include it with `hl.pp.select_genes(adata, include=[{name!r}])` or among "
            "the `regulators`, then run `hl.tl.chn_fit` again."
        )
    position = int(np.argmax(fit.preprocessing.genes == name))
    if isinstance(level, Real):
        return position, float(level)
    return position, float(computed(adata.uns[CHN][_STORED_LEVELS[str(level)]])[position])


def direct_effects(adata: AnnData, fit: Fit) -> np.ndarray | None:
    """Give modelled genes × modelled genes: a column's change for a unit of the row's, if the fit has a direction."""
    record = require(adata, CHN)
    if "regulation" not in record:
        return None
    return between_genes(adata, REGULATION, fit.preprocessing.genes) * record["spread"] / record["spread"][:, None]


def stored_perturbation(adata: AnnData, name: str) -> tuple[Record, int]:
    """Give the record of the last screen, and the row of one perturbation in it."""
    record = require(adata, PERTURBATIONS)
    names = list(record["perturbations"])
    if name not in names:
        raise UnknownNameError(f"{unknown(name, 'the last screen', names)} Run `hl.tl.perturb(adata, {name!r})` first.")
    if np.isnan(record["levels"][names.index(name)]).all():
        raise UnknownNameError(f"{name!r} is not in the model, so it was not perturbed.")
    return record, names.index(name)
