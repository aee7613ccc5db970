"""Objects that `anndata.experimental.read_lazy` opened."""

from collections.abc import Mapping
from typing import Any

from anndata import AnnData
from anndata.experimental.backed import Dataset2D
from array_api_compat import is_dask_array


def computed(entry: Any) -> Any:
    """Load a slot, or an entry of one, if it is lazy."""
    if isinstance(entry, Dataset2D):
        return entry.to_memory()
    if isinstance(entry, Mapping):
        return {key: computed(item) for key, item in entry.items()}
    return entry.compute() if is_dask_array(entry) else entry


def load_tables(adata: AnnData) -> None:
    """Load `uns` and every lazy DataFrame, which anndata can neither add to nor save. Matrices stay where they are."""
    if isinstance(adata.obs, Dataset2D):
        adata.uns = computed(adata.uns)
    tables = [
        (slot, name, entry.to_memory())
        for slot in ("obsm", "varm")
        for name, entry in getattr(adata, slot).items()
        if isinstance(entry, Dataset2D)
    ]
    for slot, name, _ in tables:
        del getattr(adata, slot)[name]
    adata.obs, adata.var = computed(adata.obs), computed(adata.var)
    for slot, name, table in tables:
        getattr(adata, slot)[name] = table
    if adata.raw is not None and isinstance(adata.raw.var, Dataset2D):
        adata.raw = AnnData(adata.raw.X, var=computed(adata.raw.var), varm=computed(adata.raw.varm))


def load_names(adata: AnnData) -> None:
    """Replace the row numbers that stand for cells and genes after `load_annotation_index=False`."""
    if any(
        isinstance(table, Dataset2D) and table.index_dim != table.true_index_dim for table in (adata.obs, adata.var)
    ):
        load_tables(adata)
