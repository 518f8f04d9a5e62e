"""The thresholds that depend on the whole pool: a cap on set size, and flags at a false discovery rate.

Each row's stored prediction depends on them, so they take a pass over the pool before the scan.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from cppol.anchors.thresholds import Calibration, Probabilities
from cppol.config import Conformal
from cppol.stats.conformal.fdp import flag_threshold
from cppol.stats.conformal.ranks import rank_counts
from cppol.stats.conformal.sets import class_scores
from cppol.stats.results import Bools, Floats


def fit_to_pool(
    calibration: Calibration,
    conformity: Floats,
    settings: Conformal,
    batches: Iterable[tuple[Probabilities, Floats, Bools]],
) -> Calibration:
    """`conformity` is the known anchors'. A batch has probabilities, scores, and which rows are anchors."""
    cap, rate = settings.max_mean_set_size, settings.false_discovery_rate
    if cap is None and rate is None:
        return calibration
    # No class scores as low as −1, so at that quantile every set is empty or a fallback.
    highest, values = np.max(calibration.quantile), np.sort(conformity)
    quantiles = np.concatenate([[-1.0], values[values < highest], [highest]])
    rows, members = 0, np.zeros(len(quantiles), np.int64)
    counts = np.zeros(len(calibration.scores) + 1, np.int64)
    for probabilities, scores, is_anchor in batches:
        rows += len(scores)
        counts += rank_counts(calibration.scores, scores[~is_anchor])
        if cap is not None:
            table = class_scores(probabilities.T, calibration.method)
            falls_back = scores <= calibration.threshold
            if catch_all := list(calibration.catch_all):  # as in `decide`
                falls_back &= ~np.isin(probabilities.argmax(axis=0), catch_all)
                table = np.delete(table, catch_all, axis=1)
            best = np.sort(table.min(axis=1)[falls_back])
            fallbacks = len(best) - np.searchsorted(best, quantiles, side="right")
            members += np.searchsorted(np.sort(table[table <= highest]), quantiles, side="right") + fallbacks
    if rate is not None:
        calibration = replace(calibration, flag_threshold=flag_threshold(counts, rate))
    if cap is None or members[-1] <= cap * rows:
        return calibration
    quantile = float(quantiles[members <= cap * rows][-1])
    level = (1 + int((values > quantile).sum())) / (len(values) + 1)
    return replace(calibration, quantile=quantile, capped_level=level)
