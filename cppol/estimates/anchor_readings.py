"""What tonight's random anchors say about the day's traffic, or about one segment of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.estimates.curves import Forecast, column, outcomes
from cppol.estimates.readings import Reading, stacked, stretched
from cppol.estimates.samples import AnchorSample
from cppol.records.base import RuleName
from cppol.records.cells import BINS, GAP
from cppol.records.rules import RULES
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.binomial import bounded_sum, clopper_pearson
from cppol.stats.sampling.class_shares import ClassDraws, constant_stakes, corrections
from cppol.stats.sampling.uniform_draws import BATCH_ROWS, KnownMean, uniform_bounds

# Below these, bets on a prediction are no narrower than Clopper-Pearson.
_LEAST_EXPLAINED, _LEAST_EVENTS = 0.15, 10
_MOST_SHUFFLED = 8_000_000
_POOL_PART = 0.2  # of δ, for the pool's mean where only that is known


@dataclass(frozen=True, eq=False)
class AnchorReader:
    """Reads `rows` against `cells`. Unreadable anchors are among the rows of every segment."""

    anchors: AnchorSample
    rows: pd.DataFrame
    cells: pd.DataFrame
    forecast: Callable[[RuleName], Forecast]
    rejected: int
    segmented: bool
    about: str

    @cached_property
    def size(self) -> int:
        """The rows that the anchors speak for. Any of the unsampled ones may be among these cells."""
        rows = int(column(self.cells, "rows").sum())
        return max(rows - self.anchors.unsampled, min(rows, len(self.rows)))

    @cached_property
    def strays(self) -> bool:
        """Some rows may not belong here. Plain counts allow for that, so nothing else is used."""
        unreadable = self.segmented and bool((column(self.rows, "predicted") < 0).any())
        return unreadable or self.anchors.unsampled > 0

    @cached_property
    def from_pool(self) -> bool:
        return self.anchors.from_pool and len(self.rows) <= self.size and not self.strays

    def rule(self, rule: RuleName, for_pool: bool) -> Reading | None:
        y = outcomes(self.rows, rule)
        n, gaps, hits = len(y), int(np.isnan(y).sum()), np.array([np.nansum(y)], np.float64)
        if gaps == n:
            return None
        alone, estimate = self._counted(hits, gaps, self.anchors.delta, for_pool), hits / (n - gaps)
        if RULES[rule].uses_sets:
            return self._coverage(hits, gaps, estimate, for_pool)
        forecast = self.forecast(RULES[rule].predicted_as)
        if not self._helps(forecast):
            return self._reading(stacked(*alone, *alone, estimate), hits, gaps, "clopper-pearson", for_pool)
        f, delta = forecast.of(self.rows), self.anchors.delta
        counts = np.bincount(column(self.cells, "confidence_bin"), column(self.cells, "rows"), BINS)
        total = float(forecast.curve @ counts)
        mean = total / self.size
        pool = KnownMean(mean, mean, self.size) if self.from_pool else self._shuffled(forecast.curve, counts)
        lower, upper, middle = uniform_bounds(y, f, pool, delta)
        joint = None
        if for_pool and not self.anchors.from_pool:
            known, size = total + float(np.nansum(f)), self.size + n
            union = KnownMean(known / size, (known + int(np.isnan(f).sum())) / size, size)
            joint = np.array(uniform_bounds(y, f, union, delta)[:2])[:, None]
        ends = stacked(lower, upper, *alone, middle)
        return self._reading(ends, hits, gaps, "ppi-betting", for_pool, joint=joint)

    def class_shares(self, classes: int, for_pool: bool) -> Reading | None:
        labels = column(self.rows, "label")
        n, gaps, delta = len(labels), int((labels == GAP).sum()), self.anchors.delta
        if gaps == n:
            return None
        hits = np.bincount(labels[labels >= 0], minlength=classes).astype(np.float64)
        alone = self._counted(hits, gaps, delta, for_pool)
        ends = stacked(*alone, *alone, hits / (n - gaps))
        predicted = column(self.rows, "predicted")
        wrong = 1 - self.forecast("accuracy").mean
        draws = ClassDraws(labels, labels == GAP, predicted, np.ones(n), 1.0)
        alpha = delta / 2 * (1 if self.from_pool else 1 - _POOL_PART)
        if not self.size or self.strays or not self._helps_classes(draws, classes, wrong, alpha):
            return self._reading(ends, hits, gaps, "clopper-pearson", for_pool)
        counts = np.bincount(column(self.cells, "predicted"), column(self.cells, "rows"), classes)
        shares, (low, high) = counts / self.size, self._predicted_shares(counts)
        stakes = constant_stakes(wrong * (shares + 1 / classes), draws, n, alpha)
        lower, upper, change = corrections(draws, stakes, alpha)
        ends = stacked(low + lower, high + upper, *alone, shares + change)
        return self._reading(ends, hits, gaps, "ppi-betting", for_pool)

    def metric(self, name: str, predicted_sum: float | None) -> Reading | None:
        y = self.rows[f"metric:{name}"].to_numpy(np.float64)
        n, gaps, delta, size = len(y), int(np.isnan(y).sum()), self.anchors.delta, self.size
        if gaps == n:
            return None
        ends = alone = uniform_bounds(
            y, np.zeros(n), KnownMean(0, 0, size if self.from_pool else None), delta
        )
        method = "betting"
        if predicted_sum is not None and size and not self.strays:
            mean = min(max(predicted_sum / size, 0), 1)
            pool = KnownMean(mean, mean, size)
            if not self.from_pool:
                low, high = bounded_sum(mean * size, self.rejected, size + self.rejected, _POOL_PART * delta)
                pool, delta = KnownMean(low, high), delta * (1 - _POOL_PART)
            if self.from_pool or size >= 10 * n:
                f = self.rows[f"predicted:{name}"].to_numpy(np.float64)
                ends, method = uniform_bounds(y, np.clip(f, 0, 1), pool, delta), "ppi-betting"
        whole = stretched(stacked(*ends[:2], *alone[:2], ends[2]), size or n, 0, self.rejected)
        return Reading(whole, n - gaps, gaps, method, self.about)

    def _coverage(self, hits: Floats, gaps: int, estimate: Floats, for_pool: bool) -> Reading | None:
        """These rows helped to set the thresholds, so allow for every value that those could have taken.

        A threshold is an order statistic at a fixed level. Given the earlier days, it is one of tonight's n
        values, or one of the n + 4 earlier ones that n more values can move it to.
        """
        fitted, n = self.anchors.fitted_thresholds, len(self.anchors.rows)
        if fitted is None:
            return None
        choices = min(self.anchors.calibration_rows + n + 1, 2 * n + 4)
        delta = self.anchors.delta * math.exp(-fitted * math.log(choices))
        if delta < 1e-200:
            return None
        dropped = fitted * (2 if self.anchors.from_pool or for_pool else 1)
        ends = self._counted(hits - dropped, gaps + 2 * dropped, delta, for_pool)
        note = "These anchors also set the thresholds, which widens the interval. An audit does not pay that."
        reading = self._reading(stacked(*ends, *ends, estimate), hits, gaps, "clopper-pearson", for_pool)
        return replace(reading, note=note if fitted else "")

    def _counted(self, hits: Floats, gaps: int, delta: float, for_pool: bool) -> tuple[Floats, Floats]:
        replaced = not (self.anchors.from_pool or for_pool)
        return clopper_pearson(hits, gaps, len(self.rows), delta, replaced=replaced)

    def _helps(self, forecast: Forecast) -> bool:
        """Chosen from sizes and earlier labels alone: choosing by tonight's data would cost δ."""
        n = len(self.rows)
        if self.strays or self.size < n:
            return False
        if self.from_pool and n > self.size / 5:
            return True  # the bets gain from the part of the pool that is already seen
        explained = forecast.explained * (1 if self.from_pool else self.size / (self.size + n))
        return explained >= _LEAST_EXPLAINED and n * min(forecast.mean, 1 - forecast.mean) >= _LEAST_EVENTS

    def _helps_classes(self, draws: ClassDraws, classes: int, wrong: float, alpha: float) -> bool:
        """Likewise, by the two widths that a class of average size would have."""
        n, errors = len(self.rows), np.array([2 * wrong / classes])
        stakes = constant_stakes(errors, draws, n, alpha)
        low, high = self._predicted_shares(np.array([self.size / classes]))
        lower, upper = clopper_pearson(n / classes, 0, n, self.anchors.delta)
        return bool(-2 * math.log(alpha) / (n * stakes) + stakes * errors + high - low < upper - lower)

    def _predicted_shares(self, counts: Floats | Ints) -> tuple[Floats, Floats]:
        if self.from_pool:
            return counts / self.size, counts / self.size
        return clopper_pearson(
            counts, self.rejected, self.size + self.rejected, _POOL_PART * self.anchors.delta
        )

    def _shuffled(self, curve: Floats, counts: Floats | Ints) -> Floats:
        """The predictions of a random part of the pool, in random order. A rejected row's is NaN."""
        everything = np.append(counts, self.rejected).astype(np.int64)
        # One fixed shuffle of values that are always sorted would lean the same way every night.
        rng = np.random.default_rng(everything.tolist())
        kept = rng.binomial(
            everything, min(1.0, min(BATCH_ROWS * len(self.rows), _MOST_SHUFFLED) / self.size)
        )
        return rng.permutation(np.repeat(np.append(curve, np.nan), kept))

    def _reading(
        self, ends: Floats, hits: Floats, gaps: int, method: str, for_pool: bool, joint: Floats | None = None
    ) -> Reading:
        """With `for_pool`, widen the interval to hold for the pool's rows as well as for the traffic.

        Anchors and pool together are one population, of which the anchors are a uniform sample. `joint`
        bounds its mean, as the labels alone do, and taking the anchors out of that leaves the pool's.
        """
        n, size = len(self.rows), self.size
        if self.from_pool:
            ends = np.clip(ends, hits / size, (hits + (size - n + gaps)) / size)
        elif for_pool and not self.anchors.from_pool:
            both = np.concatenate([ends[2:4] if joint is None else joint, ends[2:4]])
            pooled = ((size + n) * both - np.array([hits + gaps, hits] * 2)) / max(size, 1)
            ends = stacked(
                np.minimum(ends[0], pooled[0]), np.maximum(ends[1], pooled[1]), *pooled[2:], ends[4]
            )
        return Reading(stretched(ends, size or n, 0, self.rejected), n - gaps, gaps, method, self.about)
