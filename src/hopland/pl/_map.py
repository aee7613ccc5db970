"""A plane to draw cells on, with the landscape under them if it is one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._io._landscape import read_embedding
from .._landscape import quick_layout
from ._common import Lookup, shown_cells
from ._relief import draw_map
from ._scene import Scene


@dataclass(frozen=True)
class Map:
    """The cells to show, and where."""

    rows: np.ndarray
    points: np.ndarray
    scene: Scene | None

    @classmethod
    def of(cls, adata: AnnData, basis: str | None) -> Self:
        """Use the named embedding. The default is the landscape, else a UMAP, else the states laid flat."""
        rows = shown_cells(adata.n_obs)
        basis = basis or next((key for key in (_io.LANDSCAPE, "umap") if f"X_{key}" in adata.obsm), None)
        if basis is None:
            z = np.asarray(_io.read_slot(adata, _io.STATES, "obsm", _io.COORDINATES))
            return cls(rows, quick_layout(z[rows]), None)
        # A missing landscape counts as one, so that its error names the call to make.
        has_ground = _io.has(adata, basis) or (basis == _io.LANDSCAPE and f"X_{basis}" not in adata.obsm)
        scene = Scene.of(adata, [], Lookup(), key=basis) if has_ground else None
        return cls(rows, read_embedding(adata, basis)[rows], scene)

    def draw(self, ax: Axes) -> None:
        """Prepare a panel for the cells."""
        if self.scene is not None:
            draw_map(ax, self.scene)
        ax.set(anchor="C", aspect="equal")
        ax.set_axis_off()
