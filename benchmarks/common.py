"""Read the data sets, keep the scores, and put them into the manual."""

import argparse
import json
import re
import runpy
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import anndata as ad
import numpy as np
import pandas as pd
import scipy.sparse as sp

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent / "docs"
SEEDS = (11, 12, 13)  # the settings were chosen on 0 to 4
# The sets with labelled lineages, and the most fates that each tissue can be said to have
TISSUES = {
    "guo2010_lineages": 4,
    "moignard2015": 3,
    "grn_hsc": 5,
    "packer2019": 10,
    "paul2015": 7,
    "pancreas2019": 4,
    "yang2017": 2,
    "ohnishi2014": 2,
    "fletcher2017": 3,
    "tyser2021": 5,
    "buenrostro2018": 6,
    "olsson2016": 5,
    "wilson2015": 4,
    "setty2016": 3,
}


def load(file):
    """Give what a method may see, and the file with its answers."""
    answers = ad.read_h5ad(file)
    return visible(answers), answers


def visible(answers):
    """Keep only the expression, the capture time and the root."""
    root = {"iroot": int(answers.uns["iroot"])}
    return ad.AnnData(answers.X.copy(), answers.obs.filter(["time"]), answers.var[[]], root)


def dense(adata):
    """Give the expression as a table. That of `to_df` would be sparse."""
    return pd.DataFrame(sp.csr_array(adata.X).toarray(), adata.obs_names, adata.var_names)


def lineages(answers):
    """Give the labels of the committed cells. The inner cell mass has yet to choose."""
    return answers.obs["lineage"].astype(object).replace("ICM", np.nan)


def subsample(adata, seed, most=np.inf):
    """Keep the root and 80% of the other cells, or about `most` if that is fewer."""
    root = adata.obs_names[adata.uns["iroot"]]
    kept = np.random.default_rng(seed).random(adata.n_obs) < min(0.8, most / adata.n_obs)
    part = adata[kept | (adata.obs_names == root)].copy()
    part.uns["iroot"] = part.obs_names.get_loc(root)
    return part


@lru_cache(len(SEEDS))
def sampled(data, seed, n_lineages, n_cells, growth):
    """Draw a gene circuit, what a method may see of its cells, and their answers.

    The simulator lies beside the data, in acceptance/circuit.py.
    """
    simulator = runpy.run_path(data.resolve().parent / "acceptance" / "circuit.py")["Circuit"]
    circuit = simulator(100 * seed + n_lineages, n_lineages, growth=growth)
    answers = circuit.sample(n_cells)
    adata = visible(answers)
    if growth:
        adata.obs["growth"] = answers.obs["growth"]
    return circuit, adata, answers


def fate_names(probabilities, lineage):
    """Name each fate after the commonest lineage of the labelled cells that it is likeliest for."""
    votes = pd.crosstab(probabilities.idxmax(axis=1), lineage)
    return votes.idxmax(axis=1).astype(object).reindex(probabilities.columns).fillna("unlabelled")


def by_lineage(table, names):
    """Sum the columns of the fates that have the same name."""
    return table.T.groupby(names.to_numpy()).sum().T


def publish(page, title, table):
    """Print a DataFrame of text, and let it replace the first table under a heading of a page."""
    rows = [[table.index.name or "", *table.columns], ["---", *["--:"] * table.shape[1]], *table.itertuples()]
    text = "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)
    print(f"\n## {title}\n\n{text}", flush=True)
    file = DOCS / f"{page}.md"
    first_table = rf"(## {re.escape(title)}\n(?:(?!\|).*\n)*)(?:\|.*\n)+"
    file.write_text(re.sub(first_table, lambda match: match[1] + text, file.read_text("utf-8"), count=1), "utf-8")


class Table(NamedTuple):
    """A table of the manual, with a row for each problem and a column for each method."""

    title: str
    score: Callable  # of the data folder, a row and a column: a number, a list of them, or None if it does not apply
    rows: Sequence[str]
    columns: Sequence[str]
    corner: str = "Data set"
    style: str = "{:.3f}"
    best: str = "max"
    averaged: bool = True


def kept_scores(page):
    file = HERE / f"{page}.json"
    return json.loads(file.read_text()) if file.exists() else {}


def keep(page, title, column, row, value):
    """Store one score, so that each method can be run alone, in an environment of its own."""
    scores = kept_scores(page)
    scores.setdefault(title, {}).setdefault(column, {})[row] = value
    (HERE / f"{page}.json").write_text(re.sub(r"\[[^]]*]", _on_one_line, json.dumps(scores, indent=1)) + "\n")


def _on_one_line(match):
    return json.dumps(json.loads(match[0]))


def means(page, title):
    """Give the kept scores as rows × methods, each the mean of its runs. A run that failed is left out."""
    columns = kept_scores(page).get(title, {})
    return pd.DataFrame(
        {
            column: {row: pd.Series(runs, dtype=float).mean() for row, runs in rows.items()}
            for column, rows in columns.items()
        }
    )


def formatted(page, table, more_columns=None):
    """Lay out the kept scores with their means, and the best of each row in bold."""
    values = pd.concat(
        [means(page, table.title).reindex(index=table.rows, columns=table.columns), more_columns], axis=1
    )
    if table.averaged:
        values.loc["**mean of the full rows**" if values.isna().any(axis=None) else "**mean**"] = values.dropna().mean()
    cells = values.map(table.style.format).mask(values.isna(), "–")
    best = cells.eq(values.agg(table.best, axis=1).map(table.style.format), axis=0)
    return cells.mask(best, "**" + cells + "**").rename_axis(table.corner)


def parse(usage, titles, methods=(), default=()):
    """Read the command line. `--only` picks tables by a word of their titles."""
    parser = argparse.ArgumentParser(description=usage, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default="", metavar="WORD", help="make only the tables with this in their titles")
    if methods:
        parser.add_argument("columns", nargs="*", default=default, help=f"any of {', '.join(map(repr, methods))}")
    arguments = parser.parse_args()
    if unknown := set(getattr(arguments, "columns", [])) - set(methods):
        parser.error(f"unknown columns: {', '.join(unknown)}")
    arguments.titles = [title for title in titles if arguments.only.lower() in title.lower()]
    if not arguments.titles:
        parser.error(f"no title has {arguments.only!r}; they are: {'; '.join(titles)}")
    warnings.simplefilter("ignore")
    return arguments


def fill(page, tables, arguments, layout=formatted):
    """Score the chosen columns of the chosen tables, and publish each table with all its kept columns."""
    for table in tables:
        if table.title not in arguments.titles:
            continue
        for row in table.rows:
            for column in (each for each in table.columns if each in arguments.columns):
                with redirect_stdout(sys.stderr):
                    value = table.score(arguments.data, row, column)
                if value is not None:
                    runs = [round(float(run), 4) if np.isfinite(run) else None for run in np.ravel(value)]
                    keep(page, table.title, column, row, runs if np.ndim(value) else runs[0])
        publish(page, table.title, layout(page, table))
