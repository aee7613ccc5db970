"""The genes that decide each branch."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .. import _io


def drivers(adata: AnnData, fate: str | None = None, *, gene_symbols: str | None = None) -> pd.DataFrame:
    """Rank the genes that decide the branches on the way to a fate, the likeliest deciders first.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.drivers`.
    fate
        The fate. Each gene that is higher on its side of some branch is listed once, for the branch where it scores
        best. Without a fate, all genes that differ are listed for every branch.
    gene_symbols
        Column of `var` with the names to give the genes by.

    Returns
    -------
    One row a gene, with `rank` from 1 and

    `branch`, `towards`
        The branch, as :func:`~hopland.get.lineage_tree` names it, and the side on which the gene is higher.
    `kind`
        `"decider"` if its score is at least a quarter of the best on its side, else `"marker"`.
    `score`
        Its `influence`, times a factor from 0 to 1 that grows with its `lead`.
    `influence`
        Its share in the difference between the sides, over all genes, as far as the regulation explains that.
    `difference`
        Its largest difference between the sides, in SDs of the cells' noise.
    `onset`, `onset_sd`
        The pseudotime at which it reaches half of that, and the SD over resampled cells.
    `lead`
        How much earlier that is than for the median gene on its side.
    `stability`
        The share of resamples in which it is of the same kind.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> hl.tl.pseudotime(adata)
    >>> hl.tl.fates(adata, name_by="lineage")
    >>> hl.tl.drivers(adata)
    >>> hl.get.drivers(adata, "A").index[0].startswith("A_")
    True
    """
    record = _io.require(adata, _io.DRIVERS)
    names, stored = list(record["fates"]), record["table"]
    fate = None if fate is None else _io.one_of(fate, names, "the fates")
    sides = np.array([[", ".join(np.array(names)[side]) for side in branch] for branch in record["sides"]], object)
    branch, side = stored["branch"], stored["side"]
    table = pd.DataFrame(
        {
            "branch": (sides[:, 0] + " | " + sides[:, 1])[branch],
            "towards": sides[branch, side],
            "kind": pd.Categorical.from_codes(stored["decides"].astype(int), pd.Index(["marker", "decider"])),
        }
        | {
            name: stored[name]
            for name in ("score", "influence", "difference", "onset", "onset_sd", "lead", "stability")
        },
        pd.Index(record["genes"][stored["gene"]], name="gene"),
    )
    if fate is not None:
        table = table[record["sides"][branch, side, names.index(fate)]]
    table = table.sort_values(["kind", "score", "difference"], ascending=False, kind="stable")
    table = table if fate is None else table[~table.index.duplicated()]
    table.insert(0, "rank", np.arange(1, len(table) + 1))
    return table.set_axis(pd.Index(_io.shown_names(adata, table.index, gene_symbols), name="gene"))
