"""Score the order of cells on public time courses, and rewrite the tables of docs/accuracy.md.

    python benchmarks/accuracy.py DATA                    # hopland's columns
    python benchmarks/accuracy.py DATA DPT Palantir PC1   # the peers', which need no hopland

DATA is a folder of h5ad files with `obs["truth"]`, `uns["iroot"]` and, if a method may see labels, `obs["time"]`.
Scores are kept in accuracy.json, so each column can be run alone, in an environment of its own.
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from common import SEEDS, Table, fill, formatted, load, parse, sampled
from peers import dpt, first_component, palantir
from scipy.stats import pearsonr, spearmanr

# Table 1 of Guo and Zheng (2017): HopLand, and the best of the seven methods there.
PUBLISHED = {
    "synthetic1": (0.8997, 0.9224),
    "synthetic2": (0.9578, 0.9693),
    "synthetic3": (0.9159, 0.9159),
    "synthetic4": (0.9111, 0.9236),
    "synthetic5": (0.9261, 0.9488),
    "guo2010": (0.9230, 0.9401),
    "deng2014": (0.8198, 0.9655),
    "yan2013": (0.9129, 0.9776),
    "lps": (0.6712, 0.8899),
    "hsmm": (0.5716, 0.5716),
    "es_mef": (0.8712, 0.9035),
}
RECENT = ["klein2015", "chu2016", "semrau2017", "packer2019", "schlitzer2015", "kouno", "shalek"]
# name: (lineages, cells, spread of the growth rates)
CIRCUITS = {f"{k} lineages": (k, 2000, 0) for k in (2, 3, 5, 8)}


def hopland(adata, time_key, method="hopland", **options):
    import hopland as hl

    hl.tl.chn_fit(adata, time_key, method=method)
    if method == "paper":
        hl.tl.landscape(adata, method=method)
    hl.tl.pseudotime(adata, adata.obs_names[adata.uns["iroot"]], method=method, **options)
    return adata.obs["hopland_pseudotime"].to_numpy()


def delorean(adata, time_key):
    import hopland as hl

    hl.tl.delorean(adata, time_key)
    return adata.obs["delorean_pseudotime"].to_numpy()


OURS = {
    "hopland": hopland,
    "no energy": partial(hopland, energy_weight=0),
    "paper": partial(hopland, method="paper"),
    "DeLorean": delorean,
}
PEERS = {"DPT": dpt, "Palantir": palantir, "PC1": first_component}


def root_only(correlation, method, adata, truth):
    return correlation(method(adata, None), truth)[0]


def resampled(method, adata, truth):
    scores = []
    for rng in map(np.random.default_rng, SEEDS):
        rows = rng.permutation(adata.n_obs)[: int(0.75 * adata.n_obs)]
        part = adata[rows, np.sort(rng.permutation(adata.n_vars)[: int(0.85 * adata.n_vars)])].copy()
        part.uns = {"iroot": int(rng.choice(np.flatnonzero(truth[rows] <= np.quantile(truth[rows], 0.01))))}
        scores.append(root_only(spearmanr, method, part, truth[rows]))
    return np.mean(scores)


def all_labels(method, adata, truth):
    return pearsonr(method(adata, "time" if "time" in adata.obs else None), truth)[0]


def hidden_labels(method, adata, truth):
    if "time" not in adata.obs:
        return all_labels(method, adata, truth)
    hidden = np.random.default_rng(0).random(adata.n_obs) < 0.5
    adata.obs["time"] = adata.obs["time"].mask(hidden)
    return pearsonr(method(adata, "time")[hidden], truth[hidden])[0]


def within_merged_stages(method, adata, truth):
    stages, rank = np.unique(truth, return_inverse=True)
    adata.obs["time"] = np.asarray(pd.qcut(truth, 4, labels=False) if len(stages) > 15 else rank // 2, float)
    return within_stages(method, adata, truth)


def within_stages(method, adata, truth):
    labels, order = adata.obs["time"].to_numpy(), method(adata, "time")
    earlier, later = np.nonzero((labels[:, None] == labels) & (truth[:, None] < truth))
    return (1 + np.sign(order[later] - order[earlier]).mean()) / 2


def scored(protocol, column, adata, answers):
    """Run a method on expression, capture time and root alone. A peer that fails gets no score."""
    try:
        return protocol((OURS | PEERS)[column], adata.copy(), answers.obs["truth"].to_numpy(float))
    except (ValueError, RuntimeError, IndexError, KeyError) as error:
        if column in OURS:
            raise
        print(f"{column} failed: {error!r}", file=sys.stderr)
        return np.nan


def on_file(protocol, data, row, column):
    return scored(protocol, column, *load(data / f"{row}.h5ad"))


def on_circuits(protocol, data, row, column):
    return [scored(protocol, column, *sampled(data, seed, *CIRCUITS[row])[1:]) for seed in SEEDS]


PEARSON, SPEARMAN = partial(root_only, pearsonr), partial(root_only, spearmanr)
ROOTED, TIMED = ["hopland", "no energy", *PEERS], ["hopland", "no energy", "DeLorean", *PEERS]
TABLES = [
    Table("Fresh circuits, root only", partial(on_circuits, SPEARMAN), list(CIRCUITS), ROOTED, "Circuit"),
    Table("Fresh circuits, within stages", partial(on_circuits, within_stages), list(CIRCUITS), TIMED, "Circuit"),
    Table("The paper's sets, root only", partial(on_file, PEARSON), list(PUBLISHED), ROOTED),
    Table("The paper's sets, hidden labels", partial(on_file, hidden_labels), list(PUBLISHED), ROOTED[:2]),
    Table("The paper's sets, as published", partial(on_file, all_labels), list(PUBLISHED), ["hopland", "paper"]),
    Table("Further sets, root only", partial(on_file, SPEARMAN), RECENT, ROOTED),
    Table("Further sets, within merged stages", partial(on_file, within_merged_stages), RECENT, TIMED),
    Table(
        "Other cells, genes and roots",
        partial(on_file, resampled),
        [*PUBLISHED, *RECENT],
        ["hopland", "DPT", "Palantir"],
    ),
]


def with_published(page, table):
    published = pd.DataFrame(PUBLISHED, ["published", "best published"]).T
    return formatted(page, table, published if "paper" in table.columns else None)


def main():
    arguments = parse(__doc__, [table.title for table in TABLES], OURS | PEERS, list(OURS))
    fill("accuracy", TABLES, arguments, with_published)


if __name__ == "__main__":
    main()
