"""About how likely an audit is to put its lower bound above a limit."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from cppol.stats import betting
from cppol.stats.results import Floats, Ints
from cppol.stats.weighted_draws import Kinds

_SHAPE_DOUBT = 0.05  # the part of the outcomes that the predictions are assumed not to see
_EFFICIENCY = 1.05  # how much wider the bets' interval is than the normal one


def chance_above(
    kinds: Kinds, limit: float, truths: Floats, draws: Ints, alpha: float, skipped: float
) -> Floats:
    """A row for each number of draws and a column for each true mean, if the predictions' shape is right.

    The mean of the draws must clear the limit by a normal margin, and the largest stake allowed must be
    able to win enough. The chance is the smaller of the two.
    """
    tops = betting.zone_tops(kinds.centres)
    zone = min(int(np.searchsorted(tops, limit)), len(tops) - 1)
    shaped = np.array([np.interp(truths, kinds.centres, row) for row in kinds.predictions])
    positive = ((1 - _SHAPE_DOUBT) * shaped + _SHAPE_DOUBT * truths) * (1 - skipped)
    odds = np.concatenate([positive, 1 - positive]) * np.tile(kinds.shares / kinds.weights, 2)[:, None]
    losses = kinds.centres[zone] - limit - kinds.weights * kinds.predictions[:, zone]
    gains = np.concatenate([losses + kinds.weights, losses])
    n = np.maximum(draws, 1.0)[:, None]

    def reaches(terms: Floats, target: Floats | float) -> Floats:
        mean = terms @ odds
        spread = np.sqrt(np.maximum(terms**2 @ odds - mean**2, 1e-18))
        return np.asarray(ndtr((n * mean - target) / (np.sqrt(n) * spread)))

    needed, spread = -math.log(alpha), kinds.spreads[zone]
    cap = betting.MOST_AT_STAKE / max(tops[zone] - kinds.floors[zone], 1e-12)
    stakes = np.minimum(betting.stake(needed, n, spread), cap)
    # Re-aiming wins what a constant stake would waste on overshoot, but only while there is room to raise it.
    margin = -_EFFICIENCY * ndtri(alpha) * spread * np.sqrt(n)
    bonus = np.maximum(needed - (stakes * margin - n * (stakes * spread) ** 2 / 2), 0)
    return reaches(np.log1p(stakes * gains), needed - bonus * _room(stakes / cap))


def _room(used: Floats) -> Floats:
    return 1 - used**2 / 2
