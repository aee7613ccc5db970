"""Write results, and clear what they outdate. Nothing is replaced or removed that hopland did not write."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._feedback import log
from ._keys import CALLS, CHN, DELOREAN, LANDSCAPE, PROJECTION
from ._lazy import computed, load_tables
from ._migrations import FORMAT_VERSION, dependencies, tool_of
from ._names import listing
from ._records import encode, equal, has, is_record, read_slot, require

_SLOTS = ("obs", "var", "obsm", "varm", "obsp", "varp", "layers")


@dataclass(frozen=True)
class Result:
    """What a step stores: a record in `uns[step]`, and entries of other slots, as `{"obs": {"name": values}}`."""

    step: str
    record: Mapping[str, Any]  # arrays, scalars, and mappings and dataclasses of them
    slots: dict[str, dict[str, Any]]
    built_on: Sequence[str] = ()  # the steps, or single entries, that it used
    tool: str | None = None  # the step's default key, if `key_added` may change it
    colors: Mapping[str, Sequence[str]] = field(default_factory=dict)  # for columns of `obs`


def write(adata: AnnData, *results: Result, outdates: Iterable[str] = (), copy: bool = False) -> AnnData | None:
    """Store all results or, if anything goes wrong, none. Return what a tool returns.

    Their earlier runs go first, with the steps in `outdates` and all that was built on either.
    """
    for result in results:
        check_key(adata, result.step, result.tool or result.step, **result.slots)
    if copy:
        adata = adata.to_memory(copy=True) if adata.isbacked else adata.copy()
    adata.uns = dict(adata.uns)  # This turns a view into an object of its own, so its parent is untouched.
    load_tables(adata)
    before = {slot: _shallow_copy(getattr(adata, slot)) for slot in (*_SLOTS, "uns")}
    try:
        for step in (*(result.step for result in results), *outdates):
            _clear(adata, step)
        for result in results:
            _store(adata, result)
    except BaseException:
        for slot, entries in before.items():
            setattr(adata, slot, entries)
        raise
    if cleared := [step for step, entry in before["uns"].items() if is_record(entry) and step not in adata.uns]:
        log(f"cleared {listing(cleared, 20)}, which rested on what has been replaced")
    return adata if copy else None


def is_stored(adata: AnnData, result: Result) -> bool:
    """Whether this very result is there already, so that writing it would only clear what was built on it."""
    if not has(adata, result.step) or not equal(computed(adata.uns[result.step]), _record(result)):
        return False
    return all(
        name in _entries(adata, slot) and equal(np.asarray(computed(getattr(adata, slot)[name])), values)
        for slot, entries in result.slots.items()
        for name, values in entries.items()
    )


def stored_result(adata: AnnData, step: str) -> Result:
    """Read a step's record and entries back, in the current format, so that they can be written again."""
    record = require(adata, step)
    slots = {
        slot: {name: read_slot(adata, step, slot, name) for name in record["slots"][slot] if name in names}
        for slot, owned in _owned(adata, step).items()
        if (names := owned & _entries(adata, slot))
    }
    columns = [name for name in slots.get("obs", ()) if f"{name}_colors" in adata.uns]
    colors = {name: list(computed(adata.uns[f"{name}_colors"])) for name in columns}
    return Result(step, record, slots, sorted(dependencies(record)), tool_of(step, record), colors)


def dependants(adata: AnnData, steps: Sequence[str]) -> list[str]:
    """List those of the `steps` that are stored and all that was built on them, each after what it was built on."""
    found = [step for step in steps if has(adata, step)]
    for step in found:
        written = {step}.union(*_owned(adata, step).values())
        found += [
            other
            for other in adata.uns
            if has(adata, other) and other not in found and written & dependencies(adata.uns[other])
        ]
    return found


