"""The thresholds that depend on the whole pool: a cap on set size, and flags at a false discovery rate.

Each row's stored prediction depends on them, so they take a pass over the pool before the scan.
"""

from dataclasses import replace

import numpy as np

from cppol.anchors.thresholds import Calibration, Probabilities
from cppol.config import Conformal
from cppol.stats.conformal.fdp import flag_threshold
from cppol.stats.conformal.ranks import rank_counts
from cppol.stats.conformal.sets import class_scores
from cppol.stats.results import Bools, Floats


class PoolFit:
    """Counts one version's rows, a batch at a time. `conformity` is its known anchors'."""

    def __init__(self, calibration: Calibration, conformity: Floats, settings: Conformal) -> None:
        self._before, self._cap, self._rate = (
            calibration,
            settings.max_mean_set_size,
            settings.false_discovery_rate,
        )
        # No class scores as low as −1, so at that quantile every set is empty or a fallback.
        highest, self._values = np.max(calibration.quantile), np.sort(conformity)
        self._quantiles = np.concatenate([[-1.0], self._values[self._values < highest], [highest]])
        self._rows, self._members = 0, np.zeros(len(self._quantiles), np.int64)
        self._ranks = np.zeros(len(calibration.scores) + 1, np.int64)

    def add(self, probabilities: Probabilities, scores: Floats, is_anchor: Bools) -> None:
        calibration, quantiles = self._before, self._quantiles
        self._rows += len(scores)
        self._ranks += rank_counts(calibration.scores, scores[~is_anchor])
        if self._cap is None:
            return
        table = class_scores(probabilities.T, calibration.method)
        falls_back = scores <= calibration.threshold
        if catch_all := list(calibration.catch_all):  # as in `decide`
            falls_back &= ~np.isin(probabilities.argmax(axis=0), catch_all)
            table = np.delete(table, catch_all, axis=1)
        best = np.sort(table.min(axis=1)[falls_back])
        self._members += len(best) - np.searchsorted(best, quantiles, side="right")
        self._members += np.searchsorted(np.sort(table[table <= quantiles[-1]]), quantiles, side="right")

    def calibration(self) -> Calibration:
        found = self._before
        if self._rate is not None:
            found = replace(found, flag_threshold=flag_threshold(self._ranks, self._rate))
        if self._cap is None or self._members[-1] <= self._cap * self._rows:
            return found
        quantile = float(self._quantiles[self._members <= self._cap * self._rows][-1])
        level = (1 + int((self._values > quantile).sum())) / (len(self._values) + 1)
        return replace(found, quantile=quantile, capped_level=level)
