"""Draw the lineage tree against pseudotime, with the cells along it."""

from typing import Any

import igraph
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ._common import HALO, INK, Coloring, plain, scatter

_JITTER = 0.08  # of the distance between two fates


def draw_tree(
    ax: Axes,
    tree: igraph.Graph,
    probabilities: pd.DataFrame,
    time: np.ndarray,
    colors: Coloring,
    fate_colors: dict[str, str],
    **style: Any,
) -> None:
    """Draw the path to each fate, and each cell at the mean of those paths, weighted by its probabilities."""
    when = np.array(tree.vs["pseudotime"])
    height, leaves = _heights(tree)
    level = np.random.default_rng(0).normal(0, _JITTER, len(time))
    for leaf, path in zip(leaves, tree.get_shortest_paths(0, leaves), strict=True):
        name = tree.vs[leaf]["name"]
        level += probabilities[name].to_numpy() * np.interp(time, when[path], height[path])
        ax.plot(when[path], height[path], "o-", color=INK, markerfacecolor="white", markersize=4, linewidth=1, zorder=3)
        ax.plot(when[leaf], height[leaf], "o", color=fate_colors[name], markeredgecolor=INK, markersize=8, zorder=4)
        label = ax.annotate(plain(name), (when[leaf], height[leaf]), (8, 0), textcoords="offset points", va="center")
        label.set(color=INK, weight="bold", fontsize=9, path_effects=HALO, zorder=5)
    for branch in tree.vs.select(kind="branch"):
        ax.plot(
            [branch["lower"], branch["upper"]],
            [height[branch.index]] * 2,
            color=INK,
            linewidth=5,
            alpha=0.35,
            solid_capstyle="butt",
        )
    scatter(ax, np.column_stack([time, level]), colors, zorder=2, **style)
    ax.margins(x=0.08)
    ax.set(xlabel="pseudotime", ylim=(len(leaves) - 0.5, -0.5), yticks=[])
    ax.grid(False)
    ax.spines[["left", "top", "right"]].set_visible(False)


def _heights(tree: igraph.Graph) -> tuple[np.ndarray, list[int]]:
    """Space the leaves evenly, in an order in which no branches cross, and put each fork between its children."""
    order = tree.dfs(0)[0]
    leaves = [vertex for vertex in order if not tree.outdegree(vertex)]
    height = np.zeros(tree.vcount())
    for vertex in reversed(order):
        height[vertex] = leaves.index(vertex) if vertex in leaves else height[tree.successors(vertex)].mean()
    return height, leaves
