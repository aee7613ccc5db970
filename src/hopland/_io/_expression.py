"""Find the expression matrix, and refuse values that no tool can use."""

import numpy as np
from anndata import AnnData

from .._cells import Cells, looks_unlogged
from ._lazy import load_names
from ._names import check_unique, unknown


def expression(adata: AnnData, layer: str | None) -> Cells:
    """All genes of `.X` or of a layer."""
    load_names(adata)
    check_unique(adata.var_names, "var")
    check_not_empty(adata)
    if adata.isbacked and adata.is_view:
        raise ValueError("A subset of a backed AnnData cannot hold results. Load it with `adata.to_memory()`.")
    if layer is not None and layer not in adata.layers:
        raise unknown(layer, "adata.layers", filter(None, adata.layers))
    matrix = adata.X if layer is None else adata.layers[layer]
    if matrix is None:
        raise ValueError("adata.X is empty. Name the layer that holds log-normalised expression with `layer=`.")

    def describe(row: int, column: int, value: float) -> str:
        return (
            f"{matrix_slot(layer)} holds {value} for gene {adata.var_names[column]!r} in cell "
            f"{adata.obs_names[row]!r}. Replace every NaN and infinity, or remove those genes or cells."
        )

    return Cells(matrix, np.arange(adata.n_vars), describe=describe)


def check_not_empty(adata: AnnData) -> None:
    """Refuse an object without cells or genes."""
    if not adata.n_obs or not adata.n_vars:
        raise ValueError(f"adata has {adata.n_obs} cells and {adata.n_vars} genes. Check the filter that left none.")


def check_finite(cells: Cells, summary: np.ndarray) -> None:
    """Name a gene and a cell if a per-gene `summary` of `cells` shows NaN or infinity."""
    if not np.isfinite(summary).all():
        cells.genes(np.isfinite(summary).argmin(keepdims=True)).gather(np.ravel)  # Reading it raises the error.


def check_logged(sample: np.ndarray, layer: str | None) -> None:
    """Refuse a sample of the matrix that holds counts, or values in proportion to counts."""
    sample = sample[:500]
    if sample.min(initial=0) < 0 or sample.max(initial=0) <= 1:
        return
    option = "" if layer is None else f", layer={layer!r}"
    if np.array_equal(sample, np.rint(sample)):
        problem, remedy = "holds raw counts", f"    sc.pp.normalize_total(adata{option})\n"
    elif looks_unlogged(sample):
        problem, remedy = "does not look logged", f"    sc.pp.normalize_total(adata{option})  # unless that is done\n"
    else:
        return
    raise ValueError(
        f"{matrix_slot(layer)} {problem}, and hopland needs log-normalised expression. First run:\n"
        f"{remedy}    sc.pp.log1p(adata{option})"
    )


def matrix_slot(layer: str | None) -> str:
    """Name the matrix in a message."""
    return "adata.X" if layer is None else f"adata.layers[{layer!r}]"
