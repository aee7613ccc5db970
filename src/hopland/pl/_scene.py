"""What a picture of the landscape holds, apart from the library that draws it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from anndata import AnnData
from matplotlib.figure import Figure

from .. import _io
from .._io._colors import categorical
from .._io._landscape import read_attractors, read_landscape
from .._landscape import Landscape, Surface, central_point
from ._common import Coloring, Lookup, coloring, shown_cells
from ._ground import Ground

_TREE = _io.pseudotime_slot(_io.PSEUDOTIME, "tree")
_MAX_EDGES = 600
_MIN_CONNECTIVITY = 0.05


@dataclass(frozen=True)
class Graph:
    """Named places and the weighted links between them."""

    nodes: dict[str, np.ndarray]
    edges: np.ndarray  # edges × points × 2, with enough points to follow the surface
    weights: np.ndarray


@dataclass(frozen=True)
class Scene:
    """The surface, the cells to show, and whatever else was asked for, all in the map's coordinates."""

    surface: Surface
    ground: Ground
    rows: np.ndarray
    cells: np.ndarray
    colorings: list[Coloring]
    tree: np.ndarray | None  # edges × 2 ends × 2
    flow: list[np.ndarray]
    attractors: dict[str, np.ndarray]
    paga: Graph | None
    path: np.ndarray | None

    @classmethod
    def of(
        cls,
        adata: AnnData,
        colors: Iterable[str | None],
        lookup: Lookup,
        *,
        key: str,
        tree: bool = False,
        flow: bool = False,
        attractors: bool = False,
        paga: bool = False,
        path: pd.DataFrame | None = None,
    ) -> Self:
        """Read everything, so that a missing step raises before any figure is opened."""
        model, positions = read_landscape(adata, key)
        if path is not None and not (isinstance(path, pd.DataFrame) and {"x", "y"} <= set(path.columns)):
            raise ValueError("`path` must be the table that `hl.tl.transition_path(adata, source, target)` returns.")
        rows = shown_cells(adata.n_obs)
        return cls(
            surface=model.surface,
            ground=Ground.of(model.surface),
            rows=rows,
            cells=positions[rows],
            colorings=[coloring(adata, name, rows, lookup) for name in colors],
            tree=_tree_edges(adata, positions) if tree else None,
            flow=_flow_lines(adata, model) if flow else [],
            attractors=read_attractors(adata, model) if attractors else {},
            paga=_paga_graph(adata, positions) if paga else None,
            path=None if path is None else path[["x", "y"]].to_numpy(float),
        )

    def lifted(self, points: np.ndarray) -> np.ndarray:
        """Add the surface's height to positions (… × 2)."""
        heights = self.surface.height(points.reshape(-1, 2)).reshape(*points.shape[:-1], 1)
        return np.concatenate([points, heights], axis=-1)


def _tree_edges(adata: AnnData, positions: np.ndarray) -> np.ndarray:
    if _TREE not in adata.obsp:
        raise ValueError(f"adata.obsp[{_TREE!r}] is missing. Run `hl.tl.pseudotime(adata)` first.")
    tree = sp.csr_array(_io.computed(adata.obsp[_TREE]))
    ends = np.column_stack(sp.triu(tree + tree.T).coords)
    while len(ends) > _MAX_EDGES:  # a large tree would be a blot, so its twigs go until the boughs show
        is_bough = (np.bincount(ends.ravel())[ends] > 1).all(axis=1)
        ends = ends[is_bough] if 0 < is_bough.sum() < len(ends) else ends[:_MAX_EDGES]
    return positions[ends]


def _flow_lines(adata: AnnData, model: Landscape) -> list[np.ndarray]:
    surface = model.surface
    flow = np.full((*surface.energy.shape, 2), np.nan)
    flow[surface.covered] = model.flow(_io.read_fit(adata).network.velocity, surface.points[surface.covered.ravel()])
    streams = Figure().add_subplot().streamplot(surface.x, surface.y, flow[..., 0], flow[..., 1], density=1.1)
    return [np.asarray(line) for line in streams.lines.get_segments() if len(line) > 2]


def _paga_graph(adata: AnnData, positions: np.ndarray) -> Graph:
    remedy = "Run `sc.tl.paga(adata, groups=...)` first."
    if "paga" not in adata.uns:
        raise ValueError(f"adata.uns['paga'] is missing. {remedy}")
    groups = categorical(_io.obs_column(adata, adata.uns["paga"]["groups"]))
    links = sp.triu(sp.coo_array(_io.computed(adata.uns["paga"]["connectivities"])))
    if not np.array_equal(np.unique(groups.codes[groups.codes >= 0]), np.arange(links.shape[0])):
        raise ValueError(f"adata.uns['paga'] was made for other groups than these cells have. {remedy}")
    centres = np.array([central_point(positions[groups.codes == code]) for code in range(links.shape[0])])
    strong = links.data >= _MIN_CONNECTIVITY
    nodes = dict(zip(map(str, groups.categories), centres, strict=False))
    edges = np.linspace(centres[links.row[strong]], centres[links.col[strong]], 20, axis=1)
    return Graph(nodes, edges, links.data[strong])
