"""Score the terminal states and the fate probabilities, and rewrite the tables of docs/fates.md.

    python benchmarks/fates.py DATA                                          # hopland and the plain baselines
    python benchmarks/fates.py DATA Palantir CellRank "CellRank + moscot"    # the peers, which need no hopland

DATA is the folder of docs/accuracy.md. Scores are kept in fates.json.
"""

import sys
from functools import lru_cache, partial

import numpy as np
import pandas as pd
import peers
from common import (
    SEEDS,
    TISSUES,
    Table,
    by_lineage,
    fate_names,
    fill,
    formatted,
    keep,
    kept_scores,
    lineages,
    load,
    parse,
    sampled,
    subsample,
)

REAL = list(TISSUES)
MOST_CELLS = 1500  # CellRank's search for terminal states is cubic in the number of cells, without PETSc
# name: (lineages, cells, spread of the growth rates)
SMALL = {f"{k} lineages": (k, MOST_CELLS, 0) for k in (2, 3, 5, 8)}
LARGE = {f"{k} lineages, {1000 * k:,} cells": (k, 1000 * k, 0) for k in (8, 12, 20)}
ODDS = {
    "3 lineages": (3, 2100, 0),
    "6 lineages": (6, 4200, 0),
    "4 lineages, growing": (4, 2800, 1.5),
    "6 lineages, growing": (6, 4200, 1.5),
}


def hopland(adata, ends=None, *, growth=True):
    import hopland as hl

    adata.obs["end"] = ends
    hl.tl.flow(
        adata,
        "time" if "time" in adata.obs else None,
        terminal_states=None if ends is None else "end",
        growth_key="growth" if growth and "growth" in adata.obs else None,
    )
    hl.tl.fates(adata)
    return adata.obsm["hopland_fates"]


OURS = {
    "hopland": hopland,
    "states found": lambda adata, _: hopland(adata),
    "no growth": partial(hopland, growth=False),
    "Transport": peers.transport_fates,
    "Nearest centre": peers.nearest_centre,
    "Overall shares": peers.overall_shares,
}
PEERS = {"Palantir": peers.palantir_fates, "CellRank": peers.cellrank_fates, "CellRank + moscot": peers.moscot_fates}
NEED_TIMES = {"Transport", "CellRank + moscot"}


def run(column, adata, ends=None):
    """Give a method's fate probabilities. A peer that fails gives none, and so finds no lineage."""
    try:
        return (OURS | PEERS)[column](adata.copy(), ends)
    except (ValueError, RuntimeError, IndexError, KeyError, np.linalg.LinAlgError) as error:
        if column in OURS:
            raise
        print(f"{column} failed: {error!r}", file=sys.stderr)
        return pd.DataFrame(index=adata.obs_names)


def recalls(likeliest, lineage):
    return (likeliest == lineage).groupby(lineage).mean()


def found(column, adata, lineage):
    """Give each lineage's recall, and the number of fates."""
    fates = run(column, adata)
    likeliest = fates.idxmax(axis=1).map(fate_names(fates, lineage)) if fates.shape[1] else ""
    return recalls(likeliest, lineage), fates.shape[1]


def real_draws(data, row, column):
    """Give the subsamples that a method can run on, each with its labels."""
    adata, answers = load(data / f"{row}.h5ad")
    if column in NEED_TIMES and not ("time" in adata.obs and adata.obs["time"].notna().all()):
        return []
    parts = [subsample(adata, seed, MOST_CELLS) for seed in SEEDS]
    return [(part, lineages(answers)[part.obs_names]) for part in parts]


def real_recall(data, row, column):
    results = [found(column, *draw) for draw in real_draws(data, row, column)]
    if results:
        keep("fates", "Numbers of fates", column, row, [n_fates for _, n_fates in results])
    return [recall.mean() for recall, _ in results] or None


def real_given(data, row, column):
    scores = []
    for seed, (adata, lineage) in zip(SEEDS, real_draws(data, row, column), strict=False):
        given = np.random.default_rng([seed, 1]).random(adata.n_obs) < 0.5
        fates = run(column, adata, lineage.where(given))
        scores.append(recalls(fates.idxmax(axis=1)[~given], lineage[~given]).mean() if fates.shape[1] else np.nan)
    return scores or None


def circuits_found(data, row, column):
    if row in LARGE and column in PEERS:
        return None
    scores = []
    for seed in SEEDS:
        _, adata, answers = sampled(data, seed, *(SMALL | LARGE)[row])
        lineage = lineages(answers)
        recall, n_fates = found(column, adata, lineage.where(lineage.map(lineage.value_counts()) >= 25))
        scores.append(2 * (recall >= 0.7).sum() / (n_fates + len(recall)))
    return scores


def last_cells(answers):
    return lineages(answers).where(answers.obs["time"] == answers.obs["time"].max())


@lru_cache(len(SEEDS))
def true_odds(data, seed, *design):
    """Run 400 undecided cells to their ends, 100 times each."""
    drawn, _, answers = sampled(data, seed, *design)
    undecided = answers[answers.obs["lineage"].isna()][:400]
    odds = pd.DataFrame(drawn.fate_odds(np.array(undecided.obsm["state"]), 100), undecided.obs_names, drawn.lineages)
    return odds.div(odds.sum(axis=1), axis=0).dropna()


def odds_error(data, row, column):
    errors = []
    for seed in SEEDS:
        (_, adata, answers), truth = sampled(data, seed, *ODDS[row]), true_odds(data, seed, *ODDS[row])
        fates = run(column, adata, last_cells(answers))
        if column == "states found":
            fates = by_lineage(fates, fate_names(fates, lineages(answers)))
        overlap = np.minimum(fates.reindex_like(truth).fillna(0), truth).sum(axis=1).mean()
        errors.append(1 - overlap if fates.shape[1] else np.nan)
    return errors


PLAIN = ["Transport", "Nearest centre"]
TABLES = [
    Table("Lineages found in real data", real_recall, REAL, ["hopland", *PEERS], style="{:.2f}"),
    Table("Lineages found in circuits", circuits_found, [*SMALL, *LARGE], ["hopland", *PEERS], "Circuit", "{:.2f}"),
    Table("Given states in real data", real_given, REAL, ["hopland", *PLAIN, *PEERS], style="{:.2f}"),
    Table(
        "Odds of undecided cells",
        odds_error,
        list(ODDS),
        ["hopland", "states found", "no growth", *PLAIN, "Overall shares", "Palantir", "CellRank + moscot"],
        "Circuit",
        best="min",
    ),
]


def with_counts(page, table):
    """Put the numbers of fates beside the recall, since a method that finds more of them has it easier."""
    cells = formatted(page, table)
    if table is TABLES[0]:
        for column, rows in kept_scores(page).get("Numbers of fates", {}).items():
            for row, counts in rows.items():
                cells.loc[row, column] += f" ({'–'.join(map(str, sorted({min(counts), max(counts)})))})"
    return cells


def main():
    arguments = parse(__doc__, [table.title for table in TABLES], OURS | PEERS, list(OURS))
    fill("fates", TABLES, arguments, with_counts)


if __name__ == "__main__":
    main()
