"""Time each tool that takes `device` on the CPU and on the GPU.

    python benchmarks/gpu.py

It needs CuPy and a GPU. Each call is timed once and printed as it ends, since those on the CPU take minutes.
"""

from functools import partial
from timeit import timeit

import numpy as np

import hopland as hl

N_CELLS, N_GENES = 20_000, 2_000


def main():
    adata = hl.datasets.simulated(N_CELLS, N_GENES)
    every_gene = np.ones(N_GENES, bool)
    hl.tl.flow(adata, "time", mask_var=every_gene)
    hl.tl.chn_fit(adata, device="gpu")
    hl.tl.fates(adata)
    start = list(adata.obs_names[adata.obs["time"] == 0][:1000])
    calls = {
        "tl.chn_fit": partial(hl.tl.chn_fit, adata, copy=True),
        "tl.delorean": partial(hl.tl.delorean, adata, "time", mask_var=every_gene, copy=True),
        "tl.simulate, 10,000 runs": partial(hl.tl.simulate, adata, start, n_runs=10, n_steps=2),
        "tl.perturb, 200 genes": partial(hl.tl.perturb, adata, list(adata.var_names[:200])),
    }
    for name, call in calls.items():
        for device in ("gpu", "cpu"):
            print(f"{name} on the {device}: {timeit(partial(call, device=device), number=1):.1f} s", flush=True)


if __name__ == "__main__":
    main()
