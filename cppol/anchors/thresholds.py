"""The thresholds that the anchors set, and what they decide for a batch of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from cppol.config import Conformal
from cppol.records.cells import FALLBACK, KNOWN, NO_CLASS, NOVEL
from cppol.stats.conformal.sets import class_quantiles, conformal_quantile, set_membership
from cppol.stats.novelty.mix_robust import group_thresholds
from cppol.stats.results import Bools, Floats, Ints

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
    catch_all: tuple[int, ...] = ()  # classes that no set holds
    capped_level: float | None = None  # in place of α, where a cap on set size lowered the quantile
    flag_threshold: float | None = None  # the largest p-value that is flagged

    def p_values(self, scores: Floats) -> Floats:
        # A search in rough order is three times as fast, and 16-bit numbers sort in linear time.
        order = np.argsort(self._bins(scores, 2**16).astype(np.uint16), kind="stable")
        size, found = len(self.scores) + 1, np.empty(len(scores))
        found[order] = (size - np.searchsorted(self.scores, scores.take(order))) / size
        return found

    def histogram(self, scores: Floats) -> Ints:
        return np.bincount(self._bins(scores, _SCORE_BINS).astype(np.int64), minlength=_SCORE_BINS)

    def _bins(self, scores: Floats, count: int) -> Floats:
        """Scores beyond the edges count in the outer bins."""
        low, high = self.score_edges[[0, -1]]
        bins: Floats = np.clip((scores - low) * (count / (high - low)), 0, count - 1)
        return bins


@dataclass(frozen=True, eq=False)
class Decisions:
    """Row i's set is `members[offsets[i]:offsets[i + 1]]`, which is empty only if the row is NOVEL."""

    decision: NDArray[np.int8]
    offsets: NDArray[np.int32]
    members: NDArray[np.int16]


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


def top_classes(probabilities: Probabilities, top: NDArray[Any]) -> Ints:
    """The first class at each row's maximum. NumPy's argmax along this axis would copy the batch."""
    last = len(probabilities) - 1
    countdown = np.arange(last, -1, -1, dtype=np.min_scalar_type(last))[:, None]
    marks = (probabilities == top).view(np.uint8).astype(countdown.dtype, copy=False)
    marks *= countdown
    predicted: Ints = last - marks.max(axis=0).astype(np.int64)
    return predicted


def decide(
    calibration: Calibration, probabilities: Probabilities, predicted: Ints, scores: Floats
) -> Decisions:
    """`cppol.stats.prediction_sets`, with sparse sets and no copy of the probabilities."""
    inside = set_membership(probabilities.T, calibration.quantile, calibration.method).T
    beyond = scores > calibration.threshold
    for place in calibration.catch_all:  # it is no class to fall back on either
        inside[place] = False
        beyond |= predicted == place
    empty = ~inside.any(axis=0)
    novel = empty & beyond
    fallback = np.flatnonzero(empty & ~novel)
    decision = np.full(len(scores), KNOWN, np.int8)
    decision[novel], decision[fallback] = NOVEL, FALLBACK
    inside[predicted[fallback], fallback] = True
    sets = _by_row(inside)
    return Decisions(decision, sets.indptr.astype(np.int32), sets.indices.astype(np.int16))


def _by_row(inside: Bools) -> sparse.csc_array:
    """Sets are mostly small, so it is far cheaper to transpose their members than the whole table."""
    classes, rows = inside.shape
    places = np.flatnonzero(inside)
    starts = np.searchsorted(places, np.arange(classes + 1) * rows)
    places %= rows
    return sparse.csr_array((np.ones(len(places), np.bool_), places, starts), inside.shape).tocsc()
