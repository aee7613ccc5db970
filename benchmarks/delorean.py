"""Hold DeLorean against Stan's samples, its own sampler and known answers, and time it beside GPy's Bayesian GP-LVM.

    python benchmarks/delorean.py DATA

DATA is a folder with shalek, guo2010, windram, mcdavid, stan_windram and stan_guo, as h5ad files.
The last two hold Stan's results in `obs` and `uns["stan"]`.
Needs the extra `gpy`.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import anndata as ad
import GPy
import numpy as np
import pandas as pd

import hopland as hl


def seconds(job: Callable[[], object]) -> float:
    start = perf_counter()
    job()
    return perf_counter() - start


def against_gpy(adata: ad.AnnData) -> None:
    start = adata.obs[["time"]].to_numpy() + np.random.default_rng(0).normal(0, 0.1, (adata.n_obs, 1))
    centred = adata.X - adata.X.mean(axis=0)
    theirs = seconds(lambda: GPy.models.BayesianGPLVM(centred, 1, X=start, num_inducing=30).optimize())
    ours = np.median([seconds(lambda: hl.tl.delorean(adata, "time")) for _ in range(5)])
    print(f"Shalek: GPy {theirs:.1f} s, hopland {ours:.3f} s, {theirs / ours:.0f} times faster")


def distance(obs: pd.DataFrame, mean: pd.Series, sd: pd.Series) -> str:
    off = np.sqrt(np.mean(((obs["delorean_pseudotime"] - mean) / sd) ** 2))
    return f"means {off:.2f} SDs off, SDs {np.median(obs['delorean_sd'] / sd):.2f} times as large"


def against_sampler(name: str, adata: ad.AnnData) -> None:
    fast, slow = (hl.tl.delorean(adata, "time", method=method, copy=True).obs for method in ("variational", "mcmc"))
    print(f"{name}, against the sampler: {distance(fast, slow['delorean_pseudotime'], slow['delorean_sd'])}")


def errors(courses: list[ad.AnnData], truth: str, **options: object) -> str:
    obs = pd.concat(hl.tl.delorean(adata, "time", copy=True, **options).obs for adata in courses)
    ours, labels = (np.sqrt(np.mean((obs[key] - obs[truth]) ** 2)) for key in ("delorean_pseudotime", "time"))
    covered = obs[truth].between(obs["delorean_lower"], obs["delorean_upper"]).mean()
    return f"error {ours:.2f} (labels {labels:.2f}), coverage {covered:.2f}"


def simulations() -> None:
    for shape in ((100, 100), (900, 100), (2500, 400)):
        courses = [hl.datasets.simulated(*shape, rng=seed) for seed in (11, 12, 13)]
        for options in ({}, {"lineage_key": "lineage"}, {"n_factors": 0}):
            print(f"Simulated {shape}, {options}: {errors(courses, 'true_time', **options)}")


def against_stan(name: str, adata: ad.AnnData) -> None:
    stan = adata.uns["stan"]
    settings = {key: stan[key] for key in ("sigma_tau", "length_scale", "cell_sizes")}
    for method in ("variational", "mcmc"):
        elapsed = seconds(partial(hl.tl.delorean, adata, "time", n_factors=0, method=method, **settings))
        obs = adata.obs
        print(f"{name}, {method}, against Stan: {distance(obs, obs['stan_tau_mean'], obs['stan_tau_sd'])}")
    for sampler, median, least, time in (
        ("hopland", obs["delorean_ess"].median(), obs["delorean_ess"].min(), elapsed),
        ("Stan, as recorded", stan["ess_bulk_median"], stan["ess_bulk_min"], stan["seconds"]),
    ):
        print(f"{name}, effective draws a second, {sampler}: {median / time:.1f} (worst cell {least / time:.1f})")


def known_answers(windram: ad.AnnData, mcdavid: ad.AnnData) -> None:
    for options in ({}, {"n_factors": 0}):
        print(f"Windram, {options}: {errors([windram], 'truth', **options)}")
    hl.tl.delorean(windram, "time", sigma_tau=3)
    print(f"Windram: Spearman {windram.obs['delorean_pseudotime'].corr(windram.obs['truth'], method='spearman'):.3f}")
    hl.tl.delorean(mcdavid, "time", sigma_tau=0.5, length_scale=5, period=3)
    peak = mcdavid.uns["delorean"]["grid"][mcdavid.varm["delorean_profile"].argmax(axis=1)]
    miss = (100 * (peak - 0.5) / 3 - mcdavid.var["cyclebase_peak"] + 50) % 100 - 50
    print(f"McDavid: peak times miss CycleBase's by {np.sqrt(np.nanmean(miss**2)):.1f}% of the cycle (RMS)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    against_gpy(ad.read_h5ad(folder / "shalek.h5ad"))
    known_answers(ad.read_h5ad(folder / "windram.h5ad"), ad.read_h5ad(folder / "mcdavid.h5ad"))
    simulations()
    against_sampler("simulated", hl.datasets.simulated(500, rng=11))
    for name in ("shalek", "guo2010"):
        against_sampler(name, ad.read_h5ad(folder / f"{name}.h5ad"))
    for name in ("stan_windram", "stan_guo"):
        against_stan(name, ad.read_h5ad(folder / f"{name}.h5ad"))
