"""Measure a job's time and memory. As a program, it times the installed peers for speed.py, and needs no hopland.

python benchmarks/timing.py RESULTS.json WARM_UP.h5ad FILE.h5ad...
"""

import json
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter

import anndata as ad
import peers
import psutil


def with_ends(method):
    """CellRank is given the terminal states, which hopland has to find."""
    return lambda adata: method(adata, adata.obs["lineage"].where(adata.obs["time"] == adata.obs["time"].max()))


# name: (job, the module that it needs, the most cells that it is given)
PEERS = {
    "Scanpy, PCA to DPT": (lambda adata: peers.dpt(adata, None), "scanpy", 100_000),
    "Palantir": (peers.palantir_fates, "palantir", 100_000),
    "CellRank on DPT": (with_ends(peers.cellrank_fates), "cellrank", 10_000),
    "CellRank with moscot": (with_ends(peers.moscot_fates), "moscot", 10_000),
}
_REPEATED = 10_000  # cells


def measure(job, adata):
    """Seconds, and the most that resident memory rose by, in GB."""
    process = psutil.Process()
    before = peak = process.memory_info().rss

    def timed():
        start = perf_counter()
        job(adata)
        return perf_counter() - start

    with ThreadPoolExecutor(1) as pool, redirect_stdout(sys.stderr):
        running = pool.submit(timed)
        while wait([running], 0.02).not_done:
            peak = max(peak, process.memory_info().rss)
    return {"seconds": round(running.result(), 3), "memory": round((peak - before) / 1e9, 3)}


def main(output, warm_up, *files):
    warnings.simplefilter("ignore")
    results = []
    for name, (job, module, most) in PEERS.items():
        if find_spec(module) is None:
            print(f"{name} is left out, since {sys.executable} has no {module}.")
            continue
        measure(job, ad.read_h5ad(warm_up))
        for adata in map(ad.read_h5ad, files):
            if adata.n_obs <= _REPEATED:
                measure(job, adata.copy())  # Numba and JAX compile again for some sizes, which is not held against it
            if adata.n_obs <= most:
                results.append({"job": name, "cells": adata.n_obs, "layout": "sparse"} | measure(job, adata))
    Path(output).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
