"""Split conformal prediction sets that may answer NOVEL (CP-POL, Definition 3.1)."""

import math
from dataclasses import dataclass
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cppol.stats import checks
from cppol.stats.integers import indices
from cppol.stats.results import Bools, Floats

METHODS = ("lac", "aps")
# Exported probabilities overshoot their range a little through rounding.
_PROBABILITY_RANGE = (-0.001, 1.001)
RULED_OUT = 2.0  # no class scores higher, by either method
_CELLS_AT_ONCE = 1 << 16  # of scores, which take eight times the memory of the answer


@dataclass(frozen=True, eq=False)
class PredictionSets:
    """Each row is NOVEL with an empty set, a fallback to its top class, or has a conformal set."""

    sets: Bools
    novel: Bools
    fallback: Bools


def conformal_quantile(scores: ArrayLike, alpha: float) -> float:
    """The ⌈(m+1)(1−α)⌉-th smallest of m scores, or infinity when there are too few.

    A new score that is exchangeable with these exceeds it with probability at most `alpha`, ties or
    not. On novelty scores it is therefore also the threshold for a false-positive rate of `alpha`.

    >>> conformal_quantile(np.arange(1, 20) / 100, alpha=0.1)
    0.18
    """
    values = checks.numbers("scores", scores)
    # The decimal text is what the user meant: the float nearest 0.18 gives the wrong rank at m = 149.
    rank = math.ceil((len(values) + 1) * (1 - Fraction(str(checks.level("alpha", alpha)))))
    return float(np.partition(values, rank - 1)[rank - 1]) if rank <= len(values) else math.inf


def nonconformity(probabilities: ArrayLike, labels: ArrayLike, method: str = "lac") -> Floats:
    """The score of each row's true class, whose column index is in `labels`.

    "lac" is 1 − p. "aps" is the total probability of the classes that are at least as likely; a class
    of probability 0 scores 2, so such classes enter a set only if the anchors demand it.

    >>> nonconformity([[0.75, 0.25], [0.75, 0.25]], [0, 1], method="aps").tolist()
    [0.75, 1.0]
    """
    checks.choice("method", method, METHODS)
    table = checked_probabilities("probabilities", probabilities)
    columns = indices("labels", labels, table.shape[1])
    checks.same_length(probabilities=table, labels=columns)
    return class_scores(table, method)[np.arange(len(table)), columns]


def class_quantiles(scores: ArrayLike, labels: ArrayLike, n_classes: int, alpha: float) -> Floats:
    """One conformal quantile per class; infinite for a class with too few anchors.

    If rows are exchangeable within each true class, each class is covered with probability 1 − α.

    >>> class_quantiles([0.1, 0.2, 0.3, 0.9], [0, 0, 0, 1], n_classes=2, alpha=0.25).tolist()
    [0.3, inf]
    """
    values = checks.numbers("scores", scores)
    columns = indices("labels", labels, checks.count("n_classes", n_classes, 1))
    checks.same_length(scores=values, labels=columns)
    ends = np.cumsum(np.bincount(columns, minlength=n_classes))
    parts = np.split(values[np.argsort(columns)], ends[:-1])
    return np.array([conformal_quantile(part, alpha) for part in parts])


def set_membership(
    probabilities: NDArray[np.floating[Any]], quantile: float | Floats, method: str = "lac"
) -> Bools:
    """Which classes score at most `quantile` (one value, or one per class). A row may get none.

    It checks no value and keeps the input's memory order.

    >>> set_membership(np.array([[0.75, 0.25]], dtype=np.float32), 0.25).tolist()
    [[True, False]]
    """
    checks.choice("method", method, METHODS)
    limit = np.asarray(quantile, dtype=np.float64)
    members = np.empty_like(probabilities, dtype=np.bool_)
    step = max(1, _CELLS_AT_ONCE // probabilities.shape[1])
    for start in range(0, len(probabilities), step):
        members[start : start + step] = class_scores(probabilities[start : start + step], method) <= limit
    return members


def prediction_sets(
    probabilities: ArrayLike,
    quantile: float | ArrayLike,
    novelty_threshold: float,
    *,
    scores: ArrayLike | None = None,
    method: str = "lac",
) -> PredictionSets:
    """Conformal sets; an empty one is NOVEL if its score exceeds the threshold, else the top class.

    `scores` replaces the default novelty score, 1 − max p. A row of a known class that is exchangeable
    with the anchors behind `quantile` has its class in its set with probability at least 1 − α.

    >>> result = prediction_sets([[0.9, 0.1], [0.7, 0.3], [0.5, 0.5]], 0.2, novelty_threshold=0.4)
    >>> result.sets.tolist(), result.novel.tolist()
    ([[True, False], [True, False], [False, False]], [False, False, True])
    """
    table = checked_probabilities("probabilities", probabilities)
    limit = np.asarray(quantile, dtype=np.float64)
    if limit.shape not in ((), table.shape[1:]) or np.isnan(limit).any():
        raise ValueError(
            f"quantile must be a number, or one for each of {table.shape[1]} classes, got {limit}"
        )
    if not isinstance(novelty_threshold, Real) or math.isnan(novelty_threshold):
        raise ValueError(f"novelty_threshold must be a number in [-inf, inf], got {novelty_threshold}")
    novelty = 1 - table.max(axis=1) if scores is None else checks.numbers("scores", scores)
    checks.same_length(probabilities=table, scores=novelty)
    sets = set_membership(table, limit, method)
    empty = ~sets.any(axis=1)
    novel = empty & (novelty > novelty_threshold)
    fallback = empty & ~novel
    sets[fallback, table[fallback].argmax(axis=1)] = True
    return PredictionSets(sets, novel, fallback)


def class_scores(probabilities: NDArray[np.floating[Any]], method: str) -> Floats:
    """The float64 score of every class of every row. Anchors and pool rows both go through here."""
    if method == "lac":
        return np.asarray(np.subtract(1.0, probabilities, dtype=np.float64))
    table = np.ascontiguousarray(probabilities)
    order = np.argsort(-table, axis=1)
    ranked = np.take_along_axis(table, order, axis=1)
    mass = np.cumsum(ranked, axis=1, dtype=np.float64)
    mass[ranked <= 0] = RULED_OUT
    # Tied classes all take the mass at the end of their tie, so that column order cannot matter.
    mass[:, :-1][ranked[:, :-1] == ranked[:, 1:]] = np.inf
    scores = np.empty_like(mass)
    np.put_along_axis(scores, order, np.minimum.accumulate(mass[:, ::-1], axis=1)[:, ::-1], axis=1)
    return scores


def checked_probabilities(name: str, probabilities: ArrayLike) -> Floats:
    table = checks.numbers(name, probabilities, ndim=2, within=_PROBABILITY_RANGE)
    if table.shape[1] == 0:
        raise ValueError(f"{name} must have at least one class, got shape {table.shape}")
    return table
