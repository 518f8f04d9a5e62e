"""The scan's compiled loops, in plain NumPy and Python."""

import numpy as np

from cppol.records import cells
from cppol.records.row_keys import scramble


def id_key(text):
    data = text.encode()
    key = scramble(np.array([len(data)], np.uint64))
    for start in range(0, max(len(data), 1), 8):
        key = scramble(key ^ np.uint64(int.from_bytes(data[start : start + 8], "little")))
    return int(key[0])


def cells_of(predictions, classes):
    traits = predictions.assign(
        segment=predictions["segment"].astype(str),
        predicted=predictions["predicted"].map(classes.index).astype(int),
        decision=predictions["decision"].map(cells.DECISIONS.index).astype(int),
        confidence_bin=cells.confidence_bins(predictions["confidence"].to_numpy()).astype(int),
    )
    return traits.groupby(cells.TRAITS).size().rename("rows").reset_index()
