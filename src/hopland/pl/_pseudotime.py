"""Pseudotime against capture time."""

from collections.abc import Iterable

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from scipy.stats import rankdata

from .. import _io
from .._cells import Times
from .._delorean import Axis, Model
from .._io._orderings import Ordering, capture_times, default_ordering, default_time_key, read_ordering
from .._io._time_labels import TimeScale, parse_times
from ._common import (
    MISSING_ON_GROUND,
    Drawn,
    Lookup,
    as_list,
    coloring,
    finish,
    panels,
    plain,
    scatter,
    shown_cells,
    tidy,
)

_MAX_INTERVALS = 600  # More would merge into a block.


def pseudotime(
    adata: AnnData,
    pseudotime_key: str | None = None,
    *,
    color: str | Iterable[str] | None = None,
    gene_symbols: str | None = None,
    use_raw: bool | None = None,
    size: float | None = None,
    ncols: int = 4,
    ax: Axes | None = None,
    show: bool | None = None,
    return_fig: bool = False,
) -> Drawn:
    """Plot each cell's pseudotime against its capture time.

    The cells of one capture time are spread sideways at random; those without one stand at the right.
    A DeLorean pseudotime comes with each cell's interval, and with the same interval of the prior as a grey band.
    Its cells are spread in order of pseudotime, so that the intervals can be compared.
    Of more than 600 cells, a random 600 show their interval.
    Where DeLorean spaced uneven stages evenly, so do the axes.

    Parameters
    ----------
    adata
        After a fit with capture times, or after :func:`~hopland.tl.project` onto one.
    pseudotime_key
        Column of `obs` with any pseudotime.
        By default "hopland_pseudotime", or "delorean_pseudotime" if there is only that.
    color
        Columns of `obs` or genes, one panel each.
    gene_symbols
        Column of `var` with the names that genes are given by.
    use_raw
        Whether to read genes from `.raw`. By default it is tried first, unless a layer is read.
    size
        Area of a cell's dot, in points squared.
    ncols
        Panels in a row.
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
    >>> hl.tl.delorean(adata, "time")
    >>> ax = hl.pl.pseudotime(adata, color="lineage", show=False)
    """
    key = pseudotime_key or default_ordering(adata)
    ordering, step, rows = read_ordering(adata, key), _io.delorean_key(key), shown_cells(adata.n_obs)
    times, scale, is_time = _capture_times(adata, key, ordering)
    times, values = times[rows], ordering.values[rows]
    lookup = Lookup.of_fit(adata, None if use_raw else ordering.follow("layer", None), gene_symbols, use_raw)
    colors = [coloring(adata, name, rows, lookup) for name in as_list(color)]
    intervals = [_io.delorean_column(step, end) for end in ("lower", "upper")]
    has_intervals = set(intervals) <= set(adata.obs.columns)

    model = _io.read(adata, step, "model", Model) if ordering.has_prior else None
    axis = Axis(np.array([0.0, 1.0])) if model is None else model.axis
    spaced = axis.of_cells(times)
    # In order of pseudotime, many cells would merge into one line. The rows are shuffled.
    position, width = _fanned(spaced, values if has_intervals else np.arange(len(rows)))
    position, ticks = axis.to_time(position), _ticks(times, scale)
    untimed = {} if times.known.all() else {float(axis.to_time(np.array(_without_time(spaced)))): "none"}
    span = axis.to_time(np.array([np.nanmin(spaced.values) - width / 2, np.nanmax(spaced.values) + width / 2]))
    unit = f" ({scale.unit})" if scale.unit else ""
    size = float(np.clip(3000 / len(rows), 4, 22)) if size is None else size  # Larger dots would hide the intervals.

    axes = panels(len(colors), ax=ax, ncols=ncols)
    for panel, shades in zip(axes, colors, strict=True):
        if not np.allclose(np.diff(axis.times), np.diff(axis.positions)):
            panel.set_xscale("function", functions=(axis.to_position, axis.to_time))
            panel.set_yscale("function", functions=(axis.to_position, axis.to_time))
            panel.set_yticks(list(ticks), list(ticks.values()))
        if is_time:
            panel.plot(span, span, color="0.5", linewidth=0.8, linestyle="--", zorder=1)
        if model is not None:
            captured = np.union1d(span, times.stage_times)
            band = model.prior_interval(captured, _io.read(adata, step, "level", float))
            panel.fill_between(captured, *band, color="0.94", linewidth=0, zorder=0)
        if has_intervals:
            _intervals(panel, adata, intervals, rows[:_MAX_INTERVALS], position[:_MAX_INTERVALS])
        scatter(panel, np.c_[position, values], shades, size=size, missing=MISSING_ON_GROUND, zorder=2)
        panel.set_xticks(list(ticks | untimed), list((ticks | untimed).values()))
        panel.set(xlabel=f"capture time{unit}", ylabel=plain(key) + unit * is_time, title=plain(shades.key or ""))
        tidy(panel)
    return finish(axes, show=show, return_fig=return_fig)


def _capture_times(adata: AnnData, key: str, ordering: Ordering) -> tuple[Times, TimeScale, bool]:
    """Read the capture times with their scale, and say whether the pseudotime is known to be on that scale."""
    if ordering.preprocessing is not None and ordering.preprocessing.time_scale is not None:
        return capture_times(adata, ordering.preprocessing), ordering.preprocessing.time_scale, True
    if (time_key := default_time_key(adata, ordering)) is not None:
        values, scale = parse_times(_io.obs_column(adata, time_key))
        if not np.isnan(values).all():
            return Times.of(values), scale, False
    raise ValueError(
        "No fit has capture times for these cells. Run `hl.tl.delorean`, or give `hl.tl.chn_fit` a `time_key`. "
        f"Without times, draw the pseudotime with `hl.pl.landscape(adata, color={key!r})`."
    )


def _gaps(times: Times) -> np.ndarray:
    return np.diff(times.stage_times) if len(times.stage_times) > 1 else np.ones(1)


def _without_time(times: Times) -> float:
    """Give the place on the axis of the cells that have no capture time."""
    return times.stage_times[-1] + np.median(_gaps(times))


def _fanned(times: Times, order: np.ndarray) -> tuple[np.ndarray, float]:
    """Spread the cells of each capture time sideways, by rising `order`. Also give the width of such a fan."""
    position = np.where(times.known, times.values, _without_time(times))
    width = 0.7 * max(_gaps(times).min(), np.median(_gaps(times)) / 3)
    for stage in np.unique(times.stage if _is_discrete(times) else times.stage[~times.known]):
        members = np.flatnonzero(times.stage == stage)
        position[members] += width * ((rankdata(order[members], "ordinal") - 0.5) / len(members) - 0.5)
    return position, width


def _is_discrete(times: Times) -> bool:
    return len(np.unique(times.values[times.known])) <= len(times.stage_times)


def _ticks(times: Times, scale: TimeScale) -> dict[float, str]:
    ticks = {time: f"{time:.4g}" for time in times.stage_times[:: 1 if _is_discrete(times) else 2]}
    if scale.unit == "stages":
        ticks |= {time: plain(name) for name, time in zip(scale.labels, scale.values, strict=True) if time in ticks}
    return ticks


def _intervals(ax: Axes, adata: AnnData, columns: list[str], rows: np.ndarray, position: np.ndarray) -> None:
    lower, upper = (_io.obs_column(adata, column).to_numpy()[rows] for column in columns)
    ax.vlines(position, lower, upper, color="0.68", linewidth=float(np.clip(120 / len(rows), 0.35, 1.2)), zorder=1)
