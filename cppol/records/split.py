"""Which rows are held out of training: a fifth, chosen by their id alone.

No label, score, night or setting has a say. So a row that comes again stays on its side, under any model.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from cppol.records.row_keys import id_keys, scramble
from cppol.stats.results import Bools

ONE_IN = 5
_SALT = np.uint64(int.from_bytes(b"holdout"))  # another value would move rows that users have trained on


def held_out(ids: Iterable[str]) -> Bools:
    keys = id_keys(pa.array(list(ids), pa.string()))
    return np.asarray(scramble(keys ^ _SALT) % np.uint64(ONE_IN) == 0)
