"""64-bit keys for rows. Sorting these is far cheaper than comparing millions of ids as text."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Keys = NDArray[np.uint64]
_FIRST_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], dtype=np.uint64)


def scramble(values: Keys) -> Keys:
    """The SplitMix64 finaliser: one-to-one, and every output bit depends on every input bit."""
    values = values ^ (values >> np.uint64(30))
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values


def id_keys(ids: pa.Array) -> Keys:
    """Hash text eight bytes at a time, straight from Arrow's buffers."""
    if not len(ids):
        return np.zeros(0, np.uint64)
    ids = ids.cast(pa.large_string())
    ends = np.frombuffer(ids.buffers()[1], np.int64)[ids.offset : ids.offset + len(ids) + 1]
    text = np.frombuffer(ids.buffers()[2], np.uint8)[ends[0] : ends[-1]]
    padded = np.concatenate([text, np.zeros(8, np.uint8)])
    words: Keys = np.ndarray(len(text) + 1, "<u8", padded, strides=(1,))
    at, left = ends[:-1] - ends[0], np.diff(ends)
    keys = scramble(left.astype(np.uint64))
    shortest, longest = int(left.min()), int(left.max())
    filled = max(shortest - 1, 0) // 8 * 8  # words that every id fills need no mask
    for start in range(0, filled, 8):
        # Ids of one length, such as UUIDs, lie at a stride, which is far cheaper than a gather.
        keys = scramble(keys ^ (words[start:-1:longest] if shortest == longest else words[at + start]))
    at, left = at + filled, left - filled
    rows: slice | NDArray[np.intp] = slice(None)
    while len(at):
        keys[rows] = scramble(keys[rows] ^ (words[at] & _FIRST_BYTES.take(left, mode="clip")))
        longer = np.flatnonzero(left > 8)
        rows, at, left = longer if isinstance(rows, slice) else rows[longer], at[longer] + 8, left[longer] - 8
    return keys


def row_keys(ids: Keys, confidences: NDArray[Any], predicted: NDArray[Any]) -> Keys:
    """The same id with another prediction is another row: ids are often numbered afresh on export."""
    bits = confidences.astype(np.float32).view(np.uint32).astype(np.uint64)
    return scramble(ids ^ scramble(bits | (predicted.astype(np.uint64) << np.uint64(32))))
