"""Which sample gives each of a period's figures. Only sizes and the config decide how δ is shared."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.config import Config, Metric
from cppol.estimates.curves import column, confidence_curve
from cppol.estimates.stored_night import StoredNight
from cppol.records.base import RuleName, digest
from cppol.records.rules import RULES
from cppol.stats.results import Floats
from cppol.store.store import Store
from cppol.summary.pooled import pooled, sample_size
from cppol.summary.quantities import Quantity, of_rule, unknown_rows
from cppol.summary.sample import Sample, joined_cells
from cppol.summary.weighted import Part, Weighted, anchors_part, asked_part, has_answers, weighted
from cppol.windows.nights import anchors_are_predictions

POOLED_SHARE = 0.9  # of δ; the weighted sample, which stands in when that has too many gaps, gets the rest


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of some nights of one model."""

    store: Store
    config: Config
    nights: Sequence[StoredNight]

    @cached_property
    def cells(self) -> pd.DataFrame:
        return joined_cells([night.pool.cells for night in self.nights])

    @cached_property
    def anchors(self) -> dict[dt.date, Part]:
        if anchors_are_predictions(self.store, self.nights, self.config):
            return {}
        return {part.date: part for part in map(anchors_part, self.nights) if part}

    @cached_property
    def rules(self) -> dict[RuleName, tuple[Sample | None, Quantity]]:
        quantities = {rule: self._quantity(rule) for rule in RULES}
        sample = self._narrower(quantities["accuracy"])
        # Anchors set their own night's sets, and sampled rows those of later nights. So sets are judged
        # on asked rows, in the order of time.
        of_sets = self.asked_sample()
        return {rule: (of_sets if RULES[rule].uses_sets else sample, quantities[rule]) for rule in RULES}

    @cached_property
    def outdated_segments(self) -> bool:
        """Whether an audit was drawn when its night's rows had other segments."""

        def sizes(cells: pd.DataFrame) -> "pd.Series[int]":
            return cells.groupby("segment")["rows"].sum()

        parts = ((self._asked.get(night.date), night) for night in self.nights)
        return any(part and not sizes(part.cells).equals(sizes(night.pool.cells)) for part, night in parts)

    def asked_sample(self) -> Weighted | None:
        """The rows that were first asked for on each night, with no anchors."""
        return self._weighted({}, 1.0)

    def metric(self, name: str, metric: Metric) -> tuple[Sample | None, Quantity]:
        """Only anchors carry metrics. Without a prediction, the mean of the earlier nights' serves as one."""
        own, predicted, parts, total, count = f"metric:{name}", f"predicted:{name}", [], 0.5, 1
        for night in self.nights:
            part = self.anchors.get(night.date)
            if part and night.scan.metrics.get(name) == digest(metric):
                rows, sums = night.scan.rows.pool, night.scan.metric_sums.get(name)
                mean = total / count if sums is None else sum(sums.values()) / rows
                draws = part.draws.assign(**{predicted: mean} if sums is None else {})
                cells = unknown_rows(1).assign(predicted=0, rows=rows, **{predicted: mean})
                parts.append(replace(part, cells=cells, draws=draws, added=draws.iloc[: len(part.added)]))
                total, count = total + draws[own].sum(), count + draws[own].count()
        quantity = Quantity(
            lambda rows: rows[own].to_numpy(np.float64),
            lambda rows: rows[predicted].to_numpy(np.float64),
            0.05,
        )
        usual = usual_sizes([(part.population, len(part.draws)) for part in parts]) if parts else (1.0, 1.0)
        return weighted(parts, usual, self.config.novel_mass.delta, 1.0, chosen=False), quantity

    def _quantity(self, rule: RuleName) -> Quantity:
        predicted_as = "accuracy" if RULES[rule].uses_sets else RULES[rule].predicted_as
        return of_rule(rule, self._curve(predicted_as), self.cells, self.config.conformal.alpha)

    def _curve(self, rule: RuleName) -> Floats:
        """Fitted on the user's anchors that no sample of the period holds."""
        first = self.nights[0]
        rows = first.anchors
        sampled = rows["sampled"].eq(True).to_numpy() if "sampled" in rows else np.zeros(len(rows), bool)
        return confidence_curve(
            rows[~sampled & ((column(rows, "age") > 0) | (not first.random_anchors))], rule
        )

    @cached_property
    def _asked(self) -> dict[dt.date, Part]:
        return {part.date: part for part in map(asked_part, self.nights) if part}

    def _size(self, nights: Sequence[StoredNight]) -> int:
        model, stored = nights[0].scan.model.key, self.store.manifest.nights
        pools = {date: night.brief.pool for date, night in stored.items() if night.brief.model.key == model}
        return sample_size(pools, [night.date for night in nights], self.config)

    def _weighted(self, anchors: dict[dt.date, Part], share: float) -> Weighted | None:
        rate, sizes = self._size(self.nights) / self.cells["rows"].sum(), list[tuple[float, float]]()
        for night in self.nights:
            rows = night.scan.rows.pool
            asked = (
                rate * rows if night.scan.lowest_rows else min(rows, self.config.labeling.max_per_request) / 3
            )
            part = anchors.get(night.date)
            sizes.append((part.population, len(part.draws)) if part else (rows, asked))
        parts = self._asked | anchors
        return weighted(
            [parts[date] for date in sorted(parts)],
            usual_sizes(sizes),
            self.config.novel_mass.delta,
            share,
            chosen=len(anchors) < len(self.nights),
        )

    def _narrower(self, accuracy: Quantity) -> Sample | None:
        """Both samples hold at once, so the labels may choose between them."""
        nights = self._answered()
        sampled = self.config.labeling.monthly_budget and all(night.scan.lowest_rows for night in self.nights)
        if not sampled or not nights or self._enough_anchors():
            return self._weighted(self.anchors, 1.0)
        both = (
            pooled(
                self.store, self.config, nights, self._size(nights), POOLED_SHARE, anchors=bool(self.anchors)
            ),
            self._weighted(self.anchors, 1 - POOLED_SHARE),
        )
        widths = {one: e.upper - e.lower for one in both if one and (e := one.mean(accuracy, ""))}
        return min(widths, key=widths.__getitem__, default=None)

    def _enough_anchors(self) -> bool:
        sizes = [(part.population, len(part.draws)) for part in self.anchors.values()]
        return len(sizes) == len(self.nights) and usual_sizes(sizes)[1] >= self._size(self.nights)

    def _answered(self) -> list[StoredNight]:
        """Without the last nights, whose sheets the team has yet to get or to begin.

        A night with anchors stays, since their labels decided whether it needed a sheet.
        """
        requests, nights = [r for r in self.store.manifest.requests if r.sample], list(self.nights)
        newest = max((request.night for request in requests), default=dt.date.max)
        while nights and not has_answers(night := nights[-1]) and night.date not in self.anchors:
            waits = any(r.status == "open" and night.date in r.nights for r in requests)
            not_due = not self.config.labeling.daily and 0 < (night.date - newest).days < 7
            if not (waits or not_due):
                break
            nights.pop()
        return nights


def usual_sizes(sizes: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """From each night's rows and draws: the weight and the number of equal draws that are as precise."""
    rows = sum(size for size, _ in sizes)
    weight = sum(size**2 / draws for size, draws in sizes) / rows
    return weight, rows / weight
