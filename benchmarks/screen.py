"""Time a screen of 200 regulators on 100,000 cells, which should take under 20 s on two cores.

python benchmarks/screen.py [--cells 100000] [--regulators 200]
"""

import argparse

from timing import measure

import hopland as hl


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cells", type=int, default=100_000)
    parser.add_argument("--regulators", type=int, default=200)
    options = parser.parse_args()
    adata = hl.datasets.simulated(options.cells, 2000)
    regulators = list(adata.var_names[: options.regulators])
    steps = {
        "tl.chn_fit": lambda adata: hl.tl.chn_fit(adata, "time", regulators=regulators),
        "tl.fates": hl.tl.fates,
        f"tl.perturb, {len(regulators)} regulators with errors": hl.tl.perturb,
    }
    print(f"{adata.n_obs:,} cells × {adata.n_vars:,} genes")
    for name, step in steps.items():
        print("{name}: {seconds:.1f} s, {memory:.2f} GB more memory".format(name=name, **measure(step, adata)))


if __name__ == "__main__":
    main()
