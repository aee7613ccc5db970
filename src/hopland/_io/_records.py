"""Records in `uns`: turn models into plain values, and read them back."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, get_args, get_type_hints

import numpy as np
from anndata import AnnData

from ._keys import CALLS
from ._lazy import computed, load_names
from ._migrations import FORMAT_VERSION, migrated, tool_of
from ._names import listing

_STORED_AS = {"preprocessing": "recipe"}  # Files know these fields by another name.


class Record(dict):
    """The fields of `uns[step]` in the current format. One that is missing raises an error with the remedy."""

    def __init__(self, step: str, stored: Mapping[str, Any]) -> None:
        super().__init__(stored)
        self.step = step

    def __missing__(self, field: str) -> Any:
        raise damaged(self.step, f"adata.uns[{self.step!r}] lacks {field!r}")

    def decode[T](self, field: str, kind: type[T]) -> T:
        """Rebuild the dataclass, array or scalar that was stored as a field."""
        try:
            return _decode(self[field], kind)
        except (KeyError, TypeError, AttributeError) as error:
            raise damaged(self.step, f"adata.uns[{self.step!r}][{field!r}] is incomplete") from error


def is_record(entry: Any) -> bool:
    """Whether hopland wrote this entry of `uns`."""
    return isinstance(entry, Mapping) and "format_version" in entry and not {"built_on", "slots"}.isdisjoint(entry)


def has(adata: AnnData, step: str) -> bool:
    """Whether a step's record is there."""
    return is_record(adata.uns.get(step))


def keys_of(adata: AnnData, tool: str) -> list[str]:
    """List the keys under which a tool has stored results. The tool is named by its default key."""
    return [key for key in adata.uns if has(adata, key) and tool_of(key, computed(adata.uns[key])) == tool]


def require(adata: AnnData, step: str, tool: str | None = None) -> Record:
    """Return `uns[step]`, or name the call that writes it. Where users name the step, `tool` is its default key."""
    stored = computed(adata.uns[step]) if has(adata, step) else None
    if stored is None or (tool is not None and tool_of(step, stored) not in (tool, None)):
        raise _missing(adata, step, tool or step)
    load_names(adata)
    if stored["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"adata.uns[{step!r}] has format version {stored['format_version']}, and this hopland reads up to "
            f"version {FORMAT_VERSION}. It was written by a newer release: upgrade hopland."
        )
    try:
        return Record(step, migrated(stored))
    except KeyError as error:
        raise damaged(step, f"adata.uns[{step!r}] lacks {error}") from None


def read[T](adata: AnnData, step: str, field: str, kind: type[T]) -> T:
    """Rebuild one field of a step's record."""
    return require(adata, step).decode(field, kind)


def read_slot(adata: AnnData, step: str, slot: str, name: str) -> Any:
    """Read an entry that a step wrote outside `uns`."""
    entries = getattr(adata, slot)
    if name not in getattr(entries, "columns", entries):
        require(adata, step)
        raise damaged(step, f"adata.{slot}[{name!r}] is gone, as happens in `concat` and `raw.to_adata()`")
    return computed(entries[[name]])[name] if slot in ("obs", "var") else computed(entries[name])


def damaged(step: str, cause: str) -> ValueError:
    """Make the error for a result that is no longer whole."""
    return ValueError(f"{cause}. Run `{_call(step)}` again.")


def same_result(one: AnnData, other: AnnData, step: str) -> bool:
    """Whether two objects hold one and the same run of a step, as a subset and its parent do."""
    return equal(computed(one.uns.get(step)), computed(other.uns.get(step)))


def encode(value: Any) -> Any:
    """Reduce dataclasses, mappings and lists to what h5ad and zarr can hold. `None` is left out."""
    if is_dataclass(value):
        value = {_STORED_AS.get(field.name, field.name): getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return np.array(value, dtype=object if all(isinstance(item, str) for item in value) else None)
    return value


def _decode(value: Any, kind: Any) -> Any:
    if isinstance(kind, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
        return None if value is None else _decode(value, kind)
    if value is None:
        raise KeyError(kind)
    if isinstance(kind, type) and is_dataclass(kind):
        hints, names = get_type_hints(kind), [field.name for field in fields(kind)]
        return kind(**{name: _decode(value.get(_STORED_AS.get(name, name)), hints[name]) for name in names})
    if kind is np.ndarray:
        return np.asarray(value)
    return kind(value) if kind in (bool, int, float, str) else value


def _missing(adata: AnnData, step: str, tool: str) -> ValueError:
    problem = "holds another tool's result" if has(adata, step) else "holds no result of hopland"
    if others := keys_of(adata, tool):
        remedy = f"`{_call(tool)}` has results under {listing(others)}: name one of those, or run it again."
    else:
        remedy = f"Run `{_call(tool)}` first."
    return ValueError(f"adata.uns[{step!r}] {problem}. {remedy}")


def _call(step: str) -> str:
    return CALLS.get(step, f"the tool with key_added={step!r}")


def equal(one: Any, other: Any) -> bool:
    """Whether two stored values are the same."""
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        return one.keys() == other.keys() and all(equal(one[key], other[key]) for key in one)
    return np.array_equal(one, other, equal_nan=np.asarray(one).dtype.kind == np.asarray(other).dtype.kind == "f")
