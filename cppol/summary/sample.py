"""What the two ways to pool a period's labels have in common."""

import datetime as dt
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.estimates.curves import column
from cppol.records.cells import GAP
from cppol.records.estimates import Estimate, Span
from cppol.stats.results import Floats
from cppol.stats.sampling.betting import ordered
from cppol.summary.quantities import Quantity, recall_marks, unknown_rows

_TRAITS = ["segment", "predicted", "decision", "confidence_bin"]


@dataclass(frozen=True)
class Bounds:
    estimate: float
    ends: tuple[float, float]
    labels_only: tuple[float, float]
    method: str


@dataclass(frozen=True, eq=False)
class Sample(ABC):
    """Labeled rows with known chances, from the pools of some nights."""

    dates: tuple[dt.date, ...]
    cells: pd.DataFrame  # of those pools
    rows: pd.DataFrame  # a labeled frame; see cppol.estimates.samples
    added: pd.DataFrame  # anchors that are not pool rows: they are part of the population that was sampled
    delta: float
    share: float  # of δ

    @abstractmethod
    def bounds(self, quantity: Quantity) -> Bounds:
        """On the mean over the pools' rows that count, of which there must be one."""

    @abstractmethod
    def least_recall(self, index: int, alpha: float, *, missed: bool) -> float:
        """A lower bound on the share of a class's rows that the model got right, or `missed`."""

    @property
    @abstractmethod
    def recall_method(self) -> tuple[str, str]:
        """Its name, and the rows that it is about."""

    @property
    def labeled(self) -> pd.DataFrame:
        """Each sampled row once."""
        return self.rows

    @property
    def weights(self) -> Floats:
        """In proportion to the rows that each of `labeled` stands for."""
        return np.ones(len(self.rows))

    def mean(self, quantity: Quantity, about: str) -> Estimate | None:
        """None if no row that counts has a label."""
        inside = quantity.inside(self.labeled)
        if not inside.any() or not quantity.size(self.cells):
            return None
        gaps = int(np.isnan(quantity.outcome(self.labeled)[inside]).sum())
        if gaps == inside.sum():
            return None
        return self._estimate(self.bounds(quantity), int(inside.sum()) - gaps, gaps, about)

    def recall(self, index: int) -> Estimate | None:
        labels = column(self.labeled, "label")
        if not (own := labels == index).any():
            return None
        alpha, (method, about) = self.delta * self.share / 2, self.recall_method
        lower, upper = (self.least_recall(index, alpha, missed=missed) for missed in (False, True))
        right = recall_marks(self.labeled, index, missed=False)[own] > 0
        ends, estimate = ordered(lower, 1 - upper), float(np.average(right, weights=self.weights[own]))
        return self._estimate(Bounds(estimate, ends, ends, method), own.sum(), (labels == GAP).sum(), about)

    def _estimate(self, found: Bounds, labels: int, gaps: int, about: str) -> Estimate:
        (lower, upper), alone = ordered(*found.ends), ordered(*found.labels_only)
        return Estimate(
            estimate=min(max(found.estimate, lower), upper),
            lower=lower,
            upper=upper,
            labels=int(labels),
            gaps=int(gaps),
            guarantee="finite-sample",
            method=found.method,
            delta=self.delta,
            about=about,
            labels_only=Span(lower=alone[0], upper=alone[1]),
        )


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Labeled frames, one after another."""
    return pd.concat([frame for frame in frames if len(frame)] or [unknown_rows(0)], ignore_index=True)


def joined_cells(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    cells = pd.concat(frames)
    traits = [name for name in cells if name in _TRAITS or str(name).startswith("predicted:")]
    return cells.groupby(traits)["rows"].sum().reset_index()
