"""The stored flow, read as the history of the cells that are there now."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from .._flow import Chain
from .._states import States
from ._labels import read_labels
from ._names import listing
from ._preprocessing import Preprocessing

MAX_GROUPS = 200


@dataclass(frozen=True)
class History:
    """The chain among an object's cells, with the names of its stages."""

    adata: AnnData
    states: States
    chain: Chain
    preprocessing: Preprocessing

    @cached_property
    def cell_stage(self) -> np.ndarray:
        """Each cell's position among the chain's stages, or −1."""
        times = self.states.times
        if times is None or len(self.states.stages) < 2:
            return np.full(len(self.states.z), -1)
        return np.where(times.known, np.searchsorted(self.states.stages, times.stage), -1)

    @cached_property
    def labels(self) -> list[str]:
        """The names of the stages, of which there must be two."""
        if self.states.times is None or self.preprocessing.time_scale is None or len(self.states.stages) < 2:
            raise ValueError(
                "This needs cells of two or more capture times. Run `hl.tl.flow(adata, time_key)` on such."
            )
        return self.preprocessing.time_scale.names(self.states.times.stage_times[self.states.stages])

    def stage(self, time: object, argument: str, default: int) -> int:
        """Find the stage of a capture time, which is given as in the time column, or as a number."""
        n_stages = len(self.labels)
        if time is None:
            return default % n_stages
        if str(time) in self.labels:
            return self.labels.index(str(time))
        assert self.states.times is not None and self.preprocessing.time_scale is not None
        values = self.states.times.values
        wanted = np.nan if pd.api.types.is_list_like(time) else self.preprocessing.time_scale.value(time)
        matches = np.abs(values - wanted) < 1e-6 * (np.nanmax(values) - np.nanmin(values))
        if not matches.any():
            raise ValueError(f"`{argument}={time!r}` is not one of the capture times, {listing(self.labels, 20)}.")
        return int(self.cell_stage[matches.argmax()])

    def groups(self, groupby: str) -> pd.Categorical:
        """Read the groups of cells to follow."""
        labels = read_labels(self.adata, groupby)
        if not 0 < len(labels.categories) <= MAX_GROUPS:
            raise ValueError(
                f"adata.obs[{groupby!r}] has {len(labels.categories):,} groups, and must have 1 to {MAX_GROUPS}."
            )
        return labels

    def counts(self, labels: pd.Categorical) -> np.ndarray:
        """Count the cells by stage × landmark × group. One more group at the end holds those without a label."""
        timed = self.cell_stage >= 0
        counts = np.zeros((*self.chain.stage_mass.shape, len(labels.categories) + 1))
        np.add.at(counts, (self.cell_stage[timed], self.states.landmark[timed], labels.codes[timed]), 1)
        return counts
