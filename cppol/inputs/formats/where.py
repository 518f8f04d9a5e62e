"""`data.where`: which rows of a shared table are this monitor's, and what a source can skip for that."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from cppol.inputs.columns.values import Mask, categories
from cppol.missing import looks_null
from cppol.names import folded, loose

Values = Sequence[str | int | bool]
Where = Mapping[str, Values]


def claims(column: pa.Array, values: Values) -> tuple[Mask, Mask]:
    """Which cells match as a label matches a class, and which of the others are blank."""
    flags = [int(value) for value in values if isinstance(value, bool)]  # a database may write true as 1
    found, wanted = categories(column), {loose(str(value)) for value in (*values, *flags)}
    keys, at = list(map(loose, found.dictionary.to_pylist())), found.indices.to_numpy()
    blank = np.array([not key or looks_null(key) for key in keys], np.bool_)
    own = np.array([key in wanted for key in keys], np.bool_) | (blank & ("" in wanted))
    return own[at], (blank & ~own)[at]


def may_be_ours(column: pa.Array, values: Values) -> Mask:
    own, blank = claims(column, values)
    return own | blank


def in_partition(where: Where, partition: Mapping[str, str]) -> bool:
    wanted = {folded(key): values for key, values in where.items()}
    tests = ((wanted.get(folded(name)), value) for name, value in partition.items())
    return all(values is None or may_be_ours(pa.array([value]), values)[0] for values, value in tests)


def may_hold(extremes: pa.Array | None, values: Values) -> bool:
    """By a Parquet row group's least and greatest value. Between two texts lies any spelling of a third."""
    return extremes is None or extremes[0] != extremes[1] or bool(may_be_ours(extremes, values)[0])
