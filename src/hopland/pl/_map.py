"""A plane to draw cells on, with the landscape under them if it is one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._io._landscape import has_surface, read_embedding
from .._landscape import quick_layout
from ._common import MAX_POINTS, Lookup, shown_cells
from ._landscape_panel import LandscapePanel
from ._scene import Scene


@dataclass(frozen=True)
class Map:
    """The cells to show, and where."""

    rows: np.ndarray
    points: np.ndarray
    scene: Scene | None = None
    key: str | None = None  # of the landscape

    @classmethod
    def of(cls, adata: AnnData, basis: str | None, max_cells: int = MAX_POINTS) -> Self:
        """Use the named embedding. The default is the landscape, else a UMAP, else the states laid flat."""
        rows = shown_cells(adata.n_obs, max_cells)
        basis = basis or next((key for key in (_io.LANDSCAPE, "umap") if _io.positions_key(key) in adata.obsm), None)
        if basis is None:
            z = np.asarray(_io.read_slot(adata, _io.STATES, "obsm", _io.COORDINATES))
            return cls(rows, quick_layout(z[rows]))
        key = basis.removeprefix("X_")
        # A missing landscape counts as one, so that its error names the call to make.
        if has_surface(adata, key) or (key == _io.LANDSCAPE and _io.positions_key(key) not in adata.obsm):
            scene = Scene.of(adata, [], Lookup(), key=key)
            return cls(rows, read_embedding(adata, _io.positions_key(key))[rows], scene, key)
        return cls(rows, read_embedding(adata, basis)[rows])

    def draw(self, ax: Axes, *, shaded: bool = True) -> None:
        """Prepare a panel for the cells. Unless it is `shaded`, a landscape shows only its contours."""
        if self.scene is not None:
            LandscapePanel.flat(ax, self.scene, shaded=shaded)
        ax.set_aspect("equal")
        ax.set_axis_off()
