"""Every class's share at once, in closed form: one constant bet for each class and side.

If r has mean μ − s, then ∏(1 + λr)·exp(−nλ(μ − s)) has mean at most 1, which can be solved for μ.
"""

import math
from dataclasses import dataclass

import numpy as np

from cppol.stats.results import Bools, Floats, Ints

_MOST_AT_STAKE = 0.8


@dataclass(frozen=True, eq=False)
class ClassDraws:
    """Labeled draws. A label below 0 is none of the classes. A gap's prediction is below 0 if unknown."""

    labels: Ints
    gaps: Bools
    predicted: Ints
    weights: Floats  # 1/(N·q)
    heaviest: float  # the largest weight that a draw could have had


def constant_stakes(variances: Floats, draws: ClassDraws, planned: int, alpha: float) -> Floats:
    """The best stake for each class, if a draw's variance is as guessed before the labels were seen."""
    best = np.sqrt(-2 * math.log(alpha) / (planned * np.maximum(variances, 1e-12)))
    # The best stake shrinks as the largest loss comes into reach.
    return np.asarray(best / np.hypot(1, best * draws.heaviest / _MOST_AT_STAKE))


def corrections(draws: ClassDraws, stakes: Floats, alpha: float) -> tuple[Floats, Floats, Floats]:
    """Bounds on, and an estimate of, each class's share minus the share that is predicted as it."""
    size, wrong = len(stakes), draws.gaps | (draws.labels != draws.predicted)

    def won(classes: Ints, rows: Bools, sign: int) -> Floats:
        rows = rows & (classes >= 0)
        return _sums(classes[rows], np.log1p(sign * stakes[classes[rows]] * draws.weights[rows]), size)

    missed = wrong & ~draws.gaps
    below = won(draws.labels, missed, 1) + won(draws.predicted, wrong, -1)
    below += _each(-stakes, draws.weights[draws.predicted < 0])
    # For the upper bound a gap is of the class, which costs nothing where that class was predicted.
    above = won(draws.labels, missed, -1) + won(draws.predicted, missed, 1)
    above += _each(-stakes, draws.weights[draws.gaps]) - won(draws.predicted, draws.gaps, -1)
    known = missed & (draws.labels >= 0)
    gained = _sums(draws.labels[known], draws.weights[known], size)
    lost = _sums(draws.predicted[missed], draws.weights[missed], size)
    scale = len(draws.labels) * stakes
    estimate = (gained - lost) / draws.weights[~draws.gaps].sum()
    return (below + math.log(alpha)) / scale, -(above + math.log(alpha)) / scale, estimate


def unaided_shares(draws: ClassDraws, guesses: Floats, stakes: Floats, alpha: float) -> tuple[Floats, Floats]:
    """Bounds on each class's share with no prediction for single rows, only a guess of that share."""
    rows = ~draws.gaps & (draws.labels >= 0)
    labels, weights = draws.labels[rows], draws.weights[rows]
    hit, miss = stakes * (1 - guesses), -stakes * guesses

    def won(sign: int) -> Floats:
        change = np.log1p(sign * hit[labels] * weights) - np.log1p(sign * miss[labels] * weights)
        return _sums(labels, change, len(stakes)) + math.log(alpha)

    below = _each(miss, draws.weights) + won(1)
    above = _each(-miss, draws.weights[~draws.gaps]) + _each(-hit, draws.weights[draws.gaps]) + won(-1)
    scale = len(draws.labels) * stakes
    return guesses + below / scale, guesses - above / scale


def _sums(classes: Ints, values: Floats, size: int) -> Floats:
    return np.asarray(np.bincount(classes, values, size), np.float64)


def _each(stakes: Floats, weights: Floats) -> Floats:
    """For each stake, Σ log(1 + stake × weight). There are few distinct weights."""
    distinct, counts = np.unique(weights, return_counts=True)
    return np.asarray(np.log1p(np.outer(stakes, distinct)) @ counts)
