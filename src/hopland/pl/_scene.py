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
from .._io._labels import categorical
from .._io._landscape import has_surface, read_attractors, read_embedding, read_landscape, read_surface
from .._landscape import Landscape, Surface, central_point
from ._common import Coloring, Lookup, coloring, shown_cells
from ._ground import Ground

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
    tree: np.ndarray | None  # edges × (start, end) × 2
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
        reference: AnnData | None = None,
        tree: bool | str = False,
        flow: bool = False,
        attractors: bool | str = False,
        paga: bool = False,
        path: pd.DataFrame | None = None,
    ) -> Self:
        """Read everything, so that a missing step raises before any figure is opened."""
        fitted = _fitted(adata, reference, key, needs_model=bool(tree or flow or attractors))
        surface, positions = read_surface(fitted, key), read_embedding(adata, _io.positions_key(key))
        if path is not None and not (isinstance(path, pd.DataFrame) and {"x", "y"} <= set(path.columns)):
            raise ValueError("`path` must be the table that `hl.tl.transition_path(adata, source, target)` returns.")
        rows, fates_key = shown_cells(adata.n_obs), attractors if isinstance(attractors, str) else _io.FATES
        return cls(
            surface=surface,
            ground=Ground.of(surface),
            rows=rows,
            cells=positions[rows],
            colorings=[coloring(adata, name, rows, lookup) for name in colors],
            tree=_tree_edges(fitted, key, tree if isinstance(tree, str) else _io.PSEUDOTIME) if tree else None,
            flow=_flow_lines(fitted, read_landscape(fitted, key)[0]) if flow else [],
            attractors=read_attractors(fitted, key, fates_key) if attractors else {},
            paga=_paga_graph(adata, positions) if paga else None,
            path=None if path is None else path[["x", "y"]].to_numpy(float),
        )


def _fitted(adata: AnnData, reference: AnnData | None, key: str, *, needs_model: bool) -> AnnData:
    """Give the object that holds the landscape, and refuse a pair whose positions are on different maps."""
    is_query = _io.has(adata, _io.PROJECTION) and not _io.has(adata, key) and _io.positions_key(key) in adata.obsm
    if reference is None:
        if is_query and (needs_model or not has_surface(adata, key)):
            raise ValueError(
                "These cells were projected, and this plot needs their reference. Give it as `reference=`."
            )
        return adata
    surface = read_surface(reference, key)
    if not (np.array_equal(read_surface(adata, key).x, surface.x) if has_surface(adata, key) else is_query):
        raise ValueError("The cells are not on the landscape of `reference`. Run `hl.tl.project(query, reference)`.")
    return reference


def _tree_edges(adata: AnnData, key: str, pseudotime_key: str) -> np.ndarray:
    slot = _io.pseudotime_slot(pseudotime_key, "tree")
    if slot not in adata.obsp:
        _io.require(adata, pseudotime_key, _io.PSEUDOTIME)
    tree = sp.csr_array(_io.read_slot(adata, pseudotime_key, "obsp", slot))
    edges = np.column_stack(sp.triu(tree + tree.T).coords)
    # All edges of a large tree would cover the map, so its leaves are pruned in rounds.
    while len(edges) > _MAX_EDGES:
        is_inner = (np.bincount(edges.ravel())[edges] > 1).all(axis=1)
        edges = edges[is_inner] if 0 < is_inner.sum() < len(edges) else edges[:_MAX_EDGES]
    return read_embedding(adata, _io.positions_key(key))[edges]


def _flow_lines(adata: AnnData, model: Landscape) -> list[np.ndarray]:
    surface = model.surface
    flow = np.full((*surface.energy.shape, 2), np.nan)
    flow[surface.covered] = model.flow(_io.read_fit(adata).network.velocity, surface.points[surface.covered.ravel()])
    streams = Figure().add_subplot().streamplot(surface.x, surface.y, flow[..., 0], flow[..., 1], density=0.9)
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
