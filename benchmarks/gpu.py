"""Time each tool that takes `device` on the CPU and on the GPU.

    python benchmarks/gpu.py

It needs CuPy and a GPU. Each time is the better of two calls, so it leaves out compiling CuPy's kernels.
"""

from functools import partial
from timeit import repeat

import numpy as np
import pandas as pd

import hopland as hl

N_CELLS, N_GENES = 20_000, 2_000


def main():
    adata = hl.datasets.simulated(N_CELLS, N_GENES)
    hl.tl.flow(adata, "time")
    every_gene = np.ones(N_GENES, bool)
    hl.tl.chn_fit(adata, "time", mask_var=every_gene)
    hl.tl.fates(adata)
    start = list(adata.obs_names[adata.obs["time"] == 0][:1000])
    calls = {
        "`tl.chn_fit`": partial(hl.tl.chn_fit, adata, "time", mask_var=every_gene, copy=True),
        "`tl.simulate`, 10,000 runs": partial(hl.tl.simulate, adata, start, n_runs=10, n_steps=2),
        "`tl.perturb`, 200 genes": partial(hl.tl.perturb, adata, list(adata.var_names[:200])),
        "`tl.delorean`": partial(hl.tl.delorean, adata, "time", mask_var=every_gene, copy=True),
    }
    rows = {}
    for name, call in calls.items():
        cpu, gpu = (min(repeat(partial(call, device=device), number=1, repeat=2)) for device in ("cpu", "gpu"))
        rows[name] = {"CPU, s": cpu, "GPU, s": gpu, "Ratio": cpu / gpu}
    print(pd.DataFrame(rows).T.round(1))


if __name__ == "__main__":
    main()
