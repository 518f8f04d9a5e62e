"""Each night's first sample, weighted by the rows that it stands for: anchors, an audit or sampled rows."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile

import numpy as np
import pandas as pd

from cppol.answers.labels import reached
from cppol.estimates.curves import column
from cppol.estimates.stored_night import StoredNight, labeled_frame
from cppol.stats.results import Floats
from cppol.stats.sampling.strata import Strata, least_ratio, least_total
from cppol.summary.quantities import Quantity, recall_marks, unknown_rows
from cppol.summary.sample import Bounds, Sample, joined, joined_cells


@dataclass(frozen=True, eq=False)
class Part:
    """One night's draws. They are from its pool, with the rows `added` and without those `apart`."""

    date: dt.date
    cells: pd.DataFrame
    draws: pd.DataFrame  # a labeled frame; an audit's has `weight`, 1/(N·q), and `again` for a repeat
    heaviest: float = 1.0  # the largest weight that a draw could have had
    added: pd.DataFrame = field(default_factory=pd.DataFrame)
    apart: pd.DataFrame = field(default_factory=pd.DataFrame)  # they count as they are

    @property
    def population(self) -> int:
        return int(self.cells["rows"].sum()) + len(self.added) - len(self.apart)


@dataclass(frozen=True, eq=False)
class Weighted(Sample):
    apart: pd.DataFrame
    strata: Strata
    chosen: bool  # labels may have had a say in which nights have a sample

    @cached_property
    def labeled(self) -> pd.DataFrame:
        return joined([self.rows[~self.rows["again"].to_numpy(bool)], self.apart])

    @cached_property
    def weights(self) -> Floats:
        return np.append(self.strata.weights[~self.rows["again"].to_numpy(bool)], np.ones(len(self.apart)))

    def bounds(self, quantity: Quantity) -> Bounds:
        size = quantity.size(self.cells)
        predicted = float(column(self.cells, "rows") @ quantity.predictions(self.cells)[0])
        ends = self._ends(quantity, self.delta * self.share)
        mean, share = predicted / size, size / self.cells["rows"].sum()
        flat = replace(
            quantity,
            prediction=lambda rows: np.full(len(rows), mean),
            variance=max(quantity.variance, share * mean * (1 - mean)),
        )
        pool = quantity.size(self.cells) - int(quantity.inside(self.apart).sum())
        population = pool + int(quantity.inside(self.added).sum())
        # A gap is taken to be as predicted.
        drawn, apart = (self._residuals(quantity, rows) for rows in (self.rows, self.apart))
        estimate = (predicted + self.strata.weights @ drawn * pool / max(population, 1) + apart.sum()) / size
        return Bounds(estimate, ends, self._ends(flat, self.delta * self.share), "weighted-betting")

    @staticmethod
    def _residuals(quantity: Quantity, rows: pd.DataFrame) -> Floats:
        least, most = quantity.outcomes(rows)
        return np.where(least == most, least - quantity.predictions(rows)[0], 0)

    def _ends(self, quantity: Quantity, delta: float) -> tuple[float, float]:
        size = quantity.size(self.cells)
        lower, upper = (self._least(one, delta / 2) / size for one in (quantity, quantity.mirrored()))
        return lower, 1 - upper

    def _least(self, quantity: Quantity, alpha: float) -> float:
        """The pools' total: that of the predictions, and that of what the outcomes differ from them by."""

        def least(rows: pd.DataFrame) -> Floats:
            return quantity.outcomes(rows)[0] - quantity.predictions(rows)[1]

        total = column(self.cells, "rows") @ quantity.predictions(self.cells)[0] + least(self.apart).sum()
        total -= (quantity.outcomes(self.added)[1] - quantity.predictions(self.added)[0]).sum()
        if len(self.rows):
            total += least_total(self.strata, least(self.rows), quantity.variance, alpha)
        return float(total)

    def least_recall(self, index: int, alpha: float, *, missed: bool) -> float:
        apart = recall_marks(self.apart, index, missed=missed)
        added = recall_marks(self.added, index, missed=missed, worst=False)
        hits, misses = (float((apart == mark).sum() - (added == mark).sum()) for mark in (1, -1))
        if not len(self.rows):
            return hits / max(hits + misses, 1)
        marks = recall_marks(self.rows, index, missed=missed)
        # Anchors that are taken out again make the pools' recall random too.
        return least_ratio(self.strata, marks, (hits, misses), alpha, chosen=self.chosen or len(added) > 0)

    @property
    def recall_method(self) -> tuple[str, str]:
        return "weighted-betting", "the class's rows"


