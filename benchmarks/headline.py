"""Rewrite the README's table from the scores that the other benchmarks have kept.

python benchmarks/headline.py
"""

import pandas as pd
from common import kept_scores, means, publish

COLUMNS = ["hopland", "DeLorean", "DPT", "Palantir", "CellRank", "CellRank + moscot"]
# label: (page, table)
SCORES = {
    "Order from a root, circuits (Spearman)": ("accuracy", "Fresh circuits, root only"),
    "Order within a stage, circuits (0.5 is chance)": ("accuracy", "Fresh circuits, within stages"),
    "Order from a root, subsamples of 18 public sets": ("accuracy", "Other cells, genes and roots"),
    "Lineages found, circuits with 2 to 8 (F1)": ("fates", "Lineages found in circuits"),
    "Lineages found, subsamples of 14 public tissues (recall)": ("fates", "Lineages found in real data"),
    "Error of fate odds, circuits (less is better)": ("fates", "Odds of undecided cells"),
}
JOBS = {
    "hopland": ["tl.flow", "tl.pseudotime", "tl.fates"],
    "DeLorean": ["tl.delorean"],
    "DPT": ["Scanpy, PCA to DPT"],
    "Palantir": ["Palantir"],
    "CellRank": ["CellRank on DPT"],
    "CellRank + moscot": ["CellRank with moscot"],
}


def score_rows():
    for label, (page, title) in SCORES.items():
        scores = means(page, title).filter(COLUMNS)
        # Methods that ran on under half of the rows are left out, and then the rows that another did not run on.
        shared = scores.dropna(axis=1, thresh=len(scores) // 2).dropna()
        yield f"[{label}](docs/{page}.md)", shared.mean().map("{:.2f}".format)


def speed_rows():
    if kept := kept_scores("speed"):
        results = pd.DataFrame([*kept.get("peers", []), *kept.get("cells", [])]).query("layout == 'sparse'")
        seconds = results.pivot(index="cells", columns="job", values="seconds").loc[10_000:]
        for n_cells, row in seconds.iterrows():
            totals = pd.Series({column: row.reindex(jobs).sum(skipna=False) for column, jobs in JOBS.items()})
            yield f"[Seconds for {n_cells:,} cells](docs/performance.md)", totals.dropna().map("{:.1f}".format)


if __name__ == "__main__":
    table = pd.DataFrame(dict([*score_rows(), *speed_rows()])).T.reindex(columns=COLUMNS).fillna("")
    publish("../README", "Headline figures", table.rename(columns={"hopland": "HopLand"}))
