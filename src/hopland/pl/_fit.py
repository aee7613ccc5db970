"""How the network's fit went."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import _io
from .._io._colors import fate_colors
from ._common import INK, Drawn, as_list, finish, panels, plain, tidy

_FITTED, _BASELINE = "#2166ac", "0.75"
_MAX_NAMED_FATES = 16  # Of more, the legend has room only for those without a valley.
_MAX_LETTERS = 28  # Longer rows of labels do not fit under a panel, and are slanted.


def fit(
    adata: AnnData,
    kind: str | Iterable[str] | None = None,
    *,
    fates_key: str = _io.FATES,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Show whether the network's fit settled, and how well it reproduces the stages and the fates.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.chn_fit`.
    kind
        One or more of these panels. The default is all that the fit has.

        `"loss"`
            The loss at each step, which should level off.
        `"energy"`
            The cells' energies at each stage (median, quartiles, and 5% to 95%), which should fall.
            Without times, their histogram.
        `"error"`
            The energy distance from each stage's cells to those of the stage before, after the network has moved
            these and as they were. The network should come nearer than standing still does.
        `"fates"`
            After :func:`~hopland.tl.fates`: how often simulations of the network reach each fate, against the stored
            probabilities. A fate with no valley in the network is marked.
    fates_key
        The `key_added` of the fates.
    ax
        Axes to draw a single panel on.
    show
        Show the figure. The default follows `scanpy.settings.autoshow`.
    return_fig
        Return the figure.

    Returns
    -------
    The figure with `return_fig=True`; the axes, or a list of them, with `show=False`; else `None`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.chn_fit(adata, "time")
    >>> loss, energy, error = hl.pl.fit(adata, show=False)
    """
    record, preprocessing = _io.require(adata, _io.CHN), _io.read_preprocessing(adata, _io.CHN)
    painters: dict[str, Callable[[Axes], None]] = {}
    if len(record.get("loss", ())):
        painters["loss"] = lambda ax: _draw_loss(ax, record["loss"])
    painters["energy"] = lambda ax: _draw_energy(ax, adata, preprocessing)
    if "stages" in record:
        painters["error"] = lambda ax: _draw_errors(ax, record["stages"], preprocessing)
    has_fates = fates_key != _io.FATES or _io.has(adata, fates_key)
    if has_fates and "simulated" in _io.require(adata, fates_key, _io.FATES):
        painters["fates"] = lambda ax: _draw_fates(ax, adata, fates_key)
    kinds = list(painters) if kind is None else as_list(kind)
    for name in kinds:
        _io.check_choice("kind", name, list(painters))

    axes = panels(len(kinds), ax=ax, size=(4.0, 3.6))
    for panel, name in zip(axes, kinds, strict=True):
        painters[name](panel)
        tidy(panel)
    return finish(axes, show=show, return_fig=return_fig)


def _draw_loss(ax: Axes, loss: np.ndarray) -> None:
    ax.plot(np.arange(1, len(loss) + 1), loss, color=_FITTED, linewidth=1)
    ax.set(xlabel="step", ylabel="loss")


def _draw_energy(ax: Axes, adata: AnnData, preprocessing: _io.Preprocessing) -> None:
    energy, times = _io.obs_column(adata, _io.ENERGY).to_numpy(), _io.transform_times(adata, preprocessing)
    if times is None:
        ax.hist(energy, 40, color=_FITTED)
        ax.set(xlabel="energy", ylabel="cells")
        return
    stages = np.arange(len(times.stage_times))
    ranges = np.array([np.percentile(energy[times.stage == stage], [5, 25, 50, 75, 95]) for stage in stages])
    lowest, lower, median, upper, highest = ranges.T
    ax.vlines(stages, lowest, highest, color=_FITTED, linewidth=1)
    ax.vlines(stages, lower, upper, color=_FITTED, linewidth=6)
    ax.plot(stages, median, "o-", color=INK, markerfacecolor="white", markersize=5, linewidth=0.8)
    ax.set_ylabel("energy")
    _name_stages(ax, times.stage_times, preprocessing)


def _draw_errors(ax: Axes, stages: Mapping[str, Any], preprocessing: _io.Preprocessing) -> None:
    places = np.arange(len(stages["time"]) - 1)
    ax.bar(places - 0.19, stages["error_standing_still"][1:], 0.38, color=_BASELINE, label="standing still")
    ax.bar(places + 0.19, stages["error"][1:], 0.38, color=_FITTED, label="network")
    ax.set_ylabel("distance to the real cells")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, borderaxespad=0)
    _name_stages(ax, stages["time"][1:], preprocessing)


def _draw_fates(ax: Axes, adata: AnnData, key: str) -> None:
    """Plot the means of cells that have similar stored probabilities, since one cell's few runs are noisy."""
    record = _io.require(adata, key)
    stored, simulated, colors = record["stored"], record["simulated"], fate_colors(adata, key, record["names"])
    ax.plot([0, 1], [0, 1], color=_BASELINE, linewidth=0.8, zorder=1)
    for (name, color), ours, theirs, has_valley in zip(
        colors.items(), stored.T, simulated.T, record["has_valley"], strict=True
    ):
        means = pd.DataFrame({"x": ours, "y": theirs}).groupby(np.digitize(ours, [0.05, 0.2, 0.4, 0.6, 0.8]))
        is_named = len(colors) <= _MAX_NAMED_FATES or not has_valley
        ax.scatter(
            means["x"].mean(),
            means["y"].mean(),
            s=14 + 7 * np.sqrt(means.size()),
            color=color,
            marker="o" if has_valley else "X",
            alpha=0.8,
            linewidths=0,
            label=plain(name) + ("" if has_valley else " (no valley)") if is_named else None,
        )
    agreement = np.minimum(stored, simulated).sum(axis=1).mean()
    ax.set(xlabel="stored probability of a fate", ylabel="share of simulations", title=f"overlap {agreement:.0%}")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8, handletextpad=0.2)


def _name_stages(ax: Axes, times: np.ndarray, preprocessing: _io.Preprocessing) -> None:
    assert preprocessing.time_scale is not None
    labels = list(map(plain, preprocessing.time_scale.names(times)))
    ax.set_xticks(range(len(labels)), labels)
    if len(labels) * max(map(len, labels), default=0) > _MAX_LETTERS:
        for label in ax.get_xticklabels():
            label.set(rotation=45, ha="right", rotation_mode="anchor")
    ax.set_xlabel(plain(preprocessing.time_key))
