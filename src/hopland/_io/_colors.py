"""The colours of categories, as Scanpy keeps and chooses them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from anndata import AnnData
from matplotlib import rcParams
from matplotlib.colors import TABLEAU_COLORS, is_color_like, to_hex, to_rgb, to_rgba_array
from scipy.spatial.distance import cdist

from ._keys import fate_column
from ._labels import categorical
from ._names import computed, obs_column

_R_SHADES = {"1": 1.0, "2": 0.932, "3": 0.804, "4": 0.548}  # The digit in R's "gold2" sets the brightness.


def palette(adata: AnnData, key: str) -> dict[Any, str]:
    """Colour each category of `obs[key]` from `uns["<key>_colors"]`, else as Scanpy would."""
    categories = categorical(obs_column(adata, key)).categories
    stored, colors = computed(adata.uns.get(f"{key}_colors", ())), default_colors(len(categories))
    if len(stored) >= len(categories):
        colors = [_as_hex(color) or default for color, default in zip(stored, colors, strict=False)]
    return dict(zip(categories, colors, strict=True))


def default_colors(n: int) -> list[str]:
    """List the colours that Scanpy gives to `n` categories."""
    import scanpy as sc

    palettes, cycle = sc.pl.legacy.palettes, rcParams["axes.prop_cycle"].by_key().get("color", [])
    choices = (cycle, palettes.default_20, palettes.default_28, palettes.default_102)
    return [to_hex(color) for color in next((c for c in choices if len(c) >= n), ["gray"] * n)[:n]]


def fate_colors(adata: AnnData, fates_key: str, names: Sequence[str]) -> dict[str, str]:
    """Colour the fates as their column of `obs` is coloured."""
    column = fate_column(fates_key)
    stored = palette(adata, column) if column in adata.obs.columns else {}
    return {name: stored.get(name, default) for name, default in zip(names, default_colors(len(names)), strict=True)}


def borrowed_colors(adata: AnnData, key: str, labels: list[str | None]) -> list[str]:
    """Give the colour that each label has in `obs[key]`. Repeats and others get colours that it does not use."""
    known = {str(label): color for label, color in palette(adata, key).items()}
    spare = _spare_colors(list(known.values()))
    return [known.pop(label) if label in known else next(spare) for label in labels]


def _spare_colors(used: list[str]) -> Iterator[str]:
    """Yield shades of Matplotlib's usual colours, each as far as can be from those used so far."""
    base = to_rgba_array(list(TABLEAU_COLORS.values()))[:, :3]
    rgb = np.vstack([base, 0.75 * base, 0.5 * base, 0.3 + 0.7 * base])
    # Pale and grey colours would pass for cells without a label.
    gap = cdist(rgb, to_rgba_array([*used, "white", "lightgray", "gray", "black"])[:, :3]).min(axis=1)
    while True:
        best = np.argmax(gap * np.repeat([2, 1, 1, 1], len(base)))  # The unshaded colours come first.
        gap = np.minimum(gap, np.linalg.norm(rgb - rgb[best], axis=1))
        yield to_hex(rgb[best])


def _as_hex(color: Any) -> str | None:
    """Read Matplotlib's colours, and R's numbered ones, which Scanpy accepts too."""
    if is_color_like(color):
        return to_hex(color)
    name, number = re.fullmatch(r"(.*?) ?(\d*)", str(color), re.S).groups()  # type: ignore[union-attr]
    if name in ("grey", "gray"):
        return to_hex(str(min(int(number) / 100, 1)))
    if number in _R_SHADES and is_color_like(name):
        return to_hex(_R_SHADES[number] * np.array(to_rgb(name)) / max(*to_rgb(name), 1e-9))
    return None
