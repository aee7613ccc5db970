"""Draw the picture at the top of the README."""

from pathlib import Path

import matplotlib.pyplot as plt

import hopland as hl

adata = hl.datasets.guo2010()
hl.tl.chn_fit(adata, "time")
hl.tl.landscape(adata)
markers = {"TE": "Cdx2", "PE": "Gata4", "EPI": "Fgf4"}
adata.obs["marker"] = adata.to_df()[list(markers.values())].rank().set_axis(list(markers), axis=1).idxmax(axis=1)
hl.tl.fates(adata, name_by="marker")

figure = plt.figure(figsize=(11, 4.9))
left, right = figure.add_axes((0.01, -0.11, 0.54, 1.22), projection="3d"), figure.add_axes((0.56, 0.14, 0.34, 0.84))
hl.pl.landscape(adata, color="stage", attractors=True, projection="3d", size=26, ax=left, show=False)
hl.pl.landscape(adata, color="stage", attractors=True, flow=True, ax=right, show=False)
left.get_legend().remove()
for ax in (left, right):
    ax.set_title("")
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
