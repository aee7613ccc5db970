"""Columns of labels, such as cell types, conditions and samples."""

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from ._names import obs_column


def categorical(column: pd.Series) -> pd.Categorical:
    """Give a column Scanpy's order of categories."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    return pd.Categorical(column, categories=natsorted(column.dropna().unique()))


def read_labels(adata: AnnData, key: str) -> pd.Categorical:
    """Read a column as text, in Scanpy's order and without unused categories.

    Labels that read the same, such as 1 and "1", are one label. An empty label is no label.
    """
    labels = categorical(obs_column(adata, key)).remove_unused_categories()
    text = pd.Index([str(label) for label in labels.categories], dtype=object)
    categories = text[text.str.strip() != ""].unique()
    return pd.Categorical.from_codes(np.r_[categories.get_indexer(text), -1][labels.codes], categories)
