"""Score the Hopfield network's fit and dynamics, and rewrite the tables of docs/network.md.

    python benchmarks/network.py DATA

DATA is the folder of docs/accuracy.md.
"""

import numpy as np
import pandas as pd
import peers
from common import SEEDS, dense, load, parse, publish, subsample
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score

import hopland as hl
from hopland._fitting import current_flow
from hopland._io import read_fit

STAGED = ["guo2010", "shalek", "kouno", "chu2016", "semrau2017", "synthetic1", "synthetic3"]
BRANCHING = ["guo2010_lineages", "moignard2015", "packer2019", "paul2015", "pancreas2019"]


def energy_falls(file, seed):
    adata, answers = load(file)
    hidden = np.random.default_rng(seed).random(adata.n_obs) < 0.5
    adata.obs["time"] = adata.obs["time"].mask(hidden)
    hl.tl.chn_fit(adata, "time")
    return spearmanr(-adata.obs["chn_energy"][hidden], answers.obs["truth"][hidden])[0]


def left_out_stage(file):
    """Errors of the simulation, and of moving every cell along the straight line between the stages' means."""
    adata = load(file)[0]
    time = adata.obs["time"]
    before, gap, after = np.unique(time)[time.nunique() // 2 - 1 :][:3]
    train = adata[time != gap].copy()
    hl.tl.chn_fit(train, "time")
    runs = [hl.tl.simulate(train, {"time": before}, duration=gap - before, n_steps=1, rng=seed) for seed in SEEDS]
    x = dense(adata[:, runs[0].var_names])
    start, real, later = (x[time == stage] / x.std() for stage in (before, gap, after))
    straight = start + (later.mean() - start.mean()) * (gap - before) / (after - before)

    def distance(cells):
        return 2 * cdist(cells, real).mean() - cdist(cells, cells).mean() - cdist(real, real).mean()

    simulated = np.mean([distance(run.X[-len(start) :] / x.std().to_numpy()) for run in runs])
    return simulated / distance(start), distance(straight) / distance(start)


def dynamics(data):
    files = {name: data / f"{name}.h5ad" for name in STAGED}
    scores = {
        name: [np.mean([energy_falls(file, seed) for seed in SEEDS]), *left_out_stage(file)]
        for name, file in files.items()
    }
    table = pd.DataFrame(scores, ["Energy falls with time", "Left-out stage", "Left-out stage, straight line"]).T
    table.loc["**mean**"] = table.mean()
    return table.map("{:.3f}".format).rename_axis("Data set")


def fitted(adata):
    return hl.tl.chn_fit(adata, "time" if "time" in adata.obs else None, copy=True)


def weights(adata):
    fit = read_fit(adata)
    return pd.DataFrame(fit.network.weights, fit.preprocessing.genes, fit.preprocessing.genes)


def agreement(one, other):
    """Correlate two tables of weights between the genes that both have."""
    genes = one.index.intersection(other.index)
    pairs = np.triu_indices(len(genes), 1)
    return np.corrcoef([each.loc[genes, genes].to_numpy()[pairs] for each in (one, other)])[0, 1]


def run_on(adata, n_steps):
    """Fit again, for at least so many steps. No public option turns the stopping rule off."""
    fit, fitted = read_fit(adata), current_flow(adata)
    sample = dense(adata[fitted.states.sample, fit.preprocessing.genes]).to_numpy()
    terminal = adata.obs["hopland_terminal"].cat.codes.to_numpy(int)
    network = fit.training.fit(sample, fitted.states, fitted.flow, terminal, min_steps=n_steps).network
    return pd.DataFrame(network.weights, fit.preprocessing.genes, fit.preprocessing.genes)


def convergence_of(file):
    cells = load(file)[0]
    adata = fitted(cells)
    hl.tl.fates(adata)
    whole, n_steps, fates = weights(adata), len(adata.uns["chn"]["loss"]), adata.uns["hopland_fates"]
    parts = [agreement(whole, weights(fitted(subsample(cells, seed)))) for seed in SEEDS]
    return {
        "Steps": n_steps,
        "Five times as long": f"{agreement(whole, run_on(adata, 5 * n_steps)):.2f}",
        "80% of the cells": f"{min(parts):.2f} to {max(parts):.2f}",
        "Valleys": f"{fates['has_valley'].sum()} of {len(fates['names'])}",
        "Simulated fates": f"{np.corrcoef(fates['stored'].ravel(), fates['simulated'].ravel())[0, 1]:.2f}",
    }


def convergence(data):
    return pd.DataFrame({name: convergence_of(data / f"{name}.h5ad") for name in BRANCHING}).T.rename_axis("Data set")


def undirected_edges(data):
    adata, answers = load(data / "grn_hsc.h5ad")
    x, edges = dense(adata), answers.uns["true_edges"]
    true = np.zeros((adata.n_vars,) * 2, bool)
    true[x.columns.get_indexer(edges["source"]), x.columns.get_indexer(edges["target"])] = True
    pairs = np.triu_indices(adata.n_vars, 1)
    forests = peers.forests(x, x.columns).loc[x.columns, x.columns].to_numpy()
    guesses = {
        "hopland": fitted(adata).varp["chn_weights"].toarray(),
        '`method="paper"`': hl.tl.chn_fit(adata, "time", method="paper", copy=True).varp["chn_weights"].toarray(),
        "Ridge partial correlation": np.linalg.inv(x.corr() + np.eye(len(true))),
        "Random forests (GENIE3's method)": forests + forests.T,
        "Correlation": x.corr().to_numpy(),
    }
    scores = {name: average_precision_score((true | true.T)[pairs], np.abs(w[pairs])) for name, w in guesses.items()}
    return pd.DataFrame({"Average precision": scores}).map("{:.2f}".format).rename_axis("Method")


TABLES = {"Convergence": convergence, "Accuracy of the dynamics": dynamics, "Accuracy of the weights": undirected_edges}


def main():
    arguments = parse(__doc__, TABLES)
    for title in arguments.titles:
        publish("network", title, TABLES[title](arguments.data))


if __name__ == "__main__":
    main()
