"""Each row's greatest and least probability, their sum and the top class, in one compiled pass."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cppol.compiled import compiled
from cppol.inputs.columns.values import Reals


@dataclass(frozen=True, eq=False)
class Extremes:
    top: Reals  # NaN if any class is
    low: Reals
    total: Reals
    predicted: NDArray[np.int32]  # the first class at the top


def extremes(lines: Iterable[Reals]) -> Extremes:
    """From a line for each class. Each is read as it comes, while the processor's cache may hold it."""
    rest = iter(lines)
    first = next(rest)
    top, low, total = first.copy(), first.copy(), first.copy()
    predicted = np.zeros(len(top), np.int32)
    for place, line in enumerate(rest, 1):
        _fold(np.ascontiguousarray(line), place, top, low, total, predicted)
    return Extremes(top, low, total, predicted)


@compiled
def _fold(
    line: Reals, place: int, top: Reals, low: Reals, total: Reals, predicted: NDArray[np.int32]
) -> None:
    for row in range(len(line)):  # with no branch, so that it takes many rows at a time
        value, most, least = line[row], top[row], low[row]
        higher = (value > most) | (value != value)
        top[row] = value if higher else most
        predicted[row] = np.int32(place) if higher else predicted[row]
        low[row] = value if value < least else least
        total[row] += value
