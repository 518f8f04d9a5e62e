"""About how likely an audit is to put its lower bound above a limit."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from cppol.stats.results import Floats, Ints
from cppol.stats.sampling import betting
from cppol.stats.sampling.weighted_draws import Kinds

_SHAPE_DOUBT = 0.05  # the part of the outcomes that the predictions are assumed not to see
# These three were fitted to simulated audits.
_WIDENING = 1.05  # of the bets' interval over the normal one
_NO_ROOM = 1.7  # a wished stake this many times the cap is held at the cap throughout
_PARTS = (1.0, 0.75, 0.55, 0.4)  # of the first stake: re-aiming does about as well as the best of these


def chance_above(
    kinds: Kinds, limit: float, truths: Floats, draws: Ints, alpha: float, skipped: float
) -> Floats:
    """A row for each number of draws and a column for each true mean, if the predictions' shape is right.

    It is the normal approximation to the log wealth of a constant stake, against a lowered target.
    """
    tops = betting.zone_tops(kinds.centres)
    zone = min(int(np.searchsorted(tops, limit)), len(tops) - 1)
    risks = np.pad(kinds.pulled(_SHAPE_DOUBT), ((0, 0), (1, 1)), constant_values=(0, 1))
    place = np.interp(truths, np.concatenate([[0], kinds.centres, [1]]), np.arange(risks.shape[1]))
    left = np.minimum(place.astype(np.int64), risks.shape[1] - 2)
    positive = (risks[:, left] + (place - left) * np.diff(risks)[:, left]) * (1 - skipped)
    odds = np.concatenate([positive, 1 - positive]) * np.tile(kinds.shares / kinds.weights, 2)[:, None]
    losses = kinds.centres[zone] - limit - kinds.weights * kinds.predictions[:, zone]
    gains = np.concatenate([losses + kinds.weights, losses])
    n = np.maximum(draws, 1.0)[:, None]

    def reaches(terms: Floats, target: Floats) -> Floats:
        mean = terms @ odds
        spread = np.sqrt(np.maximum(terms**2 @ odds - mean**2, 1e-18))
        return np.asarray(ndtr((n * mean - target) / (np.sqrt(n) * spread)))

    needed, spread = -math.log(alpha), kinds.spreads[zone]
    cap = betting.MOST_AT_STAKE / max(tops[zone] - kinds.floors[zone], 1e-12)
    wished = betting.stake(needed, n, spread)
    # Re-aiming wins what a constant stake wastes on overshoot, as far as the cap leaves it room.
    room = np.clip(_NO_ROOM - wished / cap, 0, 1)
    target = needed - room * (needed - (_WIDENING * ndtri(alpha)) ** 2 / 2)
    stakes = np.minimum(wished, cap)
    return np.asarray(np.max([reaches(np.log1p(part * stakes * gains), target) for part in _PARTS], axis=0))
