"""What the unseen rows that were drawn with known chances prove about traffic.

Each night gives its first sample, as in a summary. A draw that may have been trained on counts as 0, so
the bets bound a total over the unseen rows alone. Rows that were chosen in any other way are never draws.

A night counts by its sample, and not by its pool. With so few rows, the night with the fewest draws would
otherwise set the width, and most of an audit would be wasted.
"""

import datetime as dt
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cppol import phrases
from cppol.compare.rows import Unseen
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.stats.results import Bools, Floats
from cppol.stats.sampling.betting import ordered
from cppol.stats.sampling.strata import Strata, least_ratio, least_total
from cppol.summary.weighted import Weighted

_USUAL_CHANGE = 0.1  # of rows; a guess that only tunes the bets
_ROWS_TO_TELL = 15  # times a row's mean square over the squared mean: what the bets need on most runs
_MOST_NEEDED = 100_000


@dataclass(frozen=True, eq=False)
class Draws:
    """A sample's draws, and after them the rows that were set apart from it, which count as they are."""

    rows: pd.DataFrame  # as `cppol.compare.rows.judged` gives them; blank unless labeled and scored
    unseen: Bools  # also a draw of which nothing is known
    weights: Floats
    distinct: Bools  # the rows to count as the sample's size
    strata: Strata
    sizes: dict[dt.date, float]  # each night's unseen rows, in the units of `weights`
    share: float  # of rows that are unseen, by design
    delta: float
    about: str

    def accuracy_difference(self, new: Sequence[int]) -> Estimate:
        maybe_right = self._is("truth", GAP) & self.rows["top"].isin(new).to_numpy(bool)
        return self._mean(self._change, self._change + maybe_right, -1.0)

    def novel_mass(self) -> Estimate:
        least = self._is("truth", NOVEL_LABEL).astype(np.float64)
        return self._mean(least, least + self._is("truth", GAP), 0.0)

    def recall(self, place: int) -> Estimate:
        own, unnamed = (self.unseen & self._is("truth", label) for label in (place, GAP))
        right, drawn = self._is("top", place), len(self.strata.weights)

        def least(hit: Bools) -> float:
            marks = np.where(own, np.where(hit, 1.0, -1.0), -1.0 * (self._gaps | (unnamed & ~hit)))
            hits, misses = (float(self.weights[drawn:] @ (marks[drawn:] == mark)) for mark in (1, -1))
            if not drawn:
                return hits / (hits + misses) if hits else 0.0
            return least_ratio(self.strata, marks[:drawn], (hits, misses), self.delta / 2, chosen=True)

        ends = ordered(least(right), 1 - least(~right))
        return self._estimate(self._average(right.astype(np.float64), own), ends, own, self._gaps | unnamed)

    def labels_needed(self) -> int | None:
        """If the rows so far are typical. None where they show next to no difference."""
        counted = self.unseen & ~self._gaps
        mean, square = self._average(self._change, counted), self._average(self._change**2, counted)
        if _ROWS_TO_TELL * square >= _MOST_NEEDED * mean**2:
            return None
        return 10 * math.ceil(max(_ROWS_TO_TELL * square / mean**2, 2 * (counted & self.distinct).sum()) / 10)

    def _is(self, column: str, value: int = True) -> Bools:
        return self.rows[column].eq(value).to_numpy(bool)

    @cached_property
    def _change(self) -> Floats:
        return self._is("is_right").astype(np.float64) - self._is("was_right")

    @cached_property
    def _gaps(self) -> Bools:
        return self.unseen & ~self._is("scored")

    def _mean(self, least: Floats, most: Floats, lowest: float) -> Estimate:
        """Of a value from `lowest` to 1, which for each row lies between `least` and `most`."""
        least, most = (np.where(self._gaps, end, v) * self.unseen for v, end in ((least, lowest), (most, 1)))
        ends, counted = (lowest, 1.0), self.unseen & ~self._gaps
        if size := sum(self.sizes.values()):
            ends = ordered(self._total(least) / size, -self._total(-most) / size, ends)
        estimate = self._average((least + most) / 2, counted)
        return self._estimate(estimate, ends, counted & (least == most), least != most)

    def _total(self, values: Floats) -> float:
        drawn = len(self.strata.weights)
        total = float(self.weights[drawn:] @ values[drawn:])
        if drawn:
            total += least_total(self.strata, values[:drawn], _USUAL_CHANGE * self.share, self.delta / 2)
        return total

    def _average(self, values: Floats, counted: Bools) -> float:
        return float(np.average(values[counted], weights=self.weights[counted])) if counted.any() else 0.0

    def _estimate(self, estimate: float, ends: tuple[float, float], counted: Bools, gaps: Bools) -> Estimate:
        return Estimate(
            estimate=min(max(estimate, ends[0]), ends[1]),
            lower=ends[0],
            upper=ends[1],
            labels=(counted & self.distinct).sum(),
            gaps=(gaps & self.distinct).sum(),
            guarantee="finite-sample",
            method="weighted-betting",
            delta=self.delta,
            about=self.about,
        )


def draws(
    sample: Weighted | None, sizes: Mapping[dt.date, int], rows: pd.DataFrame, unseen: Unseen, delta: float
) -> Draws:
    """`sizes` has each night's unseen rows, and `rows` are the judged ones."""
    scored, none = rows[rows["scored"]].set_index(["night", "id"]), np.zeros(0)
    if sample is None:
        blank, strata = none > 0, Strata(none, none, none, 1, 1)
        return Draws(scored.iloc[:0], blank, none, blank, strata, {}, unseen.share, delta, "no traffic")
    columns, strata, count = ["night", "id", "label"], sample.strata, len(sample.rows)
    drawn = pd.concat([part.reindex(columns=columns) for part in (sample.rows, sample.apart)])
    # Scaled so that each night's heaviest draw weighs 1, as does a row of a night that was labeled whole.
    scales = dict.fromkeys(sample.dates, 1.0) | dict(zip(drawn["night"], 1 / strata.heaviest, strict=False))
    scale = drawn["night"].map(scales).to_numpy(np.float64)
    weights = np.append(strata.weights, np.ones(len(sample.apart))) * scale
    # A draw with no label of its own must not take that of an older row with its id.
    ids = drawn["id"].where(drawn["label"] != GAP, "").fillna("")
    return Draws(
        rows=scored.reindex(pd.MultiIndex.from_arrays([drawn["night"], ids])),
        unseen=unseen.holds(drawn.fillna({"id": ""})) | drawn["id"].isna().to_numpy(),
        weights=weights,
        distinct=np.append(~sample.rows["again"].to_numpy(bool), scale[count:] == 1),
        strata=Strata(
            weights[:count], strata.mean_weights * scale[:count], np.ones(count), 1, strata.usual_draws
        ),
        sizes={date: scales[date] * sizes[date] for date in sample.dates},
        share=unseen.share,
        delta=delta,
        about=_about(sample.dates, unseen),
    )


def _about(dates: Sequence[dt.date], unseen: Unseen) -> str:
    span = phrases.dates(dates[0], dates[-1])
    if len(dates) <= (dates[-1] - dates[0]).days:
        span = f"{len(dates)} nights within {span}"
    pools = f"pools of {span}, each weighted by its sample" if dates[1:] else f"pool of {span}"
    return f"the {pools}" if unseen.start else f"the held-out fifth of the {pools}"
