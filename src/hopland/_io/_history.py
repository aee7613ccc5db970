"""The stored flow, read as the history of the cells that are there now."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData

from .._flow import Chain
from .._states import States
from ._flow import read_flow, read_states
from ._labels import read_labels
from ._names import listing
from ._preprocessing import Preprocessing
from ._states import read_state_model

MAX_GROUPS = 200


@dataclass(frozen=True)
class History:
    """The chain among an object's cells, with the names of its stages."""

    adata: AnnData
    states: States
    chain: Chain
    preprocessing: Preprocessing

    @classmethod
    def read(cls, adata: AnnData) -> Self:
        """Read the flow. It takes no expression."""
        flow = read_flow(adata)
        model = read_state_model(adata)
        states = read_states(adata, model)
        return cls(adata, states, flow.chain_among(states), model.preprocessing)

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
        matches = np.isclose(self.states.times.values, self.preprocessing.time_scale.value(time))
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

    def counts(self, group: np.ndarray, n_groups: int) -> np.ndarray:
        """Count the cells by stage × landmark × group. Those of the group −1 are left out."""
        counted = (group >= 0) & (self.cell_stage >= 0)
        counts = np.zeros((*self.chain.stage_mass.shape, n_groups))
        np.add.at(counts, (self.cell_stage[counted], self.states.landmark[counted], group[counted]), 1)
        return counts
