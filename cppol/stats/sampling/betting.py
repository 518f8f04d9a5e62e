"""Lower bounds on a mean in [0, 1], by betting against each value that it might have.

Each bet is re-aimed at the wealth still needed over the draws that remain (Voráček and Orabona,
"STaR-Bets"). A value is ruled out once wealth reaches 1/α, so by Ville's inequality the bound holds at
every prefix. An upper bound is the same game on 1 − y.

[0, 1] is cut into zones. Inside a zone, a stake depends on the value under test only through the wealth,
and more wealth or a larger draw never leads to less. So ruling out a value rules out all of the zone below
it, which makes the search exact, and raising any draw can only raise the bound.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from cppol.stats.results import Bools, Floats, Ints

ZONE_LOGITS: Floats = np.linspace(-9.45, 9.45, 64)
MOST_AT_STAKE = 0.95  # of the wealth, on one draw
_BOLDNESS = 1.35  # the paper has √2; a little less is narrower for rare outcomes and poor predictions
_SPLITS = 24
_TABLE_CELLS = 1 << 22


@dataclass(frozen=True, eq=False)
class Game:
    """The draws as some zones see them: a column for each zone, or one for all."""

    values: Floats  # a row per draw; given the earlier rows, its mean is at most the target
    floor: Floats  # a row per round, or one for all: the least that a value could have been
    spread: Floats  # likewise: the standard deviation that a value would have if the zone were right
    # Optionally an independent second bet beside each draw, which takes over part of its mean.
    paired: Floats | None = None


@lru_cache(maxsize=256)
def rounds(horizon: int) -> tuple[int, ...]:
    """The draws at which the stake is set anew, and the horizon. Rounds are short at both ends."""
    starts = [0]
    while (start := starts[-1]) < horizon:
        starts.append(start + max(1, min(8 + start // 2, (horizon - start) // 5)))
    return tuple(starts)


def stake(needed: Floats | float, draws: Floats | float, spread: Floats) -> Floats:
    """The stake that would just win `needed` log wealth in so many draws."""
    return np.asarray(_BOLDNESS * np.sqrt(needed) / (np.sqrt(draws) * spread))


def zone_tops(centres: Floats) -> Floats:
    return np.append((centres[:-1] + centres[1:]) / 2, 1.0)


def lower_bound(game: Callable[[Ints], Game], tops: Floats, horizon: int, alpha: float) -> float:
    """The least value that is not ruled out. `game` gives the draws for the zones that it is asked for."""
    at_once = max(1, _TABLE_CELLS // max(1, horizon))
    for first in range(0, len(tops), at_once):
        zones = np.arange(first, min(first + at_once, len(tops)))
        out = _ruled_out(game(zones), tops[zones], tops[zones], horizon, alpha)
        if not out.all():
            zone = int(zones[out.argmin()])
            break
    else:
        return 1.0
    low, high = (tops[zone - 1] if zone else 0.0), tops[zone]
    inside = game(np.array([zone]))
    splits, passes = (_SPLITS, 2) if horizon <= 5_000 else (4, 7)
    for _ in range(passes):
        points = np.linspace(low, high, splits + 1)
        step = int(_ruled_out(inside, points[1:-1], tops[zone : zone + 1], horizon, alpha).cumprod().sum())
        low, high = points[step], points[step + 1]
    return float(low)


def _ruled_out(game: Game, means: Floats, tops: Floats, horizon: int, alpha: float) -> Bools:
    starts = np.array(rounds(horizon))
    shape = (len(starts) - 1, len(means))
    caps = np.broadcast_to(MOST_AT_STAKE / np.maximum(tops - game.floor, 1e-12), shape)
    paces = np.broadcast_to(stake(1.0, (horizon - starts[:-1, None]) * 1.0, game.spread), shape)
    gains = game.values - means
    needed = np.full(len(means), -math.log(alpha))
    for (start, end), cap, pace in zip(pairwise(rounds(horizon)), caps, paces, strict=True):
        if start >= len(gains):
            break
        stakes = np.minimum(np.sqrt(needed) * pace, cap)
        won = np.log1p(stakes * gains[start:end])
        if game.paired is not None:
            won += np.log1p(stakes * game.paired[start:end])
        won = won.cumsum(axis=0)
        # Once nothing is needed the stake is zero, so the verdict stays.
        needed = (needed - won[-1]) * (won.max(axis=0) < needed)
    return np.asarray(needed == 0)


def ordered(lower: float, upper: float, certain: tuple[float, float] = (0.0, 1.0)) -> tuple[float, float]:
    """Both bounds inside what is certain. If they cross, one has erred, so each takes the other's place."""
    low, high = sorted(min(max(bound, certain[0]), certain[1]) for bound in (lower, upper))
    return float(low), float(high)


def as_if_replaced(values: Floats, size: int) -> Floats:
    """Des Raj's terms: drawn without replacement, each has the pool's mean given the rows before it."""
    left = (size - np.arange(len(values))).reshape(-1, *[1] * (values.ndim - 1))
    return np.asarray((values.cumsum(axis=0) + (left - 1) * values) / size)
