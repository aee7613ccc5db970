"""Look up what users name: columns, genes, cells and options."""

from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ._lazy import computed

type CellNames = str | Iterable[str] | Mapping[str, Any]


class UnknownNameError(KeyError, ValueError):
    """A name that is not in the AnnData."""

    __str__ = ValueError.__str__  # KeyError would wrap the message in quotes


def listing(names: Iterable[object], limit: int = 8) -> str:
    """Quote the first few names."""
    quoted = [repr(str(name)) for name in names]
    return ", ".join(quoted[:limit]) + (f" and {len(quoted) - limit} more" if len(quoted) > limit else "")


def unknown(name: object, slot: str, known: Iterable[object]) -> UnknownNameError:
    """Make the error for a misspelt name, with its closest matches."""
    # Searching a million cell names would take longer than the fit.
    spellings = {str(option).casefold(): option for option in islice(known, 50_000)}
    close = [spellings[match] for match in get_close_matches(str(name).casefold(), spellings)]
    hint = f"Did you mean {listing(close)}?" if close else f"It has {listing(spellings.values()) or 'nothing'}."
    return UnknownNameError(f"{name!r} is not in {slot}. {hint}")


def check_choice(argument: str, value: object, options: Sequence[object]) -> None:
    """Refuse a value that is not one of an argument's options."""
    if value not in options:
        raise ValueError(f"`{argument}` must be one of {', '.join(map(repr, options))}, not {value!r}.")


def check_at_least(least: int, **counts: object) -> None:
    """Refuse arguments that are not whole numbers from `least` up."""
    for argument, value in counts.items():
        if not isinstance(value, int | np.integer) or value < least:
            raise ValueError(f"`{argument}` must be a whole number, {least} or more, not {value!r}.")


def as_names(names: str | Iterable[str]) -> list[str]:
    """One name or several, as a list."""
    return list(names) if pd.api.types.is_list_like(names) else [names]  # type: ignore[list-item]


def without_slashes(name: str) -> str:
    """Replace the slashes, which h5ad and zarr forbid in the name of a column, with characters that look the same."""
    return name.replace("/", "∕").replace("\\", "∖")


def as_stored(name: Any, known: Container[object]) -> Any:
    """Give a fate's name as it is among the `known` ones, so that users may type its slashes. Any other stays."""
    is_renamed = isinstance(name, str) and name not in known and without_slashes(name) in known
    return without_slashes(name) if is_renamed else name


def one_of(name: Any, known: list[Any], where: str) -> Any:
    """Give a name as it is among the `known` ones, or refuse it."""
    if (name := as_stored(name, known)) not in known:
        raise unknown(name, where, [each for each in known if each != ""])
    return name


def as_mask(values: Any, names: pd.Index) -> np.ndarray | None:
    """Read a boolean for each of the cells or genes, by name if they have names. Give `None` for anything else.

    In a nullable mask, a missing value is false.
    """
    is_named = isinstance(values, pd.Series) and not values.index.equals(names) and values.index.is_unique
    if is_named and names.isin(values.index).all():
        values = values[names]
    if np.shape(values) != (len(names),):
        return None
    series = pd.Series(np.asarray(values))
    return series.isin([True]).to_numpy() if pd.api.types.infer_dtype(series) == "boolean" else None


def obs_column(adata: AnnData, key: str) -> pd.Series:
    """Read a column of `obs`."""
    return _column(adata.obs, key, "adata.obs")


def var_column(adata: AnnData, key: str) -> pd.Series:
    """Read a column of `var`."""
    return _column(adata.var, key, "adata.var")


def gene_names(adata: AnnData, gene_symbols: str | None) -> pd.Index:
    """Give the names by which the user knows the genes. A gene without a symbol keeps its name in `var_names`."""
    if gene_symbols is None:
        return adata.var_names
    symbols = var_column(adata, gene_symbols).astype(object)
    return pd.Index(np.where(symbols.isna(), adata.var_names.to_numpy(object), symbols.astype(str)), dtype=object)


def genes_named(adata: AnnData, names: str | Iterable[str], gene_symbols: str | None = None) -> np.ndarray:
    """Positions in `var` of one gene or several."""
    if gene_symbols is None:
        return _positions(adata.var_names, names, "var")
    symbols, positions = gene_names(adata, gene_symbols), []
    for name in as_names(names):
        found = np.flatnonzero(symbols == name) if name in symbols else np.flatnonzero(adata.var_names == name)
        if not len(found):
            raise unknown(name, f"adata.var[{gene_symbols!r}]", symbols)
        if len(found) > 1:
            raise ValueError(f"{name!r} is the symbol of {listing(adata.var_names[found])}. Name one of those.")
        positions.append(found[0])
    return np.array(positions, int)


def shown_names(adata: AnnData, genes: Iterable[str], gene_symbols: str | None) -> np.ndarray:
    """Give the symbols of genes that are stored by name. One that has been removed keeps its name."""
    genes = np.asarray(genes, object)
    if gene_symbols is None:
        return genes
    position = adata.var_names.get_indexer(pd.Index(genes.ravel())).reshape(genes.shape)
    return np.where(position >= 0, gene_names(adata, gene_symbols).to_numpy()[position], genes)


def cells_named(adata: AnnData, cells: CellNames) -> np.ndarray:
    """Positions in `obs` of a cell name, several names, a mask, or the cells that match `{column: value or values}`."""
    if isinstance(cells, Mapping):
        if not cells:
            raise ValueError("`{}` names no cells. Give `{column: value}`, or the cells' names.")
        rows = np.flatnonzero(np.logical_and.reduce([_matches(adata, *item) for item in cells.items()]))
    elif (mask := as_mask(cells, adata.obs_names)) is not None:
        rows = np.flatnonzero(mask)
    else:
        rows = _positions(adata.obs_names, cells, "obs")
    if not len(rows):
        raise ValueError(f"No cell matches {cells!r}.")
    return rows


def shuffle_by_name(adata: AnnData) -> np.ndarray:
    """All rows, in an arbitrary order that their names decide."""
    return np.argsort(pd.util.hash_array(adata.obs_names.to_numpy(object), categorize=False))


def check_unique(names: pd.Index, axis: str) -> None:
    """Refuse names that do not tell cells or genes apart."""
    if not names.is_unique:
        raise ValueError(
            f"adata.{axis}_names has duplicates ({listing(names[names.duplicated()].unique())}). "
            f"Run `adata.{axis}_names_make_unique()`."
        )


def _column(frame: Any, key: str, slot: str) -> pd.Series:
    if not isinstance(key, Hashable):
        raise ValueError(f"This takes the name of one column of {slot}, not a {type(key).__name__}.")
    if key not in frame.columns:
        raise unknown(key, slot, frame.columns)
    return computed(frame[[key]])[key]


def _positions(index: pd.Index, names: str | Iterable[str], axis: str) -> np.ndarray:
    check_unique(index, axis)
    wanted = as_names(names)
    positions = index.get_indexer(pd.Index(wanted, dtype=object))
    if (positions < 0).any():
        raise unknown(wanted[positions.argmin()], f"adata.{axis}_names", index)
    return positions


def _matches(adata: AnnData, key: str, values: Any) -> np.ndarray:
    column = obs_column(adata, key)
    present = list(column.dropna().unique())
    wanted = [one_of(value, present, f"adata.obs[{key!r}]") for value in as_names(values)]
    return column.isin(wanted).to_numpy()
