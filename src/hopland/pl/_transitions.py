"""How groups of cells turn into one another over time, as a Sankey diagram."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .._fitting import read_history
from .._flow import group_transitions
from .._io._colors import palette
from .._numerics import one_blas_thread
from ._common import MISSING_COLOR, Drawn, finish, legend, panels, plain

_BAR = 0.08  # half the width of a stage, in intervals
_SPACE = 0.12  # the height of all gaps between one stage's groups, beside a height of 1 for its cells


@one_blas_thread
def transitions(
    adata: AnnData,
    groupby: str,
    *,
    min_share: float = 0.005,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Draw :func:`~hopland.get.transitions` from each capture time to the next, as a Sankey diagram.

    A bar is a group's share of its sample. A band leaves it with the share of the group that goes that way, and arrives
    with the share of the later group that came from there. So a band widens where a lineage grows or was enriched.

    Parameters
    ----------
    adata
        After :func:`~hopland.tl.flow`, with capture times.
    groupby
        Column of `obs` with the groups, such as cell types. Cells without a label are grey.
    min_share
        Bands that hold less than this share of both samples are left out.
    ax
        Axes to draw on.
    show
        Show the figure. The default follows `scanpy.settings.autoshow`.
    return_fig
        Return the figure.

    Returns
    -------
    The figure with `return_fig=True`; the axes with `show=False`; else `None`.

    Examples
    --------
    >>> import hopland as hl
    >>> adata = hl.datasets.simulated()
    >>> hl.tl.flow(adata, "time")
    >>> ax = hl.pl.transitions(adata, "lineage", show=False)
    """
    history = read_history(adata)
    stages = history.labels
    labels = history.groups(groupby)
    shades = {str(name): shade for name, shade in palette(adata, groupby).items()}
    colors = [*(shades[name] for name in labels.categories), MISSING_COLOR]
    counts = history.counts(labels)
    shares = counts.sum(axis=1) / counts.sum(axis=(1, 2))[:, None]
    links = [group_transitions(history.chain, counts, stage, stage + 1) for stage in range(len(stages) - 1)]
    order = _order(shares, links)

    (ax,) = panels(1, ax=ax, size=(min(2.8 + 0.9 * len(stages), 13), 4.5))
    tops = np.array([_tops(row, order) for row in shares])
    for stage, link in enumerate(links):
        leaving = _bands(link, shares[stage], tops[stage], order)
        arriving = _bands(link.T, shares[stage + 1], tops[stage + 1], order).swapaxes(1, 2)
        widest = np.maximum(leaving[1] - leaving[0], arriving[1] - arriving[0])
        for source, target in np.argwhere(
            (widest >= min_share) & np.outer(shares[stage], shares[stage + 1]).astype(bool)
        ):
            _draw_band(ax, stage, leaving[:, source, target], arriving[:, source, target], colors[source])
    for stage, (heights, top) in enumerate(zip(shares, tops, strict=True)):
        ax.bar(stage, heights, 2 * _BAR, top, color=colors, linewidth=0)
    names = [*labels.categories, "NA"]
    legend(ax, {names[group]: colors[group] for group in order if shares[:, group].any()})
    ax.set_xticks(range(len(stages)), map(plain, stages), rotation=45 if sum(map(len, stages)) > 70 else 0)
    ax.set(xlabel=plain(history.preprocessing.time_key), title=plain(groupby), ylim=(1 + _SPACE, 0), yticks=[])
    ax.grid(False)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return finish([ax], show=show, return_fig=return_fig)


def _order(shares: np.ndarray, links: list[np.ndarray]) -> np.ndarray:
    """Stack the groups so that few bands cross: each lies at the mean place of those that it leads to."""
    place = np.arange(shares.shape[1], dtype=float)
    for link, later in zip(links[::-1], shares[:0:-1], strict=True):
        leads_to = pd.Series(link @ place) / pd.Series(link.sum(axis=1)).replace(0, np.nan)
        place = np.where((later > 0) | leads_to.isna(), place, leads_to)
    return np.argsort(place, kind="stable")


def _tops(shares: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Give where each group's bar starts."""
    present = shares[order] > 0
    gap = _SPACE / present.sum()
    heights = shares[order] + gap * present
    return (np.cumsum(heights) - heights + gap / 2)[np.argsort(order)]


def _bands(link: np.ndarray, shares: np.ndarray, tops: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Divide each group's bar among the groups that it is linked with. Give (top, bottom) × groups × those groups."""
    heights = shares[:, None] * link / (link.sum(axis=1, keepdims=True) + 1e-300)
    bottoms = tops[:, None] + np.cumsum(heights[:, order], axis=1)[:, np.argsort(order)]
    return np.array([bottoms - heights, bottoms])


def _draw_band(ax: Axes, stage: int, leaving: np.ndarray, arriving: np.ndarray, color: str) -> None:
    x = np.linspace(stage + _BAR, stage + 1 - _BAR, 30)
    ease = (1 - np.cos(np.linspace(0, np.pi, len(x)))) / 2
    top, bottom = leaving[:, None] + (arriving - leaving)[:, None] * ease
    ax.fill_between(x, top, bottom, color=color, alpha=0.45, linewidth=0)
