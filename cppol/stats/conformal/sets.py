"""Split conformal prediction sets that may answer NOVEL (CP-POL, Definition 3.1)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cppol.stats import checks
from cppol.stats.integers import indices
from cppol.stats.results import Bools, Floats, Ints

METHODS = ("lac", "aps")
# Exported probabilities overshoot their range a little through rounding.
PROBABILITY_RANGE = (-0.001, 1.001)
RULED_OUT = 2.0  # no class scores higher, by either method
_CELLS_AT_ONCE = 1 << 16  # so that they stay in the processor's cache
KNOWN, NOVEL, FALLBACK = 0, 1, 2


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
    for part in row_slices(probabilities):
        members[part] = class_scores(probabilities[part], method) <= limit
    return members


def row_slices(table: NDArray[Any], cells: int = _CELLS_AT_ONCE) -> Iterator[slice]:
    step = max(1, cells // table.shape[1])
    return (slice(start, start + step) for start in range(0, len(table), step))


def row_maxima(table: NDArray[Any]) -> NDArray[Any]:
    """On short rows of integers or booleans, this takes half the time of `max(axis=1)`."""
    return np.maximum.reduceat(table.ravel(), np.arange(0, table.size, table.shape[1]))


def final_sets(
    table: NDArray[np.floating[Any]],
    quantiles: tuple[float, ...],
    method: str,
    beyond: Bools,
    catch_all: Sequence[int] = (),
    order: Ints | None = None,
) -> tuple[Bools, NDArray[np.int8]]:
    """Each row's set, and whether it is KNOWN, NOVEL or FALLBACK. This is the one definition of those.

    A row with no class within the quantile is NOVEL if its score is `beyond` the threshold or its top class
    is a catch-all, and otherwise gets its top class. Ties go to the earlier in `order`. It checks no value.
    """
    if method == "lac":
        sets = table >= least_members(quantiles, table.dtype)
    else:
        sets = set_membership(table, np.array(quantiles), method)
    for place in catch_all:
        sets[:, place] = False
    decisions, empty = np.zeros(len(table), np.int8), (~row_maxima(sets)).nonzero()[0]
    if len(empty):
        top = table[empty].argmax(axis=1) if order is None else order[table[empty][:, order].argmax(axis=1)]
        novel = beyond[empty] | np.isin(top, catch_all) if catch_all else beyond[empty]
        decisions[empty], sets[empty, top] = np.where(novel, NOVEL, FALLBACK), ~novel
    return sets, decisions


@lru_cache(maxsize=32)
def least_members(quantiles: tuple[float, ...], dtype: np.dtype[Any]) -> NDArray[np.floating[Any]]:
    """The least probability of this type that scores within each quantile, so that no score need be made."""
    limits = np.array(quantiles)
    low, high = np.full(len(limits), -4, dtype), np.full(len(limits), 4, dtype)
    while (((middle := (low + high) / 2) != low) & (middle != high)).any():
        inside = class_scores(middle, "lac") <= limits
        low, high = np.where(inside, low, middle), np.where(inside, middle, high)
    return high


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
    checks.choice("method", method, METHODS)
    sets, decisions = final_sets(table, tuple(np.ravel(limit).tolist()), method, novelty > novelty_threshold)
    return PredictionSets(sets, decisions == NOVEL, decisions == FALLBACK)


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
    table = checks.numbers(name, probabilities, ndim=2, within=PROBABILITY_RANGE)
    if table.shape[1] == 0:
        raise ValueError(f"{name} must have at least one class, got shape {table.shape}")
    return table
