"""Analyse a time course from end to end, and save the figures and the results."""

import argparse
import sys
from pathlib import Path

import anndata as ad
import matplotlib

import hopland as hl


def analyse(adata: ad.AnnData, time_key: str | None, out: Path) -> None:
    def save(name, figure):
        figure.savefig(out / f"{name}.png", dpi=150, bbox_inches="tight")
        print(f"  {out / name}.png")

    if time_key is None and "iroot" not in adata.uns:
        raise ValueError(
            "it needs capture times or a root. Name a column of obs with `--time` (`TIME=` in make), or set "
            f"uns['iroot'] in the file. The columns are {list(adata.obs.columns)}."
        )
    print(f"Fitting the flow, the pseudotime, the fates, the network and the landscape to {adata.n_obs:,} cells")
    hl.tl.flow(adata, time_key)
    hl.tl.chn_fit(adata)
    hl.tl.pseudotime(adata)
    hl.tl.fates(adata)
    hl.tl.landscape(adata)
    out.mkdir(parents=True, exist_ok=True)
    colors = [time_key, "hopland_pseudotime"] if time_key else ["hopland_pseudotime"]
    save("landscape", hl.pl.landscape(adata, color=colors, return_fig=True))
    save("surface", hl.pl.landscape(adata, color=colors[0], projection="3d", return_fig=True))
    for plot in (hl.pl.terminal_states, hl.pl.fit, hl.pl.fates, hl.pl.weights, hl.pl.network):
        save(plot.__name__, plot(adata, return_fig=True))
    if time_key and adata.obs[time_key].nunique() > 1:
        save("transitions", hl.pl.transitions(adata, "hopland_terminal", return_fig=True))
    states = hl.get.terminal_states(adata)
    if len(states) > 1:  # with one fate, there is no branch to drive
        hl.tl.drivers(adata)
        save("tree", hl.pl.fates(adata, kind="tree", return_fig=True))
        save("drivers", hl.pl.drivers(adata, return_fig=True))
        states["drivers"] = [list(hl.get.drivers(adata, fate).index[:3]) for fate in states.index]
    adata.write_h5ad(out / "hopland.h5ad")
    print(f"  {out / 'hopland.h5ad'}")
    states.insert(1, "share_of_fates", adata.obsm["hopland_fates"].mean())
    print(f"\nTerminal states, each named after its best marker:\n{states.round(2).to_string()}")


def example() -> ad.AnnData:
    try:
        return hl.datasets.guo2010()
    except OSError as error:
        print(f"{error}\nThis run takes the built-in simulation instead.\n")
        return hl.datasets.simulated()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="an h5ad file of log-normalised expression (default: Guo's mouse embryos)")
    parser.add_argument("--time", help="the column of obs that holds the capture times")
    parser.add_argument("--out", default="demo", type=Path, help="the folder for the results (default: demo)")
    arguments = parser.parse_args()
    matplotlib.use("agg")
    try:
        if arguments.data:
            adata, time_key = ad.read_h5ad(Path(arguments.data).expanduser()), arguments.time or None
        else:
            adata, time_key = example(), arguments.time or "time"
        analyse(adata, time_key, arguments.out.expanduser())
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot analyse {arguments.data or 'the example'}: {error}")


if __name__ == "__main__":
    main()
