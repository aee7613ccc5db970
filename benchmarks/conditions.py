"""Measure the tests between conditions, and write the tables of docs/compare.md.

    python benchmarks/conditions.py calls      beside pseudobulk tests at each time; needs `pip install pydeseq2`
    python benchmarks/conditions.py designs    how often p < 0.05 when nothing differs, in seven designs
    python benchmarks/conditions.py shalek --file shalek_conditions.h5ad
    python benchmarks/conditions.py speed      100,000 cells in memory, backed and on Dask; needs the `dask` extra

Every simulated experiment is fitted from its expression, so the pseudotime and the fates have their usual errors.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
import scipy.sparse as sp
from common import publish
from scipy.special import expit
from scipy.stats import false_discovery_control

import hopland as hl

DAYS = np.arange(6.0)
# The lineages that run each program, the age at which it comes on, and that at which it goes off.
PROGRAMS = [
    ((0, 1, 2), -np.inf, 0.8),
    ((0, 1, 2), 0.4, 2.2),
    ((0, 1, 2), 1.7, np.inf),
    ((0, 1, 2), 3.2, 4.6),
    ((0, 1, 2), 4.4, np.inf),
    ((0,), 2.2, np.inf),
    ((1, 2), 2.2, np.inf),
    ((1,), 3.0, np.inf),
    ((2,), 3.0, np.inf),
]
CHANGED = 40


class Tissue:
    """Three lineages. Half of the genes follow a program, and genes differ in how much they vary between samples."""

    def __init__(self, seed, n_genes=500):
        self.rng = rng = np.random.default_rng(seed)
        self.baseline = rng.normal(-0.7, 1, n_genes) - 2 * (np.arange(n_genes) >= 500)
        self.loadings = np.zeros((len(PROGRAMS), n_genes))
        self.loadings[np.arange(250) % len(PROGRAMS), np.arange(250)] = rng.uniform(0.8, 2.2, 250)
        self.variability = 0.1 * rng.lognormal(0, 0.4, n_genes)
        # Half of the changed genes change in all cells, and the others only while one program is on.
        self.changed = rng.choice(500, CHANGED, replace=False)
        self.changes = np.zeros((1 + len(PROGRAMS), n_genes))
        where = np.where(np.arange(CHANGED) % 2, 1 + rng.integers(len(PROGRAMS), size=CHANGED), 0)
        self.changes[where, self.changed] = np.where(where, 0.9, 0.6) * rng.choice([-1, 1], CHANGED)

    def quirks(self, size=1.0):
        """Draw what sets a sample, a donor or a batch apart: log pace, log odds of each fate, and log expression."""
        expression = self.variability * self.rng.normal(size=self.changes.shape)
        expression[1:] /= 2
        return [size * self.rng.normal(0, 0.03), size * self.rng.normal(0, 0.1, 3), size * expression]

    def sample(self, n_cells, days, *shared, pace=1.0, tilt=0.0, changed=False):
        """Count the cells of one sample. Each of its libraries has a depth and small effects of its own."""
        rng = self.rng
        lag, odds, offsets = (sum(parts) for parts in zip(self.quirks(), *shared, strict=True))
        library = np.arange(n_cells) % len(days)
        age = pace * np.exp(lag) * np.take(days, library) + rng.normal(0, 0.4, n_cells)
        odds = np.exp(odds + np.array([tilt, 0, 0]))
        lineage = rng.choice(3, n_cells, p=odds / odds.sum())
        on = np.column_stack(
            [
                np.isin(lineage, own) * expit(2.5 * (age - start)) * expit(2.5 * (stop - age))
                for own, start, stop in PROGRAMS
            ]
        )
        rate = self.baseline + on @ self.loadings + np.c_[np.ones(n_cells), on] @ (offsets + changed * self.changes)
        rate += (self.variability / 2 * rng.normal(size=(len(days), len(self.baseline))))[library]
        depth = rng.lognormal(0, 0.3, n_cells) * rng.lognormal(0, 0.2, len(days))[library]
        counts = rng.poisson(depth[:, None] * np.exp(rate) * rng.gamma(5, 0.2, rate.shape))
        obs = pd.DataFrame({"time": np.take(days, library)}).rename(index=str)
        return ad.AnnData(sp.csr_matrix(counts, dtype=np.float32), obs=obs)


def experiment(tissue, design="cultures", n=3, n_cells=720, **effects):
    """Make `n` samples a side, log-normalised and with their counts. The `effects` are the mutant's."""
    donors, batches = ([tissue.quirks(2) for _ in range(count)] for count in (n, 2))
    samples = []
    for condition in ["control", "mutant", *["drug", "dose"] * (design == "four conditions")]:
        treated = condition != "control"
        for i in range(n):
            days, shared, name = DAYS, [], f"{condition} {i}"
            batch = int(i >= n // 2 + (n > 2) * (1 if treated else -1))
            if design == "paired donors":
                shared, name = [donors[i]], f"donor {i}"
            if design == "uneven batches":
                shared = [batches[batch]]
            if design == "missing times":
                days = np.setdiff1d(DAYS, [1 + i % 4, *[2, 5] * treated])
            parts = {f"{name} {day}": [day] for day in days} if design == "an animal a time" else {name: days}
            for label, own in parts.items():
                sample = tissue.sample(n_cells * len(own) // len(DAYS), own, *shared, **(effects if treated else {}))
                sample.obs = sample.obs.assign(condition=condition, sample=label, batch=str(batch))
                samples.append(sample)
    adata = ad.concat(samples, keys=map(str, range(len(samples))), index_unique="_")
    adata.layers["counts"] = adata.X.copy()
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def fit(adata, **options):
    hl.tl.flow(adata, "time", **options)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    return adata


def compared(adata, design="cultures", tissue=None):
    if design == "projected query":
        hl.tl.project(adata, fit(experiment(tissue, n=1, n_cells=1500)))
    else:
        fit(adata, batch_key="batch" if design == "uneven batches" else None)
    hl.tl.compare(adata, "condition", sample_key="sample", control="control", time_key="time")
    return {what: hl.get.comparison(adata, what) for what in ("pace", "fates", "genes")}


def pseudobulk_calls(adata):
    """Test each gene with PyDESeq2 at each time, adjust over all of those tests, and call a gene that passes any."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    pvalues = []
    for day in DAYS:
        sums = sc.get.aggregate(adata[adata.obs["time"] == day], ["condition", "sample"], "sum", layer="counts")
        counts = sums.to_df("sum").astype(int)
        data = DeseqDataSet(counts=counts, metadata=sums.obs[["condition"]], design="~condition", quiet=True, n_cpus=1)
        data.deseq2()
        tests = DeseqStats(data, contrast=["condition", "mutant", "control"], quiet=True, n_cpus=1)
        tests.summary()
        pvalues.append(tests.results_df["pvalue"].fillna(1))
    return adata.var_names[(false_discovery_control(pvalues, axis=None).reshape(len(DAYS), -1) < 0.05).any(axis=0)]


def calls(seeds):
    scenarios = {
        "Nothing": {},
        "Pace of 0.8": {"pace": 0.8},
        "One fate 2.2 times as likely": {"tilt": 0.8},
        f"{CHANGED} genes": {"changed": True},
        "All three": {"pace": 0.8, "tilt": 0.8, "changed": True},
    }
    table = {}
    for name, effects in scenarios.items():
        runs = []
        for seed in seeds:
            adata = experiment(tissue := Tissue(seed), n_cells=1500, **effects)
            tables, changed = compared(adata), adata.var_names[tissue.changed if "changed" in effects else []]
            found = {
                "hopland": pd.Index(tables["genes"].query("fdr < 0.05")["feature"]),
                "PyDESeq2": pseudobulk_calls(adata),
            }
            runs.append(
                {f"True calls: {method}": genes.isin(changed).sum() for method, genes in found.items()}
                | {f"False calls: {method}": (~genes.isin(changed)).sum() for method, genes in found.items()}
                | {
                    "Pace": tables["pace"]["estimate"][0],
                    "Runs with a fate called": tables["fates"]["fdr"].min() < 0.05,
                }
            )
        mean = pd.DataFrame(runs).mean()
        table[name] = mean.map("{:.1f}".format).to_dict() | {
            "Pace": f"{mean['Pace']:.2f}",
            "Runs with a fate called": f"{mean['Runs with a fate called'] * len(seeds):.0f} of {len(seeds)}",
        }
    publish("compare", "Beside pseudobulk tests", pd.DataFrame(table).T.rename_axis("What differs"))


def false_alarms(runs):
    pace, fates, genes = (pd.concat([run[what]["pvalue"] for run in runs]).dropna() < 0.05 for what in runs[0])
    return {
        "Pace": f"{pace.sum()} of {len(pace)}",
        "Fates": f"{fates.sum()} of {len(fates)}",
        "Genes": f"{genes.mean():.3f}",
        "Genes with FDR < 0.05": f"{np.mean([(run['genes']['fdr'] < 0.05).sum() for run in runs]):.1f}",
    }


def designs(seeds):
    table, every_run = {}, []
    for design in (
        *("cultures", "an animal a time", "paired donors", "uneven batches"),
        *("missing times", "four conditions", "projected query"),
    ):
        for n in (2, 6):
            runs = []
            for seed in seeds:
                tissue = Tissue([seed, n, *design.encode()])
                runs.append(
                    compared(experiment(tissue, design, n, n_cells=2400 // n if n == 2 else 600), design, tissue)
                )
            table[f"{design.capitalize()}, {n} a side"] = false_alarms(runs)
            every_run += runs
    table["All"] = false_alarms(every_run)
    publish("compare", "When nothing differs", pd.DataFrame(table).T.rename_axis("Design"))


def shalek(file):
    adata = ad.read_h5ad(file)
    reference = adata[adata.obs["condition"] == "LPS"].copy()
    hl.tl.flow(reference, "time")
    hl.tl.pseudotime(reference)
    hl.tl.project(adata, reference)
    hl.tl.compare(adata, "condition", control="LPS", time_key="time")
    pace, lags, genes = (hl.get.comparison(adata, what) for what in ("pace", "lag", "genes"))
    rows = {"Pace": f"{pace['estimate'][0]:.2f}", "Onset, hours": f"{pace['onset'][0]:.1f}"}
    rows |= {f"Lag at {row.feature:g} h, hours": f"{row.estimate:+.1f}" for row in lags.itertuples()}
    for name, own in {
        "Lowest genes": genes.nsmallest(6, "estimate"),
        "Highest genes": genes.nlargest(3, "estimate"),
    }.items():
        rows[name] = ", ".join(f"{row.feature} ({row.estimate:+.1f})" for row in own.itertuples())
    publish("compare", "An example", pd.DataFrame({"PAM against LPS": rows}))


def speed():
    adata = experiment(Tissue(0, 2000), n=6, n_cells=8334, pace=0.8, tilt=0.8, changed=True)
    del adata.layers["counts"]
    fit(adata)
    table = {}
    with tempfile.TemporaryDirectory() as folder:
        adata.write_h5ad(file := Path(folder, "cells.h5ad"))
        stores = {"In memory": adata, 'h5ad, `backed="r"`': ad.read_h5ad(file, backed="r")}
        stores["Dask, from `read_lazy`"] = ad.experimental.read_lazy(file)
        for name, opened in stores.items():
            seconds = []
            for _ in range(3):
                start = time.perf_counter()
                hl.tl.compare(opened, "condition", sample_key="sample", control="control")
                seconds.append(time.perf_counter() - start)
            table[name] = {"Seconds": f"{np.median(seconds):.1f}"}
    publish("compare", "Speed", pd.DataFrame(table).T.rename_axis("Storage"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sections", nargs="+", choices=["calls", "designs", "shalek", "speed"])
    parser.add_argument("--runs", type=int, default=5, help="simulated experiments for each row")
    parser.add_argument("--seed", type=int, default=1000, help="that of the first")
    parser.add_argument("--file", help="the cells of Shalek et al., with `time` and `condition` in `obs`")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.runs)
    jobs = {"calls": partial(calls, seeds), "designs": partial(designs, seeds), "shalek": partial(shalek, options.file)}
    warnings.simplefilter("ignore")
    for section in options.sections:
        (jobs | {"speed": speed})[section]()


if __name__ == "__main__":
    main()
