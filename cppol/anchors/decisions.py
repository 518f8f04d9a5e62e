"""Each row's prediction set and decision, built in compiled loops."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cppol.anchors.thresholds import Calibration, Probabilities
from cppol.compiled import compiled
from cppol.records.cells import FALLBACK, KNOWN, NOVEL
from cppol.stats.conformal.sets import least_members, set_membership
from cppol.stats.results import Bools, Floats

Int32s = NDArray[np.int32]
Bits = NDArray[np.uint32]
_PLACE_OF_BIT = np.zeros(37, np.int16)  # the 32 powers of two leave different remainders by 37
_PLACE_OF_BIT[2 ** np.arange(32) % 37] = np.arange(32)


@dataclass(frozen=True, eq=False)
class Decisions:
    """Row i's set is `members[offsets[i]:offsets[i + 1]]`, which is empty only if the row is NOVEL."""

    decision: NDArray[np.int8]
    offsets: Int32s
    members: NDArray[np.int16]


def decide(
    calibrations: Sequence[Calibration],
    probabilities: Probabilities,
    predicted: NDArray[Any],
    scores: Floats,
    version: NDArray[Any] | int = 0,
) -> Decisions:
    """`cppol.stats.conformal.sets.final_sets`, with sparse sets and no copy of the probabilities.

    `version` has each row's place among the calibrations, which are for the same classes and settings.
    """
    first, kind = calibrations[0], probabilities.dtype
    floors, own_floors = np.full(len(probabilities), -np.inf, kind), np.full(len(scores), -np.inf, kind)
    quantiles = tuple(np.ravel([one.quantile for one in calibrations]).tolist())
    if first.method == "lac" and len(calibrations) == 1:
        floors[:] = least_members(quantiles, kind)
    elif first.method == "lac" and isinstance(first.quantile, float):
        own_floors[:] = least_members(quantiles, kind)[version]
    else:  # the loop then tests a table of 1 for a member and 0 for any other
        inside, floors[:] = np.empty(probabilities.shape, kind), 1
        for place, one in enumerate(calibrations):
            at = np.flatnonzero(version == place) if calibrations[1:] else slice(None)
            inside[:, at] = set_membership(probabilities[:, at].T, one.quantile, one.method).T
        probabilities = inside
    beyond = scores > np.array([one.threshold for one in calibrations])[version]
    for place in first.catch_all:  # it is no class to fall back on either
        floors[place] = np.inf
        beyond |= predicted == place
    bits = np.zeros((-(-len(floors) // 32), len(scores)), np.uint32)
    _mark(np.ascontiguousarray(probabilities), floors, own_floors, bits)
    decision, offsets = np.empty(len(scores), np.int8), np.zeros(len(scores) + 1, np.int32)
    members = np.empty(int(np.bitwise_count(bits).sum()) + len(scores), np.int16)
    _list(bits, beyond, predicted.astype(np.int16), decision, offsets, members)
    return Decisions(decision, offsets, members[: offsets[-1]])


@compiled
def _mark(table: Probabilities, floors: Probabilities, own_floors: Probabilities, bits: Bits) -> None:
    """Sets a bit for each class that reaches its own floor and the row's."""
    for place in range(len(table)):
        line, floor, words, bit = table[place], floors[place], bits[place // 32], np.uint32(1 << place % 32)
        for row in range(len(line)):  # with no branch, so that it takes many rows at a time
            words[row] |= bit if (line[row] >= floor) & (line[row] >= own_floors[row]) else np.uint32(0)


@compiled
def _list(
    bits: Bits,
    beyond: Bools,
    predicted: NDArray[np.int16],
    decision: NDArray[np.int8],
    offsets: Int32s,
    members: NDArray[np.int16],
) -> None:
    end = 0
    for row in range(len(decision)):
        for number in range(len(bits)):
            word = np.int64(bits[number, row])
            while word:
                members[end] = 32 * number + _PLACE_OF_BIT[(word & -word) % 37]
                word, end = word & (word - 1), end + 1
        decision[row] = KNOWN if end > offsets[row] else NOVEL if beyond[row] else FALLBACK
        if decision[row] == FALLBACK:
            members[end], end = predicted[row], end + 1
        offsets[row + 1] = end
