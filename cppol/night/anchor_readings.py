"""What tonight's random anchors say about the day's traffic, or about one segment of it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.night.cells import BINS, GAP
from cppol.night.curves import column, outcomes
from cppol.night.readings import Reading, stacked, stretched
from cppol.night.samples import AnchorSample
from cppol.records.base import RuleName
from cppol.stats.binomial import bounded_sum, clopper_pearson
from cppol.stats.class_shares import ClassDraws, constant_stakes, corrections
from cppol.stats.results import Floats, Ints
from cppol.stats.uniform_draws import BATCH_ROWS, KnownMean, uniform_bounds

# Below these, bets on a prediction are no narrower than Clopper-Pearson.
_LEAST_EXPLAINED, _LEAST_EVENTS = 0.15, 10
_POOL_PART = 0.2  # of δ, for the pool's mean where only that is known


@dataclass(frozen=True, eq=False)
class AnchorReader:
    """Reads `rows` against `cells`. Unreadable anchors are among the rows of every segment."""

    anchors: AnchorSample
    rows: pd.DataFrame
    cells: pd.DataFrame
    curve: Callable[[RuleName], Floats]
    rejected: int
    segmented: bool
    about: str

    @property
    def size(self) -> int:
        return int(column(self.cells, "rows").sum())

    @property
    def strays(self) -> bool:
        """Some rows may not belong here. Counts allow for that, but a bet's horizon does not."""
        return self.segmented and bool((column(self.rows, "predicted") < 0).any())

    @property
    def from_pool(self) -> bool:
        return self.anchors.from_pool and len(self.rows) <= self.size and not self.strays

    def rule(self, rule: RuleName, for_pool: bool) -> Reading | None:
        y = outcomes(self.rows, rule)
        n, gaps, hits = len(y), int(np.isnan(y).sum()), np.nansum(y, keepdims=True)
        if gaps == n:
            return None
        alone, estimate = self._counted(hits, gaps, self.anchors.delta), hits / (n - gaps)
        if rule == "coverage":
            return self._coverage(hits, gaps, estimate, for_pool)
        curve = self.curve(rule)
        counts = np.bincount(column(self.cells, "confidence_bin"), column(self.cells, "rows"), BINS)
        if not self._helps(curve, counts):
            return self._reading(stacked(*alone, *alone, estimate), hits, gaps, "clopper-pearson", for_pool)
        readable = column(self.rows, "predicted") >= 0
        f = np.where(readable, curve[column(self.rows, "confidence_bin") * readable], np.nan)
        lower, upper, middle = uniform_bounds(y, f, self._pool(curve, counts), self.anchors.delta)
        return self._reading(stacked(lower, upper, *alone, middle), hits, gaps, "ppi-betting", for_pool)

    def class_shares(self, classes: int, for_pool: bool) -> Reading | None:
        labels = column(self.rows, "label")
        n, gaps, delta = len(labels), int((labels == GAP).sum()), self.anchors.delta
        if gaps == n:
            return None
        hits = np.bincount(labels[labels >= 0], minlength=classes) * 1.0
        alone = self._counted(hits, gaps, delta)
        ends = stacked(*alone, *alone, hits / (n - gaps))
        predicted = column(self.rows, "predicted")
        if not self.size or (predicted < 0).any():
            return self._reading(ends, hits, gaps, "clopper-pearson", for_pool)
        rows = column(self.cells, "rows")
        counts = np.bincount(column(self.cells, "predicted"), rows, classes)
        shares = counts / self.size
        low, high, alpha = shares, shares, delta / 2
        if not self.from_pool:
            low, high = clopper_pearson(counts, self.rejected, self.size + self.rejected, _POOL_PART * delta)
            alpha *= 1 - _POOL_PART
        right = self.curve("accuracy")[column(self.cells, "confidence_bin")] @ rows / self.size
        errors = (1 - right) * (shares + 1 / classes)
        draws = ClassDraws(labels, labels == GAP, predicted, np.ones(n), 1.0)
        stakes = constant_stakes(errors, draws, n, alpha)
        # Both widths are foreseen without tonight's labels.
        width = -2 * math.log(alpha) / (n * stakes) + stakes * errors + high - low
        foreseen = clopper_pearson(shares * n, 0, n, delta)
        if width.sum() >= (foreseen[1] - foreseen[0]).sum():
            return self._reading(ends, hits, gaps, "clopper-pearson", for_pool)
        lower, upper, change = corrections(draws, stakes, alpha)
        ends = stacked(low + lower, high + upper, *alone, shares + change)
        return self._reading(ends, hits, gaps, "ppi-betting", for_pool)

    def metric(self, name: str, predicted_sum: float | None) -> Reading | None:
        y = self.rows[f"metric:{name}"].to_numpy(np.float64)
        n, gaps, delta, size = len(y), int(np.isnan(y).sum()), self.anchors.delta, self.size
        if gaps == n:
            return None
        ends = alone = uniform_bounds(
            y, 0 * np.isnan(y), KnownMean(0, 0, size if self.from_pool else None), delta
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
        dropped = fitted * (2 if self.anchors.from_pool else 1)
        ends = self._counted(hits - dropped, gaps + 2 * dropped, delta)
        note = "These anchors also set the thresholds, which widens the interval. An audit does not pay that."
        ends5 = stacked(*ends, *ends, estimate)
        return self._reading(ends5, hits, gaps, "clopper-pearson, in-sample", for_pool, note)

    def _counted(self, hits: Floats, gaps: int, delta: float) -> tuple[Floats, Floats]:
        return clopper_pearson(hits, gaps, len(self.rows), delta, replaced=not self.anchors.from_pool)

    def _helps(self, curve: Floats, counts: Floats | Ints) -> bool:
        if self.strays or self.size < len(self.rows):
            return False
        if self.from_pool and len(self.rows) > self.size / 5:
            return True  # the bets gain from the part of the pool that is already seen
        mean = curve @ counts / self.size
        explained = ((curve - mean) ** 2 @ counts / self.size) / (mean * (1 - mean))
        if not self.from_pool:
            explained *= self.size / (self.size + len(self.rows))
        return bool(explained >= _LEAST_EXPLAINED and len(self.rows) * min(mean, 1 - mean) >= _LEAST_EVENTS)

    def _pool(self, curve: Floats, counts: Floats | Ints) -> KnownMean | Floats:
        if self.from_pool:
            mean = float(curve @ counts / self.size)
            return KnownMean(mean, mean, self.size)
        rng = np.random.default_rng(self.size)
        everything = np.append(counts, self.rejected).astype(np.int64)
        kept = rng.binomial(everything, min(1.0, min(BATCH_ROWS * len(self.rows), 8e6) / self.size))
        return rng.permutation(np.repeat(np.append(curve, np.nan), kept))

    def _reading(
        self, ends: Floats, hits: Floats, gaps: int, method: str, for_pool: bool, note: str = ""
    ) -> Reading:
        n, size = len(self.rows), self.size
        if self.from_pool and "in-sample" not in method:
            ends = np.clip(ends, hits / size, (hits + (size - n + gaps)) / size)
        elif for_pool and not self.anchors.from_pool:
            # Anchors and pool together are one population, of which the anchors are a uniform sample.
            lower = ends[2] - n / max(size, 1) * ((hits + gaps) / n - ends[2])
            upper = ends[3] + n / max(size, 1) * (ends[3] - hits / n)
            ends = stacked(np.minimum(ends[0], lower), np.maximum(ends[1], upper), lower, upper, ends[4])
        return Reading(stretched(ends, size or n, 0, self.rejected), n - gaps, gaps, method, self.about, note)
