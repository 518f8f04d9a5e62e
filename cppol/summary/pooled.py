"""A period's rows in the order of their keys: one simple random sample, as in a window."""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.config import Config
from cppol.estimates.curves import column
from cppol.estimates.stored_night import StoredNight
from cppol.records.rules import RULES, limits
from cppol.stats.results import Floats
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.first_rows import predicted_bounds
from cppol.stats.sampling.staircase import count_bounds, stage_sizes
from cppol.store.store import Store
from cppol.summary.quantities import Quantity, recall_marks, unknown, unknown_rows
from cppol.summary.sample import Bounds, Sample, joined, joined_cells
from cppol.windows.nights import night_order
from cppol.windows.order import ANCHOR, merged

_MARGIN = 1.25  # in standard deviations of the rate at which a window samples
# Below these, bets on a prediction are no narrower than counting.
_LEAST_EXPLAINED, _LEAST_EVENTS = 0.15, 10


@dataclass(frozen=True, eq=False)
class Pooled(Sample):
    """`rows` are the first of the order, and so many are fixed first. One that nobody labeled is a gap."""

    anchors: bool  # some may be anchors, whose traits may be unknown, so no prediction is used

    def bounds(self, quantity: Quantity) -> Bounds:
        delta, marks = self.delta * self.share, quantity.outcome(self.rows)[quantity.inside(self.rows)]
        counted, alone = self._counted(quantity, marks, (delta, self.delta))
        if not (kinds := self._kinds(quantity)):
            return Bounds(float(np.nanmean(marks)), counted, alone, "hypergeometric")
        counts, predictions = kinds
        rows = self.rows[~unknown(self.rows)]  # only the end of the order is unknown
        y, f = quantity.outcome(rows), quantity.prediction(rows)
        ends = predicted_bounds(counts, predictions, np.searchsorted(predictions, f), y, len(marks), delta)
        estimate = counts @ predictions / counts.sum() + np.nanmean(y - f)
        return Bounds(float(estimate), ends, alone, "ppi-betting")

    def _kinds(self, quantity: Quantity) -> tuple[Floats, Floats] | None:
        """The pools' rows by their prediction, if bets on it promise a gain. No label has a say in that."""
        if self.anchors or quantity.within:
            return None
        f, rows = quantity.prediction(self.cells), column(self.cells, "rows")
        mean = float(np.average(f, weights=rows))
        explains = np.average((f - mean) ** 2, weights=rows) >= _LEAST_EXPLAINED * mean * (1 - mean)
        enough = len(self.rows) * min(mean, 1 - mean) >= _LEAST_EVENTS and 2 * len(self.rows) <= rows.sum()
        if not (explains and enough and 0 < f.min() <= f.max() < 1):
            return None
        predictions, kinds = np.unique(f, return_inverse=True)
        return np.bincount(kinds, rows).astype(np.float64), predictions

    def _counted(
        self, quantity: Quantity, marks: Floats, deltas: Sequence[float]
    ) -> list[tuple[float, float]]:
        """Given which rows count, those in the sample are a simple random sample of them."""
        size = quantity.size(self.cells)
        population = size + int(quantity.inside(self.added).sum())
        # The added anchors are taken out again, each at its worst.
        hit, missed = (float(one.outcomes(self.added)[1].sum()) for one in (quantity, quantity.mirrored()))
        strays = int(unknown(self.rows).sum()) if quantity.within else 0  # they may count, or not

        def ends(delta: float) -> tuple[float, float]:
            if strays or (quantity.within and unknown(self.added).any()):
                gaps, trials = np.isnan(marks).sum() + strays, len(marks) + strays
                shares = clopper_pearson(np.nansum(marks), gaps, trials, delta, replaced=False)
                least, most = (float(share) * population for share in shares)
            else:
                found = count_bounds(marks, population, (len(marks),), delta)
                least, most = found.least, found.most
            return (least - hit) / size, 1 - (population - most - missed) / size

        return [ends(delta) for delta in deltas]

    def least_recall(self, index: int, alpha: float, *, missed: bool) -> float:
        marks = recall_marks(self.rows, index, missed=missed)
        return float(
            clopper_pearson((marks > 0).sum(), 0, int((marks != 0).sum()), 2 * alpha, replaced=False)[0]
        )

    @property
    def recall_method(self) -> tuple[str, str]:
        return "clopper-pearson", "the class's rows" + (", with its anchors" if len(self.added) else "")


def sample_size(pools: Mapping[dt.date, int], dates: Sequence[dt.date], config: Config) -> int:
    """How many first rows of these nights the standing sample asks for even if no label makes it grow.

    It depends on the pools' sizes alone. `pools` has those of earlier nights too, which share windows.
    """
    days, rows = config.policy.window_days, sum(pools[date] for date in dates)
    busiest = max(sum(pools.get(date - dt.timedelta(age), 0) for age in range(days)) for date in dates)
    limit = min(RULES[name].bad(limit) for name, limit in limits(config.policy).items())
    too_many = math.floor(round(limit * (1 - config.labeling.miss_rate) * busiest, 6)) + 1
    stage = max(1, stage_sizes(too_many, busiest, config.novel_mass.delta)[0])
    size = stage * rows / busiest
    scatter = math.sqrt(abs(1 / stage - 1 / size) * (1 - stage / busiest))
    return max(1, math.floor(round(size * (1 - _MARGIN * scatter), 6)))


def pooled(
    store: Store, config: Config, nights: Sequence[StoredNight], size: int, share: float, *, anchors: bool
) -> Pooled:
    order = merged([night_order(store, night, "accuracy", config.name, anchors) for night in nights])
    days, places, frames, added = order.nights[:size], order.places[:size], [], []
    for night in nights:
        lines = np.flatnonzero(days == night.date.toordinal())
        own = night.usable_anchors if anchors else unknown_rows(0)
        first = int((places[lines] == ANCHOR).sum())
        rows = joined([own.iloc[:first], night.labeled_lowest(places[lines[first:]].tolist())])
        frames += [rows.set_axis(lines)] if len(rows) else []
        added += [own] if len(own) and not own["from_pool"].all() else []
    return Pooled(
        dates=tuple(night.date for night in nights),
        cells=joined_cells([night.pool.cells for night in nights]),
        # The nights keep only so many rows each, so the end of a very long order is unknown.
        rows=joined([pd.concat(frames).sort_index(), unknown_rows(size - len(days))]),
        added=joined(added),
        delta=config.novel_mass.delta,
        share=share,
        anchors=anchors and any(len(night.usable_anchors) for night in nights),
    )