def weighted(
    parts: Sequence[Part], usual: tuple[float, float], delta: float, share: float, *, chosen: bool
) -> Weighted | None:
    """`usual` is a guess of a draw's weight and of the number of draws, which owes nothing to a label."""
    if not parts:
        return None
    parts = [_whole(part) for part in parts]
    drawn = [part for part in parts if len(part.draws)]
    counts = [len(part.draws) for part in drawn]
    each = np.repeat([part.population / len(part.draws) for part in drawn], counts)
    heaviest = np.repeat([part.heaviest for part in drawn], counts)
    rows = joined([part.draws for part in drawn])
    rows = rows.assign(again=rows["again"].eq(True) if "again" in rows else False)
    weights = rows["weight"].fillna(1).to_numpy(np.float64) if "weight" in rows else 1.0
    return Weighted(
        dates=tuple(part.date for part in parts),
        cells=joined_cells([part.cells for part in parts]),
        rows=rows,
        added=joined([part.added for part in parts]),
        delta=delta,
        share=share,
        apart=joined([part.apart for part in parts]),
        strata=Strata(weights * each, each, heaviest * each, *usual),
        chosen=chosen,
    )


def _whole(part: Part) -> Part:
    """A sample that holds its whole population leaves nothing to bet on."""
    if "weight" in part.draws or len(part.draws) < part.population:
        return part
    return replace(part, draws=unknown_rows(0), apart=joined([part.apart, part.draws]))


def anchors_part(night: StoredNight) -> Part | None:
    if not len(rows := night.usable_anchors):
        return None
    return Part(night.date, night.pool.cells, rows, added=rows.iloc[: 0 if rows["from_pool"].all() else None])


def asked_part(night: StoredNight) -> Part | None:
    """The rows that were asked for first. What followed may have been asked because of their labels."""
    part = _sample_part(night) if night.own_sizes else _audit_part(night)
    return part and replace(
        part, draws=part.draws.assign(night=night.date), apart=part.apart.assign(night=night.date)
    )


def has_answers(night: StoredNight) -> bool:
    """Whether the team has begun on any sheet of the standing sample that lists the night's rows."""
    return any(one.request.sample and reached(one) for one in night.asked)


def _sample_part(night: StoredNight) -> Part | None:
    """Rows of earlier sheets are set apart, since their places in the order may have swayed the size."""
    before = takewhile(lambda one: not one.body.own_sizes.get(night.date), night.asked)
    listed = {
        row.key: row
        for one in before
        for row in one.body.rows
        if (row.night or one.request.night) == night.date
    }
    places = [at for at, key in enumerate(night.lowest_keys[: night.own_sizes[0]]) if key not in listed]
    rescanned = listed and any(
        one.body.scan != night.stored.path for one in night.asked if not one.request.sample
    )
    if not has_answers(night) or not places or rescanned:
        return None
    apart = labeled_frame(list(listed.values()), night.labels)
    return Part(night.date, night.pool.cells, night.labeled_lowest(places), apart=apart)


def _audit_part(night: StoredNight) -> Part | None:
    audit = night.audit_sample()
    if audit is None or audit.removed or audit.added:
        return None
    if audit.plan.census:
        return Part(night.date, audit.cells, audit.rows)
    weights, picks = np.array(audit.plan.weights), pd.Series(audit.plan.draws)
    heaviest = float(weights[column(audit.cells, "risk_bin")].max())
    draws = audit.rows.iloc[picks.to_numpy()]
    draws = draws.assign(weight=weights[column(draws, "risk_bin")], again=picks.duplicated().to_numpy())
    cut = unknown_rows(audit.plan.horizon - len(picks)).assign(weight=heaviest, again=False)
    return Part(night.date, audit.cells, joined([draws, cut]), heaviest)
