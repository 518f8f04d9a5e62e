"""A prediction-powered mean in [0, 1] from a uniform sample in random order.

The bets are on y − w·(f − mean f). The weight w and the variance are learned from the rows already bet
on, so predictions that turn out useless get no weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cppol.stats.results import Floats, Ints
from cppol.stats.sampling import betting

BATCH_ROWS = 64  # pool rows beside each label: more would not narrow an interval by 1%
_CENTRES = expit(betting.ZONE_LOGITS)
_TOPS = betting.zone_tops(_CENTRES)


@dataclass(frozen=True, eq=False)
class KnownMean:
    """The mean prediction. `size` is the pool's, if drawn from without replacement."""

    mean: float
    size: int | None = None


def uniform_bounds(
    y: Floats, f: Floats, pool: KnownMean | Floats, delta: float
) -> tuple[float, float, float]:
    """The lower bound, the upper bound and an estimate.

    An array for `pool` holds predictions for a second, independent sample, in random order. Each label is
    then paired with a batch of them, which pays for their mean's error without a share of `delta`.
    """
    mirror = KnownMean(1 - pool.mean, pool.size) if isinstance(pool, KnownMean) else 1 - pool
    lower, upper = _lower(y, f, pool, delta / 2), 1 - _lower(1 - y, 1 - f, mirror, delta / 2)
    lower, upper = betting.ordered(lower, upper, _certain(y, pool))
    return lower, upper, min(max(_estimate(y, f, pool), lower), upper)


def _certain(y: Floats, pool: KnownMean | Floats) -> tuple[float, float]:
    if not isinstance(pool, KnownMean) or not pool.size:
        return 0.0, 1.0
    return float(y.sum()) / pool.size, (float(y.sum()) + (pool.size - len(y))) / pool.size


def _estimate(y: Floats, f: Floats, pool: KnownMean | Floats) -> float:
    known = np.array([pool.mean]) if isinstance(pool, KnownMean) else pool
    if len(y) < 10 or not len(known):
        return float(y.mean())
    noise = 0.0 if isinstance(pool, KnownMean) else len(y) / len(known)
    weight = np.clip((f - f.mean()) @ y / (f.var() * len(f) * (1 + noise) + 1e-9), 0, 1)
    return float(y.mean() + weight * (known.mean() - f.mean()))


def _lower(y: Floats, f: Floats, pool: KnownMean | Floats, alpha: float) -> float:
    n = len(y)
    edges = np.array(betting.rounds(n))
    starts, lengths = edges[:-1], np.diff(edges)
    paired = None
    if isinstance(pool, KnownMean):
        weight, ratio = _learn(y, f, starts, noise=0.0)
        centre = np.full(len(starts), pool.mean)
        if pool.size:
            y, f = betting.as_if_replaced(y, pool.size), betting.as_if_replaced(f, pool.size)
            ratio = ratio * (1 - starts / pool.size) * (1 - (starts + n) / (2 * pool.size))
    else:
        batch = len(pool) // n
        means = pool[: n * batch].reshape(n, batch).sum(axis=1) / max(batch, 1)
        weight, ratio = _learn(y, f if batch else 0 * f, starts, noise=1 / max(batch, 1))
        centre = _before(means, starts) / np.maximum(starts, 1)
        paired = (np.repeat(weight, lengths) * (means - np.repeat(centre, lengths)))[:, None]
    values = (y - np.repeat(weight, lengths) * (f - np.repeat(centre, lengths)))[:, None]
    floor = -weight * (1 - centre)
    # The second bet can lose this much, whatever value is under test.
    second_loss = (0 * weight if paired is None else weight * centre)[:, None]

    def game(zones: Ints) -> betting.Game:
        spread = np.sqrt(np.outer(ratio, _CENTRES[zones] * (1 - _CENTRES[zones])))
        return betting.Game(values, np.minimum(floor[:, None], _TOPS[zones] - second_loss), spread, paired)

    return betting.lower_bound(game, _TOPS, n, alpha)


def _before(values: Floats, starts: Ints) -> Floats:
    return np.append(0.0, values.cumsum())[starts]


def _learn(y: Floats, f: Floats, starts: Ints, noise: float) -> tuple[Floats, Floats]:
    """For each round, from earlier rows: the weight, and the variance left as a share of a coin's."""
    seen = np.maximum(starts, 1)
    sum_y, sum_f = _before(y, starts), _before(f, starts)
    yy = np.maximum(_before(y * y, starts) - sum_y**2 / seen, 0)
    ff = np.maximum(_before(f * f, starts) - sum_f**2 / seen, 0) * (1 + noise)
    fy = _before(f * y, starts) - sum_f * sum_y / seen
    weights = np.linspace(0, 1, 41)[:, None]
    left = np.maximum(yy - 2 * weights * fy + weights**2 * ff, 0)
    # The last term asks for some evidence before a weight is given.
    cost = np.sqrt(left + (weights**2 * ff + weights * np.sqrt(yy * ff)) / seen)
    best = cost.argmin(axis=0)
    coin = sum_y * (1 - sum_y / seen)
    return weights[best, 0], np.minimum((left[best, np.arange(len(starts))] + 0.5) / (coin + 0.5), 1)
