"""A prediction-powered share from the first rows of a uniformly random order of a population.

The stakes learn nothing from the labels, so the bounds only narrow as gaps are filled. It therefore does
not matter why a row has no label yet, as it does in `uniform_draws`.
"""

import math

import numpy as np
from scipy.special import logit

from cppol.stats.results import Floats, Ints
from cppol.stats.sampling import betting
from cppol.stats.sampling.weighted_draws import Kinds


def predicted_bounds(
    rows: Floats, predictions: Floats, drawn: Ints, y: Floats, horizon: int, delta: float
) -> tuple[float, float]:
    """`rows` and `predictions` are for each kind of row, and `drawn` and `y` for up to `horizon` first rows.

    The predictions and the horizon must owe nothing to the order. NaN takes its worst value on each side.
    """
    size = round(rows.sum())
    kinds = Kinds(rows / size, np.ones(len(rows)), logit(predictions))

    def lower(kinds: Kinds, y: Floats) -> float:
        spreads = kinds.spreads * math.sqrt(1 - horizon / (size + 1))

        def game(zones: Ints) -> betting.Game:
            values = kinds.centres[zones] + y[:, None] - kinds.predictions[:, zones][drawn]
            return betting.Game(betting.as_if_replaced(values, size), kinds.floors[zones], spreads[zones])

        return betting.lower_bound(game, betting.zone_tops(kinds.centres), horizon, delta / 2)

    certain = float(np.nansum(y)) / size, 1 - float(np.nansum(1 - y)) / size
    ends = lower(kinds, np.nan_to_num(y)), 1 - lower(kinds.mirrored(), np.nan_to_num(1 - y))
    return betting.ordered(*ends, certain)
