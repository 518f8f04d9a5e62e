"""The thresholds that the anchors set, and where a score ranks among theirs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cppol.compiled import compiled
from cppol.config import Conformal
from cppol.records.cells import NO_CLASS
from cppol.stats.conformal.sets import class_quantiles, conformal_quantile
from cppol.stats.novelty.mix_robust import group_thresholds
from cppol.stats.results import Floats, Ints

Probabilities = NDArray[np.floating[Any]]  # one line per class, one column per row
_SCORE_BINS = 40
_TILE = 512


@dataclass(frozen=True, eq=False)
class Calibration:
    scores: Floats  # sorted
    method: str
    quantile: float | Floats
    threshold: float
    group_thresholds: Floats
    score_edges: Floats
    catch_all: tuple[int, ...] = ()  # classes that no set holds
    capped_level: float | None = None  # in place of α, where a cap on set size lowered the quantile
    flag_threshold: float | None = None  # the largest p-value that is flagged

    def ranks(self, scores: Floats) -> Ints:
        """How many of the anchors' scores lie below each."""
        counts = np.zeros(len(scores), np.int64)
        _count_below(self.scores, np.array(scores, np.float64), counts)
        return counts

    @cached_property
    def p_value_of_rank(self) -> Floats:
        size = len(self.scores) + 1
        return (size - np.arange(size)) / size

    def p_values(self, scores: Floats) -> Floats:
        return self.p_value_of_rank.take(self.ranks(scores))

    def histogram(self, scores: Floats) -> Ints:
        """Scores beyond the edges count in the outer bins."""
        low, high = self.score_edges[[0, -1]]
        bins = np.clip((scores - low) * (_SCORE_BINS / (high - low)), 0, _SCORE_BINS - 1)
        return np.bincount(bins.astype(np.int64), minlength=_SCORE_BINS)


@compiled
def _count_below(ordered: Floats, scores: Floats, counts: Ints) -> None:
    """A binary search with no branch, a step at a time for many rows, so that none waits for memory."""
    for start in range(0, len(scores), _TILE):
        values, found, left = scores[start : start + _TILE], counts[start : start + _TILE], len(ordered)
        while left:
            half = (left + 1) // 2
            for row in range(len(values)):
                found[row] += half * (ordered[np.uint64(found[row] + half - 1)] < values[row])
            left -= half


def set_method(settings: Conformal) -> str:
    return "aps" if settings.sets == "aps" else "lac"


def reference(anchors: pd.DataFrame) -> pd.DataFrame:
    """The anchors whose scores stand for known traffic: those of known classes, and the gaps.

    People skip the hard rows, so without the gaps a clean pool would look novel beside the rest.
    """
    return anchors[~anchors["label"].isin(NO_CLASS) & (anchors["predicted"] >= 0)]


def calibrate(
    anchors: pd.DataFrame, n_classes: int, settings: Conformal, own_score: bool, catch_all: tuple[int, ...]
) -> Calibration:
    """From the calibration set: their label, predicted, conformity and score."""
    known, scored = anchors[anchors["label"] >= 0], reference(anchors)
    scores, conformity = scored["score"].to_numpy(), known["conformity"].to_numpy()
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
        group_thresholds=group_thresholds(scores, scored["predicted"].to_numpy(), n_classes),
        score_edges=np.linspace(low, high, _SCORE_BINS + 1),
        catch_all=catch_all,
    )
