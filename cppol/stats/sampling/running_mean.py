"""Time-uniform intervals for a bounded mean that may move.

For a constant stake λ, any prediction g fixed before y, and μ the mean of y − g given the past,
∏(1 + λ(y − g))·exp(−λμ) is a supermartingale. Its logarithm is a sum minus λ·Σμ, so nights merge by
addition, and a mixture over a few stakes can be solved for Σμ however μ moves.
"""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from cppol.stats import checks
from cppol.stats.results import Floats, Intervals
from cppol.stats.sampling.bounded_mean import checked_bounds

_STAKES, _LARGEST = 8, 0.85


def stake_ladder(labels: int, delta: float) -> Floats:
    """Stakes that serve from the first label to about so many. More labels cost width, never validity."""
    least = math.sqrt(8 * math.log(2 * _STAKES / delta) / max(labels, 1))
    return np.geomspace(min(least, _LARGEST / 4), _LARGEST, _STAKES)


def least_total(wealth: Floats, stakes: Floats, alpha: float) -> Floats:
    """The least Σμ that the mixture allows, from each stake's log wealth against Σμ = 0 (the last axis)."""
    target = math.log(len(stakes) / alpha)
    total = ((wealth - target) / stakes).max(axis=-1, keepdims=True)
    # The mixture's logarithm is convex, so Newton's steps stay on the safe side of the root.
    for _ in range(4):
        terms = wealth - stakes * total
        mixed = logsumexp(terms, axis=-1, keepdims=True)
        total += (mixed - target) / (np.exp(terms - mixed) * stakes).sum(axis=-1, keepdims=True)
    return np.asarray(total[..., 0])


def running_mean(
    y: ArrayLike,
    delta: float = 0.05,
    bounds: tuple[float, float] = (0.0, 1.0),
    *,
    predicted: ArrayLike | None = None,
    predicted_mean: ArrayLike | None = None,
    planned: int = 100_000,
) -> Intervals:
    """After each label, bound the average of the labels' true means so far, which may move over time.

    With probability 1 − `delta` every interval holds at once, so stop whenever you like. Each label lies
    within `bounds`, and NaN is a gap that takes its worst value. `predicted` narrows the intervals if it is
    good; it needs `predicted_mean`, the exact mean prediction of the rows that each label was drawn from (one
    number, or one for each label). `planned` tunes the bets to about that many labels.

    >>> path = running_mean(np.random.default_rng(0).random(5_000) < 0.1)
    >>> bool((path.lower < 0.1).all() and (path.upper > 0.1).all()), bool(path.upper[-1] < 0.13)
    (True, True)
    """
    low, high = checked_bounds(bounds)
    labels = (checks.numbers("y", y, within=(low, high), gaps=True) - low) / (high - low)
    stakes = stake_ladder(checks.count("planned", planned, 1), checks.level("delta", delta))
    if (predicted is None) != (predicted_mean is None):
        raise ValueError("predicted and predicted_mean go together: give both or neither")
    answered, filled = ~np.isnan(labels), np.nan_to_num(labels)
    guess = guess_mean = centre = (_before(filled) + 0.5) / (_before(1.0 * answered) + 1)
    if predicted is not None and predicted_mean is not None:
        f, mean = (
            (checks.numbers(name, np.atleast_1d(values), within=(low, high)) - low) / (high - low)
            for name, values in (("predicted", predicted), ("predicted_mean", predicted_mean))
        )
        checks.same_length(y=labels, predicted=f, **({} if len(mean) == 1 else {"predicted_mean": mean}))
        offset = answered * (f - centre)
        weight = np.clip(_before(offset * (filled - centre)) / (_before(offset**2) + 0.1), 0, 1)
        guess, guess_mean = centre + weight * (f - centre), centre + weight * (mean - centre)
    steps = np.arange(1, len(labels) + 1)

    def lower(residuals: Floats, means: Floats) -> Floats:
        wealth = (np.log1p(np.outer(residuals, stakes)) + np.outer(means, stakes)).cumsum(axis=0)
        return np.clip(least_total(wealth, stakes, delta / 2) / steps, 0, 1)

    below = lower(filled - guess, guess_mean)
    above = 1 - lower(np.nan_to_num(1 - labels) - (1 - guess), 1 - guess_mean)
    middle = (answered * (filled - guess + guess_mean)).cumsum() / np.maximum(answered.cumsum(), 1)
    below, above, middle = (low + (high - low) * end for end in (below, above, np.clip(middle, below, above)))
    about = "the average of the true means of the labels so far"
    return Intervals(below, above, "betting-mixture", "time-uniform", delta, about, middle)


def _before(values: Floats) -> Floats:
    return np.append(0.0, values.cumsum())[:-1]
