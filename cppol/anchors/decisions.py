"""Each row's prediction set and decision, built in compiled loops."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cppol.anchors.thresholds import Calibration, Probabilities
from cppol.compiled import compiled
from cppol.records.cells import FALLBACK, KNOWN, NOVEL
from cppol.stats.conformal.sets import set_membership
from cppol.stats.results import Bools, Floats

Int32s = NDArray[np.int32]
_TILE = 2048  # rows, whose running values stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Decisions:
    """Row i's set is `members[offsets[i]:offsets[i + 1]]`, which is empty only if the row is NOVEL."""

    decision: NDArray[np.int8]
    offsets: Int32s
    members: NDArray[np.int16]


def decide(
    calibration: Calibration,
    probabilities: Probabilities,
    predicted: NDArray[Any],
    scores: Floats,
    best: tuple[Probabilities, Probabilities] | None = None,
) -> Decisions:
    """`cppol.stats.prediction_sets`, with sparse sets and no copy of the probabilities.

    `best` has each row's two greatest, which settle most sets with no look at the other classes.
    """
    limits = np.full(len(probabilities), calibration.quantile, np.float64)
    if calibration.method != "lac":  # the loops then test a table of 1 for a member and 0 for any other
        inside = set_membership(probabilities.T, calibration.quantile, calibration.method)
        probabilities, limits[:], best = inside.T.astype(np.float32), 0, None
    beyond = scores > calibration.threshold
    for place in calibration.catch_all:  # it is no class to fall back on either
        limits[place] = -np.inf
        beyond |= predicted == place
    table, rows = np.ascontiguousarray(probabilities), len(scores)
    decision, offsets = np.empty(rows, np.int8), np.zeros(rows + 1, np.int32)
    sizes, only = np.zeros(rows, np.int32), predicted.astype(np.int32)
    top, second = best or (np.ones(rows, table.dtype), np.full(rows, np.inf, table.dtype))
    _size_sets(table, limits, top, second, beyond, sizes, only, decision, offsets)
    members = np.empty(offsets[-1], np.int16)
    _fill_sets(table, limits, offsets, only, members, np.empty(_TILE, np.int32), np.empty(_TILE, np.int32))
    return Decisions(decision, offsets, members)


@compiled
def _size_sets(
    table: Probabilities,
    limits: Floats,
    top: Probabilities,
    second: Probabilities,
    beyond: Bools,
    sizes: Int32s,
    only: Int32s,
    decision: NDArray[np.int8],
    offsets: Int32s,
) -> None:
    """`only` comes in as the top class, and goes out as the member of each set that has just one."""
    loosest = limits.max()
    for start in range(0, len(sizes), _TILE):
        counts, last, open_rows = sizes[start : start + _TILE], only[start : start + _TILE], 0
        for row in range(start, start + len(counts)):
            open_rows += 1.0 - np.float64(second[row]) <= loosest
        if 16 * open_rows > len(counts):  # a class at a time is then faster
            for place in range(len(table)):
                line, limit = table[place, start : start + _TILE], limits[place]
                for row in range(len(line)):
                    inside = 1.0 - np.float64(line[row]) <= limit
                    counts[row] += np.int32(inside)
                    last[row] = np.int32(place) if inside else last[row]
            continue
        for row in range(start, start + len(counts)):
            if 1.0 - np.float64(second[row]) > loosest:
                sizes[row] = 1.0 - np.float64(top[row]) <= limits[only[row]]
                continue
            for place in range(len(table)):
                if 1.0 - np.float64(table[place, row]) <= limits[place]:
                    sizes[row], only[row] = sizes[row] + 1, place
    for row in range(len(sizes)):
        decision[row] = KNOWN if sizes[row] else NOVEL if beyond[row] else FALLBACK
        offsets[row + 1] = offsets[row] + sizes[row] + (decision[row] == FALLBACK)


@compiled
def _fill_sets(
    table: Probabilities,
    limits: Floats,
    offsets: Int32s,
    only: Int32s,
    members: NDArray[np.int16],
    larger: Int32s,
    ends: Int32s,
) -> None:
    """Only the sets of several classes need the table again. `larger` and `ends` are room to list them."""
    for start in range(0, len(only), _TILE):
        count = 0
        for row in range(start, min(start + _TILE, len(only))):
            size = offsets[row + 1] - offsets[row]
            if size == 1:
                members[offsets[row]] = only[row]
            elif size:
                larger[count], ends[count] = row, offsets[row]
                count += 1
        for place in range(len(table)):
            line, limit = table[place], limits[place]
            for at in range(count):
                if 1.0 - np.float64(line[larger[at]]) <= limit:
                    members[ends[at]] = place
                    ends[at] += 1
