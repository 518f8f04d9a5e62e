"""Each row's greatest and least probability, their sum and the top class, in one compiled pass."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cppol.compiled import compiled
from cppol.inputs.columns.values import Reals

_TILE = 2048  # rows, whose running values stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Extremes:
    top: Reals  # NaN if any class is
    low: Reals
    total: Reals
    predicted: NDArray[np.int32]  # the first class at the top


def extremes(matrix: Reals) -> Extremes:
    """The matrix has a line for each class."""
    top, low, total = (matrix[0].copy() for _ in range(3))
    predicted = np.zeros(len(top), np.int32)
    _fold(np.ascontiguousarray(matrix), top, low, total, predicted)
    return Extremes(top, low, total, predicted)


@compiled
def _fold(matrix: Reals, top: Reals, low: Reals, total: Reals, predicted: NDArray[np.int32]) -> None:
    for start in range(0, len(top), _TILE):
        end = start + _TILE
        tops, lows, totals, best = top[start:end], low[start:end], total[start:end], predicted[start:end]
        for place in range(1, len(matrix)):
            line = matrix[place, start:end]
            for row in range(len(line)):  # with no branch, so that it takes many rows at a time
                value, most, least = line[row], tops[row], lows[row]
                higher = (value > most) | (value != value)
                tops[row] = value if higher else most
                best[row] = np.int32(place) if higher else best[row]
                lows[row] = value if value < least else least
                totals[row] += value
