"""Give each gene a pseudotime that it did not help to make."""

import numpy as np
from anndata import AnnData

from .. import _inputs, _io
from .._io._orderings import Ordering
from .._trends import cross_fit, gene_folds

_PREDICTING_GENES = 500


def cross_fitted(
    adata: AnnData, ordering: Ordering, layer: str | None, batch_key: str | None, rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Check the expression, and split the genes into groups, each with the pseudotime to test it against."""
    made_from = ordering.made_from(adata)
    inputs = _inputs.prepare(
        adata,
        time_key=None,
        layer=layer,
        mask_var=made_from if ordering.preprocessing is not None and made_from.sum() > 1 else None,
        batch_key=batch_key,
        n_genes=_PREDICTING_GENES,
        max_genes=adata.n_vars,
        rng=rng,
    )
    folds, stage = gene_folds(adata.var_names.to_numpy()), None
    if ordering.preprocessing is not None:
        captured = _io.transform_times(adata, ordering.preprocessing)
        stage = np.full(adata.n_obs, -1) if captured is None else captured.stage
    sample = inputs.sample, inputs.sample_rows
    versions = cross_fit(inputs.cells, *sample, folds[inputs.cells.columns], ordering.values, ordering.period, stage)
    groups = [
        (~made_from, ordering.values),
        *((made_from & (folds == fold), times) for fold, times in enumerate(versions.T)),
    ]
    return [(np.flatnonzero(members), times) for members, times in groups if members.any()]
