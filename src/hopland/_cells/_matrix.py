"""Cut rows out of an expression matrix, however it is stored."""

from typing import Any

import numpy as np
import scipy.sparse as sp

type Matrix = Any
"""Cells × genes: a NumPy, SciPy, CuPy or Dask array, or a dataset on disk."""


def on_gpu(matrix: Matrix) -> bool:
    """Whether the matrix is one of CuPy's, dense or sparse, or anndata's view of one."""
    return any(kind.__module__.startswith("cupy") for kind in type(matrix).__mro__)


def is_sparse(matrix: Matrix) -> bool:
    """Whether the matrix is CSR or CSC, in memory or on disk."""
    return hasattr(matrix, "format")


def read_rows(matrix: Matrix, rows: slice) -> np.ndarray | sp.csr_array:
    """Cut consecutive rows out of a dense or CSR matrix. They share its memory if they can."""
    if sp.issparse(matrix):
        # SciPy copies the entries both when it slices and when it builds an array from slices.
        pointers = matrix.indptr[rows.start : rows.stop + 1]
        entries = slice(pointers[0], pointers[-1])
        block = sp.csr_array((len(pointers) - 1, matrix.shape[1]), dtype=matrix.dtype)
        block.data, block.indices, block.indptr = matrix.data[entries], matrix.indices[entries], pointers - pointers[0]
        return block
    block = on_host(matrix, rows)
    return sp.csr_array(block) if sp.issparse(block) else np.asarray(block)


def on_host(matrix: Matrix, index: Any) -> Matrix:
    """Cut out a part, and bring it to main memory."""
    if not on_gpu(matrix):
        return matrix[index]
    with (matrix.data if is_sparse(matrix) else matrix).device:
        return matrix[index].get()
