"""Run both methods, with the fates, drivers and knockouts, on stores that are larger than a cap on memory.

    python benchmarks/out_of_core.py [--cells 1000000] [--genes 2000] [--cap 2.5] [--folder DIR] [--stores h5ad zarr]

Each store is opened in a new process, whose allocations the kernel refuses past the cap (RLIMIT_DATA).
Linux only; needs the `dask` extra.
"""

import argparse
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
import zarr

import hopland as hl

GB = 1e9
STORES = {"h5ad": 'h5ad, `backed="r"`', "zarr": "zarr, `read_lazy`"}
DISTINCT_CELLS = 20_000  # the store repeats them, since simulating a million would take longer than the analysis


def build(path, piece, n_copies):
    obs = pd.concat([piece.obs] * n_copies, ignore_index=True).rename(index=str)
    write = ad.AnnData.write_h5ad if path.suffix == ".h5ad" else ad.AnnData.write_zarr
    write(ad.AnnData(obs=obs, var=piece.var), path)
    group = h5py.File(path, "a") if path.suffix == ".h5ad" else zarr.open_group(path, use_consolidated=False)
    # Compressed, the store would be smaller than the cap.
    chunks = {"chunks": (2**18,), "shards": None, "compressors": None} if path.suffix == ".zarr" else {}
    ad.io.write_elem(group, "X", piece.X, dataset_kwargs={"indptr_dtype": np.int64, **chunks})
    matrix = ad.io.sparse_dataset(group["X"], should_cache_indptr=False)
    for _ in range(n_copies - 1):
        matrix.append(piece.X)
    if path.suffix == ".h5ad":
        group.close()
    else:
        zarr.consolidate_metadata(group.store)
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())


def analyse(path, cap):
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    adata = ad.read_h5ad(path, backed="r") if path.suffix == ".h5ad" else ad.experimental.read_lazy(path)
    hl.tl.flow(adata, "time")
    hl.tl.chn_fit(adata)
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    hl.tl.drivers(adata)
    hl.tl.perturb(adata, adata.var["chn_gain"].dropna().index[:10])
    hl.tl.delorean(adata, "time")
    # Unlike ru_maxrss, this does not count what the parent held when it started the process.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    truth = adata.obs["true_time"]
    return peak, [adata.obs[f"{method}_pseudotime"].corr(truth) for method in ("hopland", "delorean")]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cells", type=int, default=1_000_000)
    parser.add_argument("--genes", type=int, default=2000)
    parser.add_argument("--cap", type=float, default=2.5, help="in GB")
    parser.add_argument("--folder", help="where the stores go for the run")
    parser.add_argument("--stores", nargs="+", choices=STORES, default=list(STORES))
    options = parser.parse_args()
    piece = hl.datasets.simulated(min(options.cells, DISTINCT_CELLS), options.genes)
    n_copies = options.cells // piece.n_obs
    size = n_copies * (piece.X.data.nbytes + piece.X.indices.nbytes)
    print(f"{n_copies * piece.n_obs:,} cells × {options.genes:,} genes, {size / GB:.2f} GB as a sparse matrix\n")
    print("| Store | On disk, GB | Cap, GB | Peak resident, GB | Correlation with true time: HopLand | DeLorean |")
    print("|---|---|---|---|---|---|")
    for kind in options.stores:
        with (
            tempfile.TemporaryDirectory(dir=options.folder) as folder,
            ProcessPoolExecutor(1, get_context("spawn")) as process,
        ):
            on_disk = build(Path(folder, f"cells.{kind}"), piece, n_copies)
            peak, scores = process.submit(analyse, Path(folder, f"cells.{kind}"), int(options.cap * GB)).result()
        figures = [f"{value:.3g}" for value in (on_disk / GB, options.cap, peak / GB, *scores)]
        print(f"| {STORES[kind]} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
