"""Save a fit of the simulation in the current format, for later releases to be tested on."""

import lzma
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hopland as hl
from hopland._io._migrations import FORMAT_VERSION


def main():
    adata = hl.datasets.simulated(120, 20)
    adata.obs["time"] = adata.obs["time"].map("day {:g}".format)
    adata.obs["batch"] = np.where(np.arange(adata.n_obs) % 2, "a", "b")
    hl.pp.select_genes(adata, n_top_genes=16, time_key="time")
    hl.pp.growth_rates(adata, "stem_1")
    hl.tl.flow(adata, "time", batch_key="batch", growth_key="hopland_growth")
    hl.tl.terminal_states(adata, n_states=2)  # So few cells and genes show only one, and drivers need a branch.
    hl.tl.chn_fit(adata)
    hl.tl.landscape(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    hl.tl.delorean(adata, "time", batch_key="batch")
    hl.tl.gene_trends(adata)
    adata.obs["sample"] = np.arange(adata.n_obs) // 2 % 4
    adata.obs["condition"] = np.where(adata.obs["sample"] < 2, "control", "treated")
    hl.tl.compare(adata, "condition", sample_key="sample", control="control")
    hl.tl.velocity(adata)
    hl.tl.edge_stability(adata, n_resamples=2)
    hl.tl.perturb(adata, n_resamples=2)
    hl.tl.drivers(adata, n_resamples=2)

    with TemporaryDirectory() as folder:
        adata.write_h5ad(Path(folder, "fitted.h5ad"))
        contents = Path(folder, "fitted.h5ad").read_bytes()
    # Half of a file this small is HDF5's own padding. "x" keeps an old file, which stands for those that users have.
    with lzma.open(Path(__file__).with_name(f"format_{FORMAT_VERSION}.h5ad.xz"), "xb") as file:
        file.write(contents)


if __name__ == "__main__":
    main()
