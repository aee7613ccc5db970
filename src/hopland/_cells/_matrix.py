"""Cut rows or columns out of an expression matrix, however it is stored."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

Matrix: TypeAlias = Any
"""Cells × genes: a NumPy, SciPy, CuPy or Dask array, or a dataset on disk."""

_VALUES_PER_PANEL = 2**24


def on_gpu(matrix: Matrix) -> bool:
    """Whether the matrix is one of CuPy's, dense or sparse, or anndata's view of one."""
    return any(kind.__module__.startswith("cupy") for kind in type(matrix).__mro__)


def is_sparse(matrix: Matrix) -> bool:
    """Whether the matrix is CSR or CSC, in memory or on disk."""
    return hasattr(matrix, "format")


def is_column_major(matrix: Matrix) -> bool:
    """Whether the matrix is CSC, so that cutting out any row reads all of it."""
    return getattr(matrix, "format", None) == "csc"


def read_rows(matrix: Matrix, rows: slice) -> np.ndarray | sp.csr_array:
    """Cut consecutive rows out of a dense or CSR matrix. They share its memory if they can."""
    if sp.issparse(matrix):
        # SciPy copies the entries both when it slices and when it builds an array from slices.
        pointers = matrix.indptr[rows.start : rows.stop + 1]
        entries = slice(pointers[0], pointers[-1])
        block = sp.csr_array((len(pointers) - 1, matrix.shape[1]), dtype=matrix.dtype)
        block.data, block.indices, block.indptr = matrix.data[entries], matrix.indices[entries], pointers - pointers[0]
        return block
    block = _on_host(matrix, rows)
    return sp.csr_array(block) if sp.issparse(block) else np.asarray(block)


def column_panels(matrix: Matrix, columns: np.ndarray) -> Iterator[sp.csr_array]:
    """Yield some columns of a CSC matrix, a few at a time and for all cells."""
    width = max(1, _VALUES_PER_PANEL // matrix.shape[0])
    for start in range(0, len(columns), width):
        yield sp.csr_array(_on_host(matrix, np.s_[:, columns[start : start + width]]))


def row_major_part(matrix: Matrix, columns: np.ndarray, wanted: np.ndarray | None) -> sp.csr_array:
    """Load some columns of a CSC matrix as CSR. Rows that are not `wanted` stay empty."""
    keep = sp.diags_array(np.ones(matrix.shape[0]) if wanted is None else wanted, dtype=np.float32, format="csr")
    # As COO, a panel takes no room for its empty rows.
    return sp.hstack([sp.coo_array(keep @ panel) for panel in column_panels(matrix, columns)], format="csr")


def _on_host(matrix: Matrix, index: Any) -> Matrix:
    if not on_gpu(matrix):
        return matrix[index]
    with matrix.device:
        return matrix[index].get()
