"""From an AnnData to the checked cells, genes and times of a fit: the step that `pp` and `tl` share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData

from . import _io
from ._cells import (
    Cells,
    Moments,
    StageComparison,
    Times,
    centred_by_stage,
    compare_stages,
    group_moments,
    informative_genes,
    log_unit,
    main_axes,
    most_variable,
    part_totals,
    sample_in_order,
    share_of_time,
    unmeasured_genes,
    varying,
    without_batches,
)
from ._feedback import log, warn
from ._io._design import Design, read_design
from ._io._expression import matrix_slot
from ._numerics import Axes, sample_rows

CANDIDATE_GENES = 2000
_MIN_CELLS = 5
_SAMPLE_CELLS = 3000
_CHECKED_CELLS = 100


@dataclass(frozen=True)
class Inputs:
    """All that a fit starts from."""

    cells: Cells
    times: Times | None
    mean: np.ndarray  # of each gene over all cells
    sd: np.ndarray  # likewise, with ddof = 1
    of_time: np.ndarray  # the share of each gene's variance that lies between stages
    variable: np.ndarray  # which genes made the first cut, rather than being asked for
    sample: np.ndarray  # some thousand cells × genes, in an order that ignores the order of the rows
    sample_rows: np.ndarray
    preprocessing: _io.Preprocessing

    @cached_property
    def ranking(self) -> np.ndarray:
        """Positions of the variable genes, the most informative first. Genes that were asked for do not change it."""
        genes = np.flatnonzero(self.variable)
        return genes[informative_genes(self._main_axes[0], self.of_time[genes])]

    @cached_property
    def stages(self) -> StageComparison:
        """What expression says of the time labels."""
        return StageComparison() if self.times is None else compare_stages(*self._main_axes[1:])

    @cached_property
    def _main_axes(self) -> tuple[Axes, np.ndarray, np.ndarray]:
        """The axes of the variable genes, and the scores and stages of the cells that they were found from."""
        stage = np.zeros(len(self.sample), int) if self.times is None else self.times.stage[self.sample_rows]
        rows = sample_rows(stage, _SAMPLE_CELLS, None)
        sample = self.sample[rows]
        return *main_axes(sample if self.variable.all() else sample.compress(self.variable, axis=1)), stage[rows]

    def stage_names(self, stages: np.ndarray) -> str:
        """List stages in a message, by their labels."""
        assert self.times is not None and self.preprocessing.time_scale is not None
        return _io.listing(self.preprocessing.time_scale.names(self.times.stage_times[stages]), 20)

    def best(self, n_genes: int, markers: np.ndarray | None = None, include: np.ndarray | None = None) -> np.ndarray:
        """Choose the positions of `n_genes` genes: all to `include`, then up to half `markers`, then by the ranking."""
        include, markers = (np.empty(0, int) if each is None else pd.unique(each) for each in (include, markers))
        ranking = np.flatnonzero(self.variable) if self.cells.n_genes <= n_genes else self.ranking
        return np.sort(pd.unique(np.r_[include, markers[: n_genes // 2], ranking])[: max(n_genes, len(include))])

    def positions(self, columns: np.ndarray) -> np.ndarray:
        """Find columns of the matrix among the genes. Those that were dropped are left out."""
        found = pd.Index(self.cells.columns).get_indexer(pd.Index(columns))
        return found[found >= 0]

    def genes(self, positions: np.ndarray) -> Self:
        """Keep some genes."""
        if np.array_equal(positions, np.arange(self.cells.n_genes)):
            return self
        cells = self.cells.genes(positions)
        per_gene = {name: getattr(self, name)[positions] for name in ("mean", "sd", "of_time", "variable")}
        preprocessing = self.preprocessing.of(positions)
        return replace(
            self, cells=cells, sample=self.sample.take(positions, axis=1), preprocessing=preprocessing, **per_gene
        )


def prepare(
    adata: AnnData,
    *,
    time_key: str | None,
    layer: str | None,
    mask_var: _io.GeneMask,
    batch_key: str | None,
    n_genes: int,
    max_genes: int,
    rng: np.random.Generator,
    need_times: bool = False,
    held_out: bool = False,
    cyclic: bool = False,
) -> Inputs:
    """Check the input and choose up to `n_genes` genes, unless the user chose some (at most `max_genes`).

    Genes that are `held_out` from a fit need not follow time, so the labels are not checked against them.
    """
    _io.expression(adata, layer)
    chosen = _io.chosen_genes(adata, mask_var, max_genes)
    inputs = read_inputs(
        adata, time_key, layer, batch_key, allowed=chosen, include=chosen, rng=rng, need_times=need_times
    )
    if not held_out:
        check_times(inputs, cyclic=cyclic)
    return inputs if chosen is not None else inputs.genes(inputs.best(n_genes))


def read_inputs(
    adata: AnnData,
    time_key: str | None,
    layer: str | None,
    batch_key: str | None,
    *,
    allowed: np.ndarray | None = None,
    include: np.ndarray | None = None,
    n_genes: int = CANDIDATE_GENES,
    n_cells: int = _SAMPLE_CELLS,
    tilt: float = 1.0,
    rng: np.random.Generator | None = None,
    need_times: bool = False,
) -> Inputs:
    """Check the input, and sample the `n_genes` most variable of the `allowed` columns and those to `include`.

    Without `rng`, the cells' names decide the sample.
    """
    cells = _io.expression(adata, layer)
    if adata.n_obs < _MIN_CELLS:
        raise ValueError(f"adata has {adata.n_obs} cells, and a fit needs at least {_MIN_CELLS}.")
    design = read_design(adata, time_key, batch_key, need_times=need_times)
    cells = cells if allowed is None else cells.genes(allowed)
    everything, moments = cells.columns, group_moments(cells.matrix, design.group).genes(cells.columns)
    _io.check_finite(cells, moments.within)

    usable = np.flatnonzero(varying(moments))
    _io.check_enough_genes(len(usable))
    _check_not_centred(moments.genes(usable), design, layer, time_key)
    if (
        batch_key is not None
        and (unmeasured := unmeasured_genes(moments, design.group_batch, design.group_stage)).any()
    ):
        log(f"genes: {unmeasured[usable].sum():,} are left out, since some batch has only zeros for them")
        usable = usable[~unmeasured[usable]]
        _io.check_enough_genes(len(usable), "and were measured in all batches")
    variable = usable[most_variable(moments.genes(usable), design.group_stage, n_genes)]
    kept = np.union1d(variable, usable[np.isin(everything[usable], () if include is None else include)])
    rows = sample_in_order(_io.shuffle_by_name(adata), design.group_stage[design.group], n_cells, rng, tilt)
    sample = cells.genes(kept).take(rows)
    seen = sample.max(axis=0) > sample.min(axis=0)
    _io.check_enough_genes(int(seen.sum()))
    _io.check_logged(sample, layer)
    _check_one_total(cells, sample, design, layer)
    cells, moments = cells.genes(kept[seen]), moments.genes(kept[seen])
    sample = sample if seen.all() else sample.compress(seen, axis=1)
    if batch_key is not None:
        cells, moments, sample = without_batches(
            cells, moments, sample, rows, design.batch, design.group_batch, design.group_stage
        )
        _io.check_enough_genes(cells.n_genes, "within batches")

    dropped = np.r_[np.delete(everything, usable), np.setdiff1d(everything[kept], cells.columns)]
    preprocessing = _io.Preprocessing(
        genes=adata.var_names[cells.columns].to_numpy(object),
        dropped_genes=adata.var_names[dropped].to_numpy(object),
        layer=layer,
        time_key=None if design.times is None else time_key,
        time_scale=design.time_scale,
        batch_key=batch_key,
        batch_names=None if batch_key is None else design.batch_names,
        batch_offsets=cells.offsets,
    )
    of_time, is_variable = share_of_time(moments, design.group_stage), np.isin(cells.columns, everything[variable])
    return Inputs(
        cells, design.times, moments.mean, np.sqrt(moments.variance), of_time, is_variable, sample, rows, preprocessing
    )


def _check_not_centred(moments: Moments, design: Design, layer: str | None, time_key: str | None) -> None:
    if design.times is not None and centred_by_stage(moments, design.group_stage):
        raise ValueError(
            f"Every gene of {matrix_slot(layer)} has nearly the same mean at each time of adata.obs[{time_key!r}]. The "
            "times were centred, scaled or batch-corrected one by one, which takes away development. Join their counts "
            "first, then run `sc.pp.normalize_total(adata)` and `sc.pp.log1p(adata)`."
        )


def _check_one_total(cells: Cells, sample: np.ndarray, design: Design, layer: str | None) -> None:
    unit = log_unit(sample[: _CHECKED_CELLS // 2])
    if unit is not None and (totals := part_totals(cells, unit, design.batch)) is not None:
        raise ValueError(
            f"Parts of {matrix_slot(layer)} were normalised to different totals, from {totals[0]:,.0f} to "
            f"{totals[-1]:,.0f}, and would pass for different cell types. Give them one `target_sum`:\n"
            "    adata.X = np.expm1(adata.X)\n    sc.pp.normalize_total(adata)\n    sc.pp.log1p(adata)"
        )


def check_times(inputs: Inputs, *, cyclic: bool = False) -> None:
    """Warn if expression does not bear out the time labels. The stages of a `cyclic` process have no one order."""
    slot = f"adata.obs[{inputs.preprocessing.time_key!r}]"
    if not inputs.stages.differ:
        warn(
            f"The labels in {slot} explain nothing: expression differs between them no more than between shuffled "
            "labels. Check that they belong to these cells."
        )
    elif inputs.stages.better_order is not None and not cyclic:
        warn(
            f"Expression contradicts the order of the labels in {slot}. It changes most smoothly in the order "
            f"{inputs.stage_names(inputs.stages.better_order)}, or its reverse. The labels were followed, so check "
            "that they are times and not the codes of an alphabetical factor. For a cycle, use `hl.tl.delorean` with "
            "`period`."
        )


def fitted_sample(
    adata: AnnData, preprocessing: _io.Preprocessing, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, Times | None]:
    """Rows, expression and times of about `size` cells, shared evenly between the stages of the fit."""
    cells, times = _io.transform(adata, preprocessing), _io.transform_times(adata, preprocessing)
    stage = np.zeros(adata.n_obs, int) if times is None else times.stage
    rows = sample_in_order(_io.shuffle_by_name(adata), stage, size, rng)
    sample = cells.take(rows)
    check_unchanged(adata, rows, sample)
    return rows, sample, None if times is None else times[rows]


def check_unchanged(adata: AnnData, rows: np.ndarray, sample: np.ndarray) -> None:
    """Refuse a `sample` of cells that no longer have the energies that the network gave them."""
    if not _io.has(adata, _io.CHN) or _io.ENERGY not in adata.obs.columns:
        return
    fit = _io.read_fit(adata)
    stored = _io.obs_column(adata, _io.ENERGY).to_numpy()[rows[:_CHECKED_CELLS]]
    if np.median(np.abs(fit.network.energy(sample[:_CHECKED_CELLS]) - stored)) > 0.05 * np.abs(stored).mean():
        raise ValueError(
            f"{matrix_slot(fit.preprocessing.layer)} has changed since `hl.tl.chn_fit`, for example by `sc.pp.scale`. "
            "Put back the expression that was fitted, or fit again. A fit with `layer=` leaves `.X` free to change."
        )
