"""64-bit keys for rows. Sorting these is far cheaper than comparing millions of ids as text."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from cppol.compiled import compiled

Keys = NDArray[np.uint64]
_FIRST_FACTOR, _SECOND_FACTOR = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], dtype=np.uint64)


def scramble(values: Keys) -> Keys:
    """The SplitMix64 finaliser: one-to-one, and every output bit depends on every input bit."""
    values = values ^ (values >> np.uint64(30))
    values *= _FIRST_FACTOR
    values ^= values >> np.uint64(27)
    values *= _SECOND_FACTOR
    values ^= values >> np.uint64(31)
    return values


def clock_times(keys: Keys) -> NDArray[np.float64]:
    """When a clock of rate 1 first ticks, for each of these random keys."""
    return np.asarray(-np.log1p(-(keys >> np.uint64(11)).astype(np.float64) / 2**53))


def id_keys(ids: pa.Array) -> Keys:
    """Hash text eight bytes at a time, straight from Arrow's buffers."""
    if not len(ids):
        return np.zeros(0, np.uint64)
    ids = ids.cast(pa.large_string())
    ends = np.frombuffer(ids.buffers()[1], np.int64)[ids.offset : ids.offset + len(ids) + 1]
    text = np.frombuffer(ids.buffers()[2], np.uint8)[ends[0] : ends[-1]]
    padded = np.concatenate([text, np.zeros(8, np.uint8)])
    words: Keys = np.ndarray(len(text) + 1, "<u8", padded, strides=(1,))
    keys = np.empty(len(ids), np.uint64)
    _hash(words, ends - ends[0], keys)
    return keys


@compiled
def _hash(words: Keys, ends: NDArray[np.int64], keys: Keys) -> None:
    def scrambled(value: Any) -> Any:
        value = (value ^ (value >> np.uint64(30))) * _FIRST_FACTOR
        value = (value ^ (value >> np.uint64(27))) * _SECOND_FACTOR
        return value ^ (value >> np.uint64(31))

    for row in range(len(keys)):
        at, end = ends[row], ends[row + 1]
        key = scrambled(np.uint64(end - at))
        while end - at > 8:
            key = scrambled(key ^ words[at])
            at += 8
        keys[row] = scrambled(key ^ (words[at] & _FIRST_BYTES[end - at]))


def row_keys(ids: Keys, confidences: NDArray[Any], predicted: NDArray[Any]) -> Keys:
    """The same id with another prediction is another row: ids are often numbered afresh on export."""
    bits = confidences.astype(np.float32).view(np.uint32).astype(np.uint64)
    return scramble(ids ^ scramble(bits | (predicted.astype(np.uint64) << np.uint64(32))))
