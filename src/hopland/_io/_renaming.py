"""Carry results over to fates that were renamed or merged, so that nothing is lost that is still true."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ._keys import COMPARISON, DELOREAN, DRIVERS, FATES, PERTURBATIONS, TERMINAL, TRENDS
from ._labels import read_labels
from ._profiles import TREND_MEASURES, trend_column
from ._records import has
from ._store import Result, dependants, stored_result
from ._terminals import storable

type NewNames = Mapping[str, str]
"""Each old name's new one. Several may have the same, if they were merged."""


def replacing_states(adata: AnnData, flow: list[Result], ends: Result, *also: str) -> list[Result]:
    """List what to write for new terminal states. If only their names are new, what was built on them stays.

    That is unless it was built on one of the steps that are `also` replaced.
    """
    if flow or not has(adata, TERMINAL) or TERMINAL not in adata.obs.columns:
        return [*flow, ends]
    old = read_labels(adata, TERMINAL)
    new = ends.slots["obs"][TERMINAL]
    if not np.array_equal(old.codes, new.codes):
        return [ends]
    names = dict(zip(old.categories, new.categories, strict=True))
    return [ends, *carried_over(adata, {TERMINAL: names} | {step: {} for step in also})]


def renamed_states(states: Result, names: NewNames, colors: Sequence[str], name_by: str) -> Result:
    """Call terminal states after the labels of the column `name_by`."""
    record = {**states.record, "names": _renamed(states.record["names"], names), "name_by": name_by}
    slots = {"obs": {key: _with_names(column, names) for key, column in states.slots["obs"].items()}}
    return replace(states, record=record, slots=slots, colors={TERMINAL: colors})


def carried_over(adata: AnnData, replaced: Mapping[str, NewNames]) -> list[Result]:
    """Give all that was built on the steps that are about to be `replaced`, under those steps' new names.

    A step without new names has changed in more than name, and what was built on it goes.
    """
    outdated = dependants(adata, [step for step, names in replaced.items() if not names])
    names_in: dict[str, NewNames] = {}  # for each step or entry that has the fates' names
    carried = []
    for step in dependants(adata, list(replaced)):
        if step in outdated:
            continue
        result = stored_result(adata, step)
        inherited = next((names_in[each] for each in result.built_on if each in names_in), {})
        names = replaced.get(step, inherited)
        if step in replaced or (result.tool == FATES and names):
            names_in |= dict.fromkeys([step, *(name for entries in result.slots.values() for name in entries)], names)
        if step not in replaced:
            carried.append(_RENAMERS[result.tool](result, names) if names and result.tool in _RENAMERS else result)
    return [result for result in carried if result is not None]


def _renamed(old: Sequence[str], names: NewNames) -> list[str]:
    """Rename lineages. Where a result is about the parts of a merged one, each is called "whole (part)"."""
    n_parts = Counter(names[name] for name in old if name in names)
    new = [names.get(name) or _part_of_renamed(name, names) for name in old]
    return storable(f"{whole} ({part})" if n_parts[whole] > 1 else whole for part, whole in zip(old, new, strict=True))


def _part_of_renamed(name: str, names: NewNames) -> str:
    """Carry "whole (part)" over to the whole's new name."""
    wholes = [whole for whole in names if name.startswith(f"{whole} (")]
    return names[wholes[0]] + name.removeprefix(wholes[0]) if wholes else name


def _with_names(entry: Any, names: NewNames) -> Any:
    """Rename the columns of a table, or the categories of a column."""
    if isinstance(entry, pd.DataFrame):
        return entry.set_axis(_renamed(list(entry.columns), names), axis=1)
    if pd.api.types.is_numeric_dtype(entry):
        return entry
    labels = pd.Categorical(entry)
    return labels.rename_categories(_renamed(list(labels.categories), names))


def _members(old: Sequence[str], names: NewNames) -> pd.DataFrame:
    """Give old fates × new fates, true where the one is part of the other."""
    new = [names.get(name, name) for name in old]
    return pd.get_dummies(pd.Categorical(new, pd.unique(np.array(new, object))))


def _entries(result: Result, names: NewNames) -> dict[str, dict[str, Any]]:
    return {
        slot: {key: _with_names(entry, names) for key, entry in held.items()} for slot, held in result.slots.items()
    }


def _fates(result: Result, names: NewNames) -> Result:
    record = {**result.record, "names": _renamed(result.record["names"], names)}
    return replace(result, record=record, slots=_entries(result, names))


def _lineages(result: Result, names: NewNames) -> Result:
    return replace(result, record={**result.record, "lineages": _renamed(result.record["lineages"], names)})


def _comparison(result: Result, names: NewNames) -> Result:
    return replace(_lineages(result, names), slots=_entries(result, names))


def _trends(result: Result, names: NewNames) -> Result:
    renamed = _lineages(result, names)
    old = list(result.record["lineages"])
    new = list(renamed.record["lineages"])
    columns = {
        trend_column(result.step, measure, before, old): trend_column(result.step, measure, after, new)
        for measure in TREND_MEASURES
        for before, after in zip(old, new, strict=True)
    }
    var = {columns.get(name, name): values for name, values in result.slots["var"].items()}
    return replace(renamed, slots=result.slots | {"var": var})


def _drivers(result: Result, names: NewNames) -> Result | None:
    """Keep the branches that do not cut through a merged fate."""
    members = _members(result.record["fates"], names)
    n_parts = result.record["sides"] @ members.to_numpy(int)
    is_whole = ((n_parts == 0) | (n_parts == members.sum().to_numpy())).all(axis=(1, 2))
    rows = is_whole[result.record["table"]["branch"]]
    if not rows.any():
        return None
    table = {name: values[rows] for name, values in result.record["table"].items()}
    table["branch"] = (np.cumsum(is_whole) - 1)[table["branch"]]
    changes = {"fates": list(members.columns), "sides": n_parts[is_whole] > 0, "table": table}
    return replace(result, record={**result.record, **changes})


def _perturbations(result: Result, names: NewNames) -> Result:
    """Add up the shares and shifts of merged fates. Their errors are not known."""
    old = pd.DataFrame(result.record["table"], columns=result.record["columns"])
    fates = [column.removeprefix("shift_") for column in old.columns if column.startswith("shift_")]
    table = old[[column for column in old.columns if column.partition("_")[0] not in ("baseline", "shift", "error")]]
    for name, is_part in _members(fates, names).items():
        for measure in ("baseline", "shift", "error"):
            parts = old[[f"{measure}_{fate}" for fate in np.array(fates)[is_part]]]
            is_known = measure != "error" or parts.shape[1] == 1
            table = table.assign(**{f"{measure}_{name}": parts.sum(axis=1, skipna=False) if is_known else np.nan})
    table["effect"] = (table.filter(regex="^shift_").abs().sum(axis=1, skipna=False) + table["blocked"].abs()) / 2
    return replace(result, record={**result.record, "columns": list(table.columns), "table": table.to_numpy()})


_RENAMERS: dict[str | None, Any] = {
    FATES: _fates,
    DELOREAN: _lineages,
    COMPARISON: _comparison,
    TRENDS: _trends,
    DRIVERS: _drivers,
    PERTURBATIONS: _perturbations,
}
