"""Time every public function beside its peers, and rewrite the tables and the plot of docs/performance.md.

    python benchmarks/speed.py [--python OTHER]      # all parts; the peers run in the OTHER interpreter
    python benchmarks/speed.py cells genes           # some of: peers, cells, genes, lineages, batches, first
    python benchmarks/speed.py --cells 500 10000     # a quick look at peers and cells that leaves the manual alone

Needs psutil and the extras `fmm`, `gpy` and `plotly`. Palantir, CellRank and moscot are timed if the other interpreter
has them, since CellRank needs an older SciPy. Results are kept in speed.json. Keep the machine otherwise idle.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import GPy
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from common import DOCS, HERE, dense, kept_scores, publish
from scipy.special import expit
from timing import measure

import hopland as hl

SIZES = [500, 10_000, 100_000, 1_000_000]
DENSE_SIZE = 100_000
PARTS = ["peers", "cells", "genes", "lineages", "batches", "first"]
GENES = 1000
PIPELINE = ["tl.flow", "tl.pseudotime", "tl.fates", "tl.chn_fit", "tl.landscape"]


def drawn(plot, *arguments, **options):
    """A plot is done when it is a PNG."""

    def job(adata):
        figure = plot(adata, *arguments, return_fig=True, **options)
        figure.savefig(io.BytesIO(), dpi=150)
        plt.close(figure)

    return job


JOBS = {
    "pp.select_genes": lambda adata: (hl.pp.select_genes(adata, time_key="time"), adata.var.pop("hopland_genes")),
    "pp.growth_rates": lambda adata: hl.pp.growth_rates(adata, ["stem_1", "stem_2", "stem_3"]),
    "tl.flow": lambda adata: hl.tl.flow(adata, "time"),
    "tl.terminal_states": hl.tl.terminal_states,
    "tl.pseudotime": hl.tl.pseudotime,
    "tl.fates": lambda adata: hl.tl.fates(adata, name_by="lineage"),
    "get.transitions": lambda adata: hl.get.transitions(adata, "lineage", start=4),
    "get.relatives": lambda adata: hl.get.relatives(adata, {"lineage": "A"}),
    "pl.transitions": drawn(hl.pl.transitions, "lineage"),
    "tl.chn_fit": hl.tl.chn_fit,
    "tl.landscape": hl.tl.landscape,
    "tl.delorean": lambda adata: hl.tl.delorean(adata, "time"),
    "tl.simulate, 100 cells": lambda adata: hl.tl.simulate(adata, adata.obs_names[:100]),
    "tl.velocity": lambda adata: (hl.tl.velocity(adata), adata.layers.pop("chn_velocity")),
    "tl.perturb, 200 genes": lambda adata: hl.tl.perturb(adata, adata.var["chn_gain"].dropna().index[:200]),
    "tl.drivers": hl.tl.drivers,
    "tl.edge_stability": hl.tl.edge_stability,
    "tl.transition_path": lambda adata: hl.tl.transition_path(adata, {"lineage": "A"}, {"lineage": "B"}),
    "tl.gene_trends": lambda adata: hl.tl.gene_trends(adata, "hopland_pseudotime"),
    "tl.compare_lineages": lambda adata: hl.tl.compare_lineages(adata, "A", "B", pseudotime_key="hopland_pseudotime"),
    "tl.compare": lambda adata: hl.tl.compare(
        adata, "condition", control="0", sample_key="sample", pseudotime_key="hopland_pseudotime"
    ),
    "get.comparison": lambda adata: hl.get.comparison(adata, "genes"),
    "pl.compare": drawn(hl.pl.compare),
    "tl.roughness_test": lambda adata: hl.tl.roughness_test(adata, "hopland_pseudotime"),
    "tl.project": lambda adata: hl.tl.project(adata, adata),
    "get.interactions": hl.get.interactions,
    "get.terminal_states": hl.get.terminal_states,
    "get.regulation": hl.get.regulation,
    "get.drivers": hl.get.drivers,
    "get.perturbation": lambda adata: hl.get.perturbation(adata, adata.var["chn_gain"].dropna().index[0]),
    "get.regulators": hl.get.regulators,
    "get.network": hl.get.network,
    "get.lineage_tree": hl.get.lineage_tree,
    "get.timing": hl.get.timing,
    "pl.landscape": drawn(hl.pl.landscape, color="time"),
    "pl.landscape, 3-D with tree": drawn(hl.pl.landscape, color="time", projection="3d", tree=True),
    "pl.interactive": lambda adata: hl.pl.interactive(adata, color="time").to_html(),
    "pl.fit": drawn(hl.pl.fit),
    "pl.weights": drawn(hl.pl.weights),
    "pl.network": drawn(hl.pl.network),
    "pl.terminal_states": drawn(hl.pl.terminal_states),
    "pl.drivers": drawn(hl.pl.drivers),
    "pl.perturb": drawn(hl.pl.perturb),
    "pl.fates": drawn(hl.pl.fates),
    "pl.pseudotime": drawn(hl.pl.pseudotime),
    "pl.profiles": drawn(hl.pl.profiles, ["stem_1", "late_1", "A_1"]),
    "pl.trends": drawn(hl.pl.trends),
}
# It refits to a bounded sample many times over, so one size shows its cost.
ONE_SIZE = {"tl.edge_stability": 10_000}

FIRST_CALLS = """
from time import perf_counter
import scanpy
start = perf_counter()
import hopland as hl
imported = perf_counter()
adata = hl.datasets.simulated(438, 48)
hl.tl.flow(adata, "time"); hl.tl.pseudotime(adata); hl.tl.fates(adata); hl.tl.chn_fit(adata); hl.tl.landscape(adata)
fitted = perf_counter()
hl.tl.delorean(adata, "time")
timed = perf_counter()
hl.pl.landscape(adata, color="time", return_fig=True).canvas.draw()
print(imported - start, fitted - imported, timed - fitted, perf_counter() - timed)
"""


def simulation(n_cells, n_genes=GENES):
    adata = hl.datasets.simulated(n_cells, n_genes, rng=1)
    adata.uns["iroot"] = int(adata.obs["true_time"].argmin())
    culture = np.arange(n_cells) % 6
    adata.obs["sample"], adata.obs["condition"] = (pd.Categorical(each.astype(str)) for each in (culture, culture % 2))
    return adata


def peers_by_size(sizes, python):
    with tempfile.TemporaryDirectory() as folder:
        # Scanpy turns to approximate neighbours at 8,192 cells, so the warm-up needs more than that to compile them.
        counts = [min(8200, max(sizes)), *(size for size in sizes if size <= DENSE_SIZE)]
        output, files = Path(folder, "results.json"), [Path(folder, f"{number}.h5ad") for number in range(len(counts))]
        for n_cells, file in zip(counts, files, strict=True):
            simulation(n_cells).write_h5ad(file)
        subprocess.run([python, HERE / "timing.py", output, *files], check=True)
        yield from json.loads(output.read_text())
    exact = measure(lambda adata: GPy.models.GPLVM(dense(adata).to_numpy(float), 2).optimize(), simulation(500)[:, :50])
    yield {"job": "GPy, GP-LVM of 50 genes", "cells": 500, "layout": "sparse"} | exact


def by_size(sizes):
    small = simulation(300, 40)
    for job in JOBS.values():
        measure(job, small)
    for n_cells in sizes:
        for layout in ["sparse", "dense"] if n_cells == DENSE_SIZE else ["sparse"]:
            adata = simulation(n_cells)
            adata.X = adata.X.toarray() if layout == "dense" else adata.X
            for name, job in JOBS.items():
                if ONE_SIZE.get(name, n_cells) == n_cells:
                    yield {"job": name, "cells": n_cells, "layout": layout} | measure(job, adata)


def by_genes():
    names = [*PIPELINE, "tl.delorean", "tl.drivers", "tl.gene_trends"]
    for n_genes, modelled in ((2000, 50), (2000, 500), (2000, 2000), (30_000, None)):
        adata = simulation(10_000, n_genes)
        if modelled:
            hl.pp.select_genes(adata, n_top_genes=modelled, time_key="time")
        for name in names:
            yield {"job": name, "genes": f"{modelled or 300:,} of {n_genes:,}"} | measure(JOBS[name], adata)


def branching(n_lineages, n_cells=30_000, per_program=20):
    """Draw a course whose lineages all part on day 2.5, with as many genes whatever their number."""
    rng = np.random.default_rng(n_lineages)
    day, lineage = rng.integers(6, size=n_cells), rng.integers(n_lineages, size=n_cells)
    age = rng.normal(day, 0.4)[:, None]
    own = np.eye(n_lineages)[lineage] * expit(2.5 * (age - 2.5))
    activity = np.hstack([expit(2.5 * (age - np.arange(1, 5))), own]).repeat(per_program, axis=1)
    activity = np.pad(activity, [(0, 0), (0, GENES - activity.shape[1])])
    counts = rng.poisson(np.exp(activity * rng.uniform(1.5, 2.5, GENES) + rng.normal(-0.5, 0.4, GENES)))
    obs = pd.DataFrame({"time": day, "lineage": pd.Categorical(lineage.astype(str))}).rename(index=str)
    return AnnData(sp.csr_matrix(np.log1p(counts, dtype=np.float32)), obs=obs)


def by_lineages():
    tools = ["tl.delorean", "tl.perturb, 200 genes", "tl.drivers", "tl.gene_trends"]
    for n_lineages in (3, 10, 30):
        adata = branching(n_lineages)
        names = [*PIPELINE, *tools, "pl.landscape", "pl.fates", "pl.trends"]
        measured = [{"job": name} | measure(JOBS[name], adata) for name in names]
        column = f"{n_lineages} ({adata.obsm['hopland_fates'].shape[1]} found)"
        yield from (row | {"lineages": column} for row in measured)


def by_batches():
    jobs = {
        "tl.flow": lambda adata: hl.tl.flow(adata, "time", batch_key="batch"),
        "tl.delorean": lambda adata: hl.tl.delorean(adata, "time", batch_key="batch"),
        "tl.pseudotime": hl.tl.pseudotime,
        "tl.gene_trends": hl.tl.gene_trends,
    }
    for n_batches in (2, 20, 200):
        adata = simulation(30_000)
        adata.obs["batch"] = pd.Categorical(np.arange(adata.n_obs) % n_batches)
        for name, job in jobs.items():
            yield {"job": name, "batches": f"{n_batches} batches"} | measure(job, adata)


def first_calls():
    with tempfile.TemporaryDirectory() as empty:
        caches = {"MPLCONFIGDIR": empty, "NUMBA_CACHE_DIR": empty, "PYTHONPYCACHEPREFIX": empty, "MPLBACKEND": "agg"}
        printed = subprocess.check_output([sys.executable, "-c", FIRST_CALLS], env=os.environ | caches, text=True)
    steps = ["`import hopland`, after Scanpy", "From flow to landscape", "`tl.delorean`", "`pl.landscape`"]
    return pd.DataFrame({"Seconds": [f"{float(value):.2f}" for value in printed.split()]}, pd.Index(steps, name="Step"))


def table(results, columns):
    shown = results.assign(
        text=[f"{row.seconds:.2f}" + f" ({row.memory:.1f})" * (row.memory >= 0.1) for row in results.itertuples()]
    )
    return (
        shown.pivot(index="job", columns=columns, values="text")
        .loc[shown["job"].unique(), shown[columns].unique()]
        .fillna("–")
        .rename_axis("Function")
    )


def scaling_plot(results):
    seconds = results.query("layout == 'sparse'").pivot(index="cells", columns="job", values="seconds")
    seconds["HopLand, flow to fates"] = seconds[PIPELINE[:3]].sum(axis=1)
    seconds["HopLand, with the landscape"] = seconds[PIPELINE].sum(axis=1)
    lines = [
        "CellRank with moscot",
        "Palantir",
        "Scanpy, PCA to DPT",
        "HopLand, with the landscape",
        "HopLand, flow to fates",
        "tl.delorean",
    ]
    lines = [line for line in lines if line in seconds]
    styles = ["o-" if line.startswith(("tl.", "HopLand")) else "s--" for line in lines]
    ax = seconds[lines].plot(loglog=True, style=styles, figsize=(6, 4), grid=True)
    ax.set(xlabel="Cells", ylabel="Seconds")
    ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.figure.savefig(DOCS / "images" / "scaling.png", dpi=120, bbox_inches="tight")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--cells", type=int, nargs="+", default=SIZES)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that has the peers")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")

    whole = options.cells == SIZES
    kept = kept_scores("speed") if whole else {}
    for part, rows in {"peers": peers_by_size(options.cells, options.python), "cells": by_size(options.cells)}.items():
        if part in options.parts:
            kept[part] = list(rows)
            if whole:
                (HERE / "speed.json").write_text(json.dumps(kept).replace("}, ", "},\n ") + "\n")
    if kept:
        results = pd.DataFrame([*kept.get("peers", []), *kept.get("cells", [])])
        results["case"] = [f"{row.cells:,} {row.layout}" for row in results.itertuples()]
        if not whole:
            print(table(results, "case").to_string())
        elif "cells" in kept:
            publish("performance", "By number of cells", table(results, "case"))
            scaling_plot(results)
    if whole and "genes" in options.parts:
        publish("performance", "By number of genes", table(pd.DataFrame(by_genes()), "genes"))
    if whole and "lineages" in options.parts:
        publish("performance", "By number of lineages", table(pd.DataFrame(by_lineages()), "lineages"))
    if whole and "batches" in options.parts:
        publish("performance", "By number of batches", table(pd.DataFrame(by_batches()), "batches"))
    if whole and "first" in options.parts:
        publish("performance", "First calls", first_calls())


if __name__ == "__main__":
    main()
