"""The thresholds that the anchors set, and what they decide for a batch of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cppol.config import Conformal
from cppol.night.cells import FALLBACK, KNOWN, NOVEL
from cppol.stats.conformal import class_quantiles, conformal_quantile, set_membership
from cppol.stats.mix_robust import group_thresholds
from cppol.stats.results import Floats, Ints

Probabilities = NDArray[np.floating[Any]]  # one line per class, one column per row
_SCORE_BINS = 40


@dataclass(frozen=True, eq=False)
class Calibration:
    scores: Floats  # sorted
    method: str
    quantile: float | Floats
    threshold: float
    group_thresholds: Floats
    score_edges: Floats

    def p_values(self, scores: Floats) -> Floats:
        size = len(self.scores) + 1
        return (size - np.searchsorted(self.scores, scores)) / size

    def histogram(self, scores: Floats) -> Ints:
        """Scores beyond the edges count in the outer bins."""
        low, high = self.score_edges[[0, -1]]
        bins = np.clip((scores - low) * (_SCORE_BINS / (high - low)), 0, _SCORE_BINS - 1)
        return np.bincount(bins.astype(np.int64), minlength=_SCORE_BINS)


@dataclass(frozen=True, eq=False)
class Decisions:
    """Row i's set is `members[offsets[i]:offsets[i + 1]]`, which is empty only if the row is NOVEL."""

    decision: NDArray[np.int8]
    offsets: Ints
    members: Ints


def set_method(settings: Conformal) -> str:
    return "aps" if settings.sets == "aps" else "lac"


def calibrate(known: pd.DataFrame, n_classes: int, settings: Conformal, own_score: bool) -> Calibration:
    """From the window's anchors of known classes: their label, predicted, conformity and score."""
    scores, conformity = known["score"].to_numpy(), known["conformity"].to_numpy()
    quantile = (
        class_quantiles(conformity, known["label"].to_numpy(), n_classes, settings.alpha)
        if settings.sets == "class-conditional"
        else conformal_quantile(conformity, settings.alpha)
    )
    threshold = settings.novelty_threshold
    if threshold is None:
        threshold = conformal_quantile(scores, settings.false_positive_rate)
    low, high = (scores.min(), scores.max()) if own_score and len(np.unique(scores)) > 1 else (0, 1)
    return Calibration(
        scores=np.sort(scores),
        method=set_method(settings),
        quantile=quantile,
        threshold=threshold,
        group_thresholds=group_thresholds(scores, known["predicted"].to_numpy(), n_classes),
        score_edges=np.linspace(low, high, _SCORE_BINS + 1),
    )


def top_classes(probabilities: Probabilities, top: NDArray[Any]) -> Ints:
    """The first class at each row's maximum. NumPy's argmax along this axis would copy the batch."""
    classes, rows = np.divmod(np.flatnonzero(probabilities == top), len(top))
    predicted = np.full(len(top), len(probabilities))
    np.minimum.at(predicted, rows, classes)
    return predicted


def decide(
    calibration: Calibration, probabilities: Probabilities, predicted: Ints, scores: Floats
) -> Decisions:
    """`cppol.stats.prediction_sets`, with sparse sets and no copy of the probabilities."""
    inside = set_membership(probabilities.T, calibration.quantile, calibration.method).T
    members, rows = np.divmod(np.flatnonzero(inside), len(scores))
    sizes = np.bincount(rows, minlength=len(scores))
    novel = (sizes == 0) & (scores > calibration.threshold)
    fallback = (sizes == 0) & ~novel
    rows = np.concatenate([rows, np.flatnonzero(fallback)]).astype(np.min_scalar_type(len(scores)))
    members = np.concatenate([members, predicted[fallback]])[np.argsort(rows, kind="stable")]
    decision = np.where(novel, NOVEL, np.where(fallback, FALLBACK, KNOWN)).astype(np.int8)
    return Decisions(decision, np.concatenate([[0], np.cumsum(sizes + fallback)]), members)