def check_key(adata: AnnData, key: str, tool: str, **slots: Iterable[str]) -> None:
    """Refuse a `key_added` that files cannot hold, or whose results would replace the user's data or another tool's.

    `tool` is the default key, and `slots` lists the entries that would be written.
    """
    if not isinstance(key, str) or key.strip() in ("", ".", "..", "_index") or "/" in key:
        raise ValueError(f"`key_added` must be a name without '/', not {key!r}.")
    other = key if key in CALLS else tool_of(key, computed(adata.uns[key])) if has(adata, key) else tool
    if other not in (tool, None):
        raise ValueError(f"`key_added={key!r}` holds the results of `{CALLS[str(other)]}`. Choose another.")
    taken = [f"adata.uns[{key!r}]"] if key in adata.uns and not has(adata, key) and not _bears_our_name(key) else []
    if key != tool:
        for slot, names in slots.items():
            foreign = _entries(adata, slot).difference(
                *(_owned(adata, step).get(slot, ()) for step in (key, PROJECTION))
            )
            taken += [f"adata.{slot}[{name!r}]" for name in foreign.intersection(names)]
    if taken:
        raise ValueError(
            f"The results would replace {', '.join(sorted(taken))}, which this tool did not write. "
            "Choose another `key_added`, or remove that first."
        )


def _store(adata: AnnData, result: Result) -> None:
    for slot, entries in result.slots.items():
        if slot == "var":  # With many lineages, there are more columns than pandas likes to insert one by one.
            added = pd.DataFrame(entries, adata.var_names)
            adata.var = pd.concat([computed(adata.var).drop(columns=added.columns, errors="ignore"), added], axis=1)
            continue
        for name, values in entries.items():
            getattr(adata, slot)[name] = values
    adata.uns.update({f"{name}_colors": encode(colors) for name, colors in result.colors.items()})
    adata.uns[result.step] = _record(result)


def _record(result: Result) -> dict[str, Any]:
    return encode(result.record) | {
        "format_version": FORMAT_VERSION,
        "tool": result.tool or result.step,
        "built_on": encode(list(result.built_on)),
        "slots": {slot: encode(list(entries)) for slot, entries in result.slots.items() if entries},
    }


def _clear(adata: AnnData, step: str) -> None:
    gone, owned = {step}, _owned(adata, step)
    if has(adata, step):
        del adata.uns[step]
    others = [other for other in adata.uns if has(adata, other)]
    for slot, names in owned.items():
        gone.update(names)
        # `project` and the fits write to the same places, and the later result must survive the earlier's removal.
        for name in names.difference(*(_owned(adata, other).get(slot, ()) for other in others)):
            if name in _entries(adata, slot):
                del getattr(adata, slot)[name]
            adata.uns.pop(f"{name}_colors", None)
    for other in others:
        if has(adata, other) and gone.intersection(dependencies(adata.uns[other])):
            _clear(adata, other)


def _owned(adata: AnnData, step: str) -> dict[str, set[str]]:
    """List what a step wrote. A record is believed only for names that the step could have made."""
    record = adata.uns[step] if has(adata, step) else {}
    slots = computed(record.get("slots"))
    keys = computed(record.get("keys", (DELOREAN, LANDSCAPE))) if step == PROJECTION else (step,)

    def is_own(name: str) -> bool:
        stem = name.removeprefix("X_")
        has_key = any(stem == key or stem.startswith(f"{key}_") for key in keys)
        return has_key or (step in CALLS and _bears_our_name(stem))

    listed = slots.items() if isinstance(slots, Mapping) else ()
    return {slot: set(filter(is_own, map(str, names))) for slot, names in listed if slot in _SLOTS}


def _bears_our_name(name: str) -> bool:
    return name.split("_")[0] in ("hopland", CHN, DELOREAN)


def _entries(adata: AnnData, slot: str) -> set[str]:
    entries = getattr(adata, slot)
    return set(getattr(entries, "columns", entries))


def _shallow_copy(entries: Any) -> Any:
    return entries.copy(deep=False) if hasattr(entries, "columns") else dict(entries)
