"""Fit the weights of the evidence for terminal states, test them on other tissues, and rewrite docs/fates.md's tables.

    python benchmarks/terminal_states.py DATA

DATA is the folder of docs/accuracy.md. It also prints the weights from all sets, to compare with `_flow/_ends.py`.
"""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
from common import SEEDS, TISSUES, lineages, load, parse, publish, subsample
from joblib import Parallel, delayed

import hopland as hl
from hopland._fitting import current_flow
from hopland._flow._ends import WEIGHTS, Evidence

HELD_OUT, CALIBRATION = "Tissues that the weights have not seen", "How far to trust the support"
TUNING_SEEDS = range(5)
N_TRIED, N_KEPT, N_SPLITS = 800, 40, 10
# The weights that are tried scatter about these, and give a candidate like BORDERLINE about even odds.
CENTRE = Evidence(separation=3, contrast=3, distinctness=3, size=1, progress=1, vanishing=-2, rivals=-1, constant=0)
BORDERLINE = Evidence(*np.log([0.7, 2.2, 2.5, 1.6, 0.7]), vanishing=0, rivals=np.log(2), constant=0)


class Run:
    """One draw of a tissue, whose ends can be chosen again with other weights."""

    def __init__(self, adata, lineage, most_fates):
        hl.tl.flow(adata, "time" if "time" in adata.obs else None)
        fitted = current_flow(adata)
        self.search, self.chain, self.lineage = fitted.search, fitted.flow.chain, lineage.to_numpy()
        self.most_fates = most_fates
        self.recall = cache(self._recall)
        for method in ("_evidence", "_odds_of_structure"):  # Neither depends on the weights.
            vars(self.search)[method] = cache(getattr(self.search, method))

    def score(self, weights):
        candidates = self.search.candidates(Evidence(*weights))
        return self.recall(tuple(sorted(candidates.landmarks[candidates.accepted])))

    def plain_score(self):
        """Take the three landmarks that lie furthest from any later one."""
        return self.recall(tuple(np.argsort(-self.search._isolation)[: min(3, self.most_fates)]))

    def _recall(self, ends):
        """Give the mean recall of the lineages, or 0 for more fates than the tissue has."""
        if len(ends) > self.most_fates:
            return 0.0
        absorption = self.search.regions(np.array(ends))[:, None] == np.arange(len(ends))
        fate = replace(self.chain, absorption=absorption * 1.0).fate_probabilities.argmax(axis=1)
        cells = pd.crosstab(fate[self.search.states.landmark], self.lineage)
        right = cells.max(axis=1).groupby(cells.idxmax(axis=1)).sum()
        return (right / cells.sum()).fillna(0).mean()

    def verdicts(self):
        """Give each candidate's support, whether its cells have a lineage, and whether it is that lineage's best."""
        candidates, states = self.search.candidates(), self.search.states
        around = self.lineage[states.sample[states.vicinity[candidates.landmarks, : states.n_averaged]]]
        label = pd.DataFrame(around).fillna("").mode(axis=1)[0]
        is_first = label.ne("") & ~label.duplicated()
        return pd.DataFrame({"support": candidates.support, "labelled": label.ne(""), "first": is_first})


def runs_of(data, tissue, seeds):
    """Give the whole set, the set without its times, and draws of 80% of its cells and, if there are many, genes."""
    adata, answers = load(data / f"{tissue}.h5ad")
    draws = [adata.copy()]
    if "time" in adata.obs:
        draws.append(adata.copy())
        del draws[-1].obs["time"]
    for seed in seeds:
        genes = np.random.default_rng(seed).random(adata.n_vars) < (0.8 if adata.n_vars > 200 else 1)
        draws.append(subsample(adata[:, genes], seed))
    return [Run(draw, lineages(answers)[draw.obs_names], TISSUES[tissue]) for draw in draws]


def mean_scores(runs, weights):
    return np.array([np.mean([run.score(each) for run in runs]) for each in weights])


def tried_weights(rng):
    weights = np.array(CENTRE) * rng.lognormal(0, 0.4, (N_TRIED, len(CENTRE)))
    weights[:, -1] = rng.normal(-weights @ BORDERLINE, 0.7)
    return weights


def fitted_weights(tried, scores):
    """Average the best of the weights. The very best would fit the noise of so few tissues."""
    return tried[np.argsort(-scores.mean(axis=1).to_numpy())[:N_KEPT]].mean(axis=0)


def held_out(data, runs):
    rng = np.random.default_rng(SEEDS[0])
    tried = tried_weights(rng)
    jobs = [
        delayed(lambda tissue: mean_scores(runs_of(data, tissue, TUNING_SEEDS), tried))(tissue) for tissue in TISSUES
    ]
    scores = pd.DataFrame(dict(zip(TISSUES, Parallel(-1)(jobs), strict=True)))
    print("From all sets:", Evidence(*fitted_weights(tried, scores).round(1).tolist()))

    halves = [half for _ in range(N_SPLITS) for half in np.split(rng.permutation(list(TISSUES)), 2)]
    weights = [fitted_weights(tried, scores[half]) for half in halves]
    rows = {}
    for tissue, draws in runs.items():
        by_half, is_seen = mean_scores(draws, weights), np.array([tissue in half for half in halves])
        rows[tissue] = {
            "hopland's weights": mean_scores(draws, [WEIGHTS])[0],
            "From a half with it": by_half[is_seen].mean(),
            "From the other half": by_half[~is_seen].mean(),
            "Three peaks": np.mean([run.plain_score() for run in draws]),
        }
    table = pd.DataFrame(rows).T
    table.loc["**mean**"] = table.mean()
    return table.map("{:.3f}".format).rename_axis("Data set")


def calibration(_, runs):
    verdicts = pd.concat(run.verdicts() for draws in runs.values() for run in draws)
    bins = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]
    labels = [f"{low:g} to {high:g}" for low, high in pairwise(bins)]
    groups = verdicts.groupby(pd.cut(verdicts["support"], bins, labels=labels, include_lowest=True), observed=True)
    table = {
        "Candidates": groups.size(),
        "Mean support": groups["support"].mean().map("{:.2f}".format),
        "The end of a lineage": groups["first"].mean().map("{:.0%}".format),
        "Among a lineage's cells": groups["labelled"].mean().map("{:.0%}".format),
    }
    return pd.DataFrame(table).rename_axis("Support")


def main():
    tables = {HELD_OUT: held_out, CALIBRATION: calibration}
    arguments = parse(__doc__, tables)
    runs = {tissue: runs_of(arguments.data, tissue, SEEDS) for tissue in TISSUES}
    for title in arguments.titles:
        publish("fates", title, tables[title](arguments.data, runs))


if __name__ == "__main__":
    main()
