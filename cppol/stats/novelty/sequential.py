"""Lower bounds that hold at every look at a growing stream (CP-POL, Theorems 3.9 to 3.12)."""

import math
from typing import overload

import numpy as np
import scipy
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.conformal.ranks import spread_ranks
from cppol.stats.integers import whole_numbers
from cppol.stats.results import Floats, Interval, Intervals, Ints

METHODS = ("mixture", "kl", "bernstein", "hoeffding")
_RANKS_PER_MILLE = (350, 600, 800, 900, 950, 990)
_LEAST_CALIBRATION = 20


@overload
def sequential_rate_bound(
    successes: int, trials: int, delta: float = 0.05, method: str = "mixture"
) -> Interval: ...
@overload
def sequential_rate_bound(
    successes: ArrayLike, trials: ArrayLike, delta: float = 0.05, method: str = "mixture"
) -> Intervals: ...
def sequential_rate_bound(
    successes: ArrayLike, trials: ArrayLike, delta: float = 0.05, method: str = "mixture"
) -> Interval | Intervals:
    """A lower bound on a rate, from one pair of running counts or from arrays of them.

    For independent trials at a constant rate, the chance that the bound ever exceeds the rate is at
    most `delta`, however often it is read. Each value depends on its own pair of counts alone.

    >>> round(sequential_rate_bound(9000, 10000).lower, 6)
    0.887714
    """
    checks.level("delta", delta)
    checks.choice("method", method, METHODS)
    hits = whole_numbers("successes", np.atleast_1d(successes))
    total = whole_numbers("trials", np.atleast_1d(trials))
    if np.ndim(trials) == 0:
        total = np.broadcast_to(total, hits.shape)
    checks.same_length(successes=hits, trials=total)
    if (hits > total).any():
        at = np.argmax(hits > total)
        raise ValueError(f"successes must lie in [0, trials], got {hits[at]} of {total[at]}")
    lower = _rate_bound(hits.astype(np.float64), np.maximum(total, 1).astype(np.float64), delta, method)
    about = "the rate behind the trials"
    note = "" if total.any() else "There are no trials yet: the bound needs some."
    if np.ndim(successes) == 0:
        return Interval(float(lower[0]), 1.0, method, "time-uniform", delta, about, note=note)
    return Intervals(lower, np.ones_like(lower), method, "time-uniform", delta, about, note=note)


def epoch_thresholds(calibration_scores: ArrayLike) -> tuple[Ints, Floats]:
    """The ranks and scores that an epoch freezes; none with fewer than 20 calibration scores.

    >>> epoch_thresholds(np.arange(1, 101))[0].tolist()
    [35, 60, 80, 90, 95, 99]
    """
    scores = np.sort(checks.numbers("calibration_scores", calibration_scores))
    ranks = spread_ranks(len(scores) if len(scores) >= _LEAST_CALIBRATION else 0, _RANKS_PER_MILLE)
    return ranks, scores[ranks - 1]


def sequential_novel_mass(
    n_calibration: int,
    ranks: ArrayLike,
    above: ArrayLike,
    trials: int,
    delta: float = 0.05,
    method: str = "mixture",
) -> Interval:
    """A lower bound on an epoch's novel mass; `above[i]` of `trials` scores exceed its i-th threshold.

    If known rows are independent draws from the calibration rows' law, the chance that any night of
    the epoch overstates the share is at most `delta`. If the share moves, this bounds its highest
    value, and quiet nights dilute it. The ranks must be fixed before any pool is seen.

    >>> round(sequential_novel_mass(5000, [4500], [3800], trials=20000).lower, 2)
    0.08
    """
    checks.level("delta", delta)
    checks.choice("method", method, METHODS)
    size = checks.count("n_calibration", n_calibration)
    places = whole_numbers("ranks", ranks)
    checks.numbers("ranks", places, within=(1, size))
    counts = whole_numbers("above", above, most=checks.count("trials", trials))
    checks.same_length(ranks=places, above=counts)
    lower = 0.0
    if len(places):
        share = delta / (2 * len(places))
        stream = sequential_rate_bound(counts, trials, share, method).lower
        known_at_or_below = scipy.special.betaincinv(places, size + 1 - places, share)
        usable = known_at_or_below > 0
        lower = float(np.max(1 - (1 - stream[usable]) / known_at_or_below[usable], initial=0.0))
    note = ""
    if size < _LEAST_CALIBRATION:
        note = f"Too few rows: an epoch needs {_LEAST_CALIBRATION - size} more calibration rows."
    elif not trials:
        note = "The epoch has no pool rows yet: the bound needs some."
    return Interval(lower, 1.0, method, "time-uniform", delta, "the epoch's traffic", note=note)


def _rate_bound(hits: Floats, trials: Floats, delta: float, method: str) -> Floats:
    rate = hits / trials
    log_inverse_share = np.log(math.pi**2 / (6 * delta)) + 2 * np.log(trials)
    if method == "hoeffding":
        lower = rate - np.sqrt((math.log(2) + log_inverse_share) / (2 * trials))
    elif method == "bernstein":
        cost = math.log(3) + log_inverse_share
        lower = (
            rate - np.sqrt(2 * rate * (1 - rate) * cost / trials) - 7 * cost / (3 * np.maximum(trials - 1, 1))
        )
    elif method == "kl":
        lower = _invert_kl(rate, (np.log1p(trials) - math.log(delta)) / trials)
    else:
        best_fit = scipy.special.xlogy(hits, rate) + scipy.special.xlog1py(trials - hits, -rate)
        regret = best_fit - scipy.special.betaln(hits + 0.5, trials - hits + 0.5) + math.log(math.pi)
        lower = _invert_kl(rate, (regret - math.log(delta)) / trials)
    return np.asarray(np.maximum(lower, 0.0), dtype=np.float64)


def _invert_kl(rate: Floats, radius: Floats) -> Floats:
    """The smallest q with KL(rate, q) ≤ radius, approached from below."""
    low, high = np.zeros_like(rate), rate
    for _ in range(44):
        middle = (low + high) / 2
        inside = scipy.special.rel_entr(rate, middle) + scipy.special.rel_entr(1 - rate, 1 - middle) <= radius
        low, high = np.where(inside, low, middle), np.where(inside, middle, high)
    return low
