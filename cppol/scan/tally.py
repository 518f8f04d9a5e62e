"""Counts equal numbers with a hash table. On some processors a sort takes ten times as long."""

import numpy as np

from cppol.compiled import compiled
from cppol.records.row_keys import Keys
from cppol.stats.results import Ints

_SPREAD = np.uint64(0x9E3779B97F4A7C15)


def tally(keys: Keys) -> tuple[Keys, Ints]:
    """The distinct keys in the order in which they first come, and how often each does."""
    distinct, counts = np.empty(len(keys), np.uint64), np.empty(len(keys), np.int64)
    bits = len(keys).bit_length() + 1
    found = _tally(keys, np.zeros(2**bits, np.int32), np.uint64(64 - bits), distinct, counts)
    return distinct[:found], counts[:found]


@compiled
def _tally(keys: Keys, slots: Ints, shift: np.uint64, distinct: Keys, counts: Ints) -> int:
    """A slot holds a key's place in `distinct`, counted from 1."""
    found = 0
    for key in keys:
        slot = np.int64((key * _SPREAD) >> shift)
        while slots[slot] and distinct[slots[slot] - 1] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot]:
            counts[slots[slot] - 1] += 1
        else:
            distinct[found], counts[found] = key, 1
            found += 1
            slots[slot] = found
    return found
