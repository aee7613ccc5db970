"""The tables of a comparison between conditions."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io
from .._trends import Estimates, adjusted

_TABLES = ("pace", "lag", "fates", "genes", "states")


def comparison(
    adata: AnnData,
    what: Literal["pace", "lag", "fates", "genes", "states"] = "genes",
    *,
    key: str = _io.COMPARISON,
    gene_symbols: str | None = None,
) -> pd.DataFrame:
    """Tabulate how each condition differs from the control.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.compare`.
    what
        `"pace"`: the ratio of the condition's speed to the control's. `"lag"`: how far it is ahead at each capture
        time, in the units of the times. `"fates"`: the change in each fate's share. `"genes"`: each gene's
        difference in log expression over all cells, with a test of whether it differs anywhere. `"states"`: its
        difference in each lineage and period that was tested.
    key
        The `key_added` of the comparison.
    gene_symbols
        Column of `var` with the names to give the genes by.

    Returns
    -------
    One row for each `condition` and `feature`, which is "pace", a time, a fate or a gene. Genes come with the most
    significant first. What the data cannot give is NaN.

    `estimate`, `lower`, `upper`
        The effect and its 95% interval.
    `pvalue`, `fdr`
        The test against no difference, and its Benjamini–Hochberg adjustment within the condition; for the pace,
        over the conditions.
    `onset`
        For the pace, the capture time from which the condition draws ahead or falls behind, unless p ≥ 0.05.
    `lineages`, `start`, `stop`
        For genes, where the evidence is strongest; for states, where the row was tested. These are the fates that
        the cells there head for, or "all", and the pseudotimes between which 90% of them lie.
    `local_estimate`
        For genes, the difference there.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> adata.obs["culture"] = [f"{'ab'[i % 2]}{i % 6}" for i in range(adata.n_obs)]
    >>> adata.obs["arm"] = adata.obs["culture"].str[0]
    >>> hl.tl.compare(adata, "arm", sample_key="culture", control="a", pseudotime_key="true_time", time_key="time")
    >>> hl.get.comparison(adata, "lag")["feature"].tolist()
    [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]
    """
    _io.check_choice("what", what, _TABLES)
    record = _io.require(adata, key, _io.COMPARISON)
    if what == "pace":
        table = _long(record, record["pace"], ["pace"], onset=record["pace"]["onset"])
        return table.assign(fdr=adjusted(table["pvalue"].to_numpy()))
    if what == "lag":
        return _long(record, record["lag"], record["lag"]["times"]).dropna(subset="estimate", ignore_index=True)
    if what == "fates":
        if record.get("lineage_key") is None:
            raise ValueError("The comparison had no fates. Run `hl.tl.fates(adata)`, and then `hl.tl.compare` again.")
        return _long(record, record["fates"], record["lineages"])

    genes, states = _io.shown_names(adata, record["genes"]["names"], gene_symbols), record["states"]
    names = np.asarray(record["lineages"])
    places = {
        "lineages": np.array(["all" if row.all() else ", ".join(names[row]) for row in states["lineages"]], object),
        "start": states["periods"][:, 0],
        "stop": states["periods"][:, 1],
    }
    if what == "states":
        n_conditions, n_tests, n_genes = states["estimate"].shape
        where = {name: np.tile(np.repeat(values, n_genes), n_conditions) for name, values in places.items()}
        return _long(record, states, np.tile(genes, n_tests), **where).dropna(subset="estimate", ignore_index=True)
    strongest = record["genes"]["strongest"]
    table = _long(
        record,
        {name: states[name][:, 0] for name in Estimates._fields} | {"pvalue": record["genes"]["pvalue"]},
        genes,
        **{name: values[strongest] for name, values in places.items()},
        local_estimate=np.take_along_axis(states["estimate"], strongest[:, None], axis=1),
    )
    order = np.lexsort((-table["estimate"].abs(), table["pvalue"], table["condition"].cat.codes))
    return table.iloc[order].reset_index(drop=True)


def _long(record: _io.Record, estimates: Any, features: Any, **more: np.ndarray) -> pd.DataFrame:
    """Lay out arrays that have a row for each condition."""
    conditions = pd.Index(record["conditions"][1:])
    columns = {name: np.asarray(estimates[name], float).reshape(len(conditions), -1) for name in Estimates._fields}
    columns |= {"fdr": np.array([adjusted(row) for row in columns["pvalue"]]), **more}
    labels = {
        "condition": pd.Categorical.from_codes(np.repeat(np.arange(len(conditions)), len(features)), conditions),
        "feature": np.tile(features, len(conditions)).tolist(),
    }
    return pd.DataFrame(labels | {name: np.ravel(values) for name, values in columns.items()})
