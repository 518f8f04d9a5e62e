"""The least that any monitor must do with a pool: read it, and reduce each row. On one core."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

_BATCH_ROWS = 2**16


def bare_pass(path: Path, cut: float) -> dict[str, float]:
    """Each row's max, argmax, sum and set size, column by column with no copy. It reads no ids."""
    file = pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16)
    classes = [name for name in file.schema_arrow.names if name.startswith("p_")]
    small = np.min_scalar_type(len(classes))
    totals = np.zeros(4)
    for batch in file.iter_batches(_BATCH_ROWS, columns=classes, use_threads=False):
        top, total = np.zeros((2, len(batch)), np.float32)
        predicted, size = np.zeros((2, len(batch)), small)
        for number, column in enumerate(batch.columns):
            values = column.to_numpy()
            np.maximum(predicted, (values > top).view(np.uint8) * small.type(number), out=predicted)
            np.maximum(top, values, out=top)
            total += values
            size += (values >= cut).view(np.uint8)
        totals += top.sum(), predicted.sum(), total.sum(), size.sum()
    return dict(zip(("max", "argmax", "sum", "set size"), totals.tolist(), strict=True))
