"""Hold the SDs of the fates and the intervals of the branches against refits, and rewrite that table of docs/fates.md.

    python benchmarks/uncertainty.py DATA

DATA is the folder of docs/accuracy.md.
"""

import numpy as np
import pandas as pd
from common import SEEDS, TISSUES, load, parse, publish, sampled, subsample, visible
from fates import last_cells, true_odds

import hopland as hl

TITLE = "Calibration"
DESIGN = 3, 2100, 0  # lineages, cells, spread of the growth rates
REFITS = 8


def fitted(adata, ends=None):
    adata.obs["end"] = ends
    hl.tl.flow(adata, "time" if "time" in adata.obs else None, terminal_states=None if ends is None else "end")
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    return adata


def branches(adata):
    """Give the branches' times and intervals, under names that ignore the order of the fates."""
    table = hl.get.lineage_tree(adata).get_vertex_dataframe().query("kind == 'branch'")
    names = [str(sorted(sorted(side.split(", ")) for side in name.split(" | "))) for name in table["name"]]
    return table.set_axis(names)[["pseudotime", "lower", "upper"]]


def fate_errors(whole, refits):
    """Compare the probabilities between 5% and 95% with those that each refit gives the same cells."""
    fates, sd = whole.obsm["hopland_fates"], whole.obsm["hopland_fates_sd"].to_numpy()
    again = [hl.tl.project(visible(whole), refit, copy=True).obsm["hopland_fates"] for refit in refits]
    again = np.array([each.reindex(columns=fates.columns, fill_value=0) for each in again])
    still_open = fates.gt(0.05).to_numpy() & fates.lt(0.95).to_numpy()
    return {
        "Reported SD": sd[still_open].mean(),
        "SD between refits": again.std(axis=0, ddof=1)[still_open].mean(),
        "Refits within 2 SDs": (np.abs(again - fates.to_numpy()) <= 2 * sd)[:, still_open].mean(),
    }


def branch_errors(intervals, targets, whole):
    length = np.ptp(whole.obs["hopland_pseudotime"])
    return {
        "Interval over the course": (intervals["upper"] - intervals["lower"]).mean() / length,
        "Branches covered": ((intervals["lower"] <= targets) & (targets <= intervals["upper"])).mean(),
    }


def real_set(file):
    """Refit to random halves, which vary about the whole as much as the whole does about the truth."""
    adata = load(file)[0]
    whole = fitted(adata.copy())
    halves = (subsample(adata, SEEDS[0] + number, adata.n_obs / 2) for number in range(REFITS))
    refits = [fitted(half, whole.obs["hopland_terminal"].astype(object)) for half in halves]
    reported, times = branches(whole), pd.concat(map(branches, refits))["pseudotime"]
    times = times[times.index.isin(reported.index)]
    return fate_errors(whole, refits) | branch_errors(reported.loc[times.index], times.to_numpy(), whole)


def circuit_set(data, seed):
    """Refit to new samples of the same circuit. A branch's interval should cover its mean time over all of them."""
    drawn, adata, answers = sampled(data, seed, *DESIGN)
    whole = fitted(adata.copy(), last_cells(answers))
    samples = (drawn.sample(DESIGN[1], seed=1 + number) for number in range(REFITS))
    refits = [fitted(visible(sample), last_cells(sample)) for sample in samples]
    found, truth = pd.concat(map(branches, [whole, *refits])), true_odds(data, seed, *DESIGN)
    found = found[found.index.duplicated(keep=False)]
    times = found["pseudotime"]
    fates, sd = (whole.obsm[key].reindex_like(truth) for key in ("hopland_fates", "hopland_fates_sd"))
    within = ((fates - truth).abs() <= 2 * sd).to_numpy()[(fates.gt(0.05) & fates.lt(0.95)).to_numpy()]
    errors = fate_errors(whole, refits) | {"True odds within 2 SDs": within.mean()}
    return errors | branch_errors(found, times.groupby(level=0).transform("mean").to_numpy(), whole)


def main():
    data = parse(__doc__, [TITLE]).data
    rows = {"Circuits of 3 lineages": pd.DataFrame(circuit_set(data, seed) for seed in SEEDS).mean()}
    real = pd.DataFrame({name: real_set(data / f"{name}.h5ad") for name in TISSUES}).T
    real.loc["**mean of the real sets**"] = real.mean()
    table = pd.concat([pd.DataFrame(rows).T, real]).rename_axis("Data set")
    shares = table.columns[table.columns.str.contains("within|covered")]
    text = table.map("{:.3f}".format)
    text[shares] = table[shares].map("{:.0%}".format)
    publish("fates", TITLE, text.mask(table.isna(), "–"))


if __name__ == "__main__":
    main()
