"""A pool's mean from rows drawn with replacement and with known, unequal chances.

For any prediction g, mean(g) + w·(y − g) is unbiased, with w = 1/(N·q). Each zone of the search uses the
design's predictions, shifted on the logit scale until their mean lies in that zone. So only their shape
matters, and a raw score serves about as well as a calibrated risk.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from cppol.stats.results import Floats, Ints
from cppol.stats.sampling import betting

RISK_RANGE = (0.003, 0.997)
_UNIFORM_PART = 0.3
# How far the bets' predictions, and the risks that size the bets, are pulled toward their mean. This costs a
# good score next to nothing, and spares a poor one much of the variance that it would add.
_PULL, _DOUBT = 0.25, 0.15


def draw_weights(risk: Floats, rows: Floats | Ints) -> Floats:
    """1/(N·q) for kinds of row with these risks and counts: uncertain rows are drawn more often."""
    doubt = np.sqrt(risk * (1 - risk))
    return np.asarray(1 / ((1 - _UNIFORM_PART) * doubt / np.average(doubt, weights=rows) + _UNIFORM_PART))


@dataclass(frozen=True, eq=False)
class Kinds:
    """The pool as kinds of row that share a prediction and a chance of being drawn."""

    shares: Floats
    weights: Floats
    logits: Floats

    def mirrored(self) -> "Kinds":
        """The same pool, predicting 1 − y."""
        return Kinds(self.shares, self.weights, -self.logits)

    @cached_property
    def shifted(self) -> Floats:
        """The predictions: a row for each kind and a column for each zone."""
        shifts = betting.ZONE_LOGITS - logit(self.shares @ expit(self.logits))
        return np.asarray(expit(self.logits[:, None] + shifts))

    @cached_property
    def centres(self) -> Floats:
        return self.shares @ self.shifted

    @cached_property
    def predictions(self) -> Floats:
        return self.pulled(_PULL)

    def pulled(self, part: float) -> Floats:
        return (1 - part) * self.shifted + part * self.centres

    @cached_property
    def floors(self) -> Floats:
        return np.asarray(self.centres - (self.weights[:, None] * self.predictions).max(axis=0))

    @cached_property
    def spreads(self) -> Floats:
        risk = self.pulled(_DOUBT)
        return np.sqrt((self.shares * self.weights) @ (risk * (1 - risk) + (risk - self.predictions) ** 2))


def weighted_bounds(kinds: Kinds, drawn: Ints, y: Floats, horizon: int, delta: float) -> tuple[float, float]:
    """Bounds from the kinds drawn so far and their outcomes. NaN takes its worst value on each side."""
    lower = _lower(kinds, drawn, np.nan_to_num(y), horizon, delta / 2)
    return lower, 1 - _lower(kinds.mirrored(), drawn, np.nan_to_num(1 - y), horizon, delta / 2)


def weighted_estimate(kinds: Kinds, drawn: Ints, y: Floats) -> float:
    """The mean at which the shifted predictions match the weighted outcomes that are not gaps."""
    answered = ~np.isnan(y)
    weights = kinds.weights[drawn[answered]]
    mass = np.bincount(drawn[answered], weights, len(kinds.weights))
    expected = np.concatenate([[0], mass @ kinds.predictions, [mass.sum()]])
    return float(np.interp(weights @ y[answered], expected, np.concatenate([[0], kinds.centres, [1]])))


def _lower(kinds: Kinds, drawn: Ints, y: Floats, horizon: int, alpha: float) -> float:
    weights = kinds.weights[drawn, None]

    def game(zones: Ints) -> betting.Game:
        values = kinds.centres[zones] + weights * (y[:, None] - kinds.predictions[:, zones][drawn])
        return betting.Game(values, kinds.floors[zones], kinds.spreads[zones])

    return betting.lower_bound(game, betting.zone_tops(kinds.centres), horizon, alpha)
