"""`data.where`: which rows of a shared table are this monitor's, and what a source can skip for that."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from cppol.inputs.columns.values import Mask, categories
from cppol.missing import looks_null
from cppol.names import folded, loose

Values = Sequence[str | int | bool]
Where = Mapping[str, Values]


def _keys(values: Values) -> set[str]:
    """A database may write true as 1."""
    return {
        loose(str(it)) for value in values for it in (value, int(value) if isinstance(value, bool) else value)
    }


def _for_column(where: Where, name: str) -> Values | None:
    return next((values for key, values in where.items() if folded(key) == folded(name)), None)


def claims(column: pa.Array, values: Values) -> tuple[Mask, Mask]:
    """Which cells match as a label matches a class, and which of the others are blank."""
    found, wanted = categories(column), _keys(values)
    keys, at = list(map(loose, found.dictionary.to_pylist())), found.indices.to_numpy()
    blank = np.array([not key or looks_null(key) for key in keys], np.bool_)
    own = np.array([key in wanted for key in keys], np.bool_) | (blank & ("" in wanted))
    return own[at], (blank & ~own)[at]


def may_be_ours(column: pa.Array, values: Values) -> Mask:
    own, blank = claims(column, values)
    return own | blank


def in_partition(where: Where, partition: Mapping[str, str]) -> bool:
    tests = ((_for_column(where, name), value) for name, value in partition.items())
    return all(values is None or may_be_ours(pa.array([value]), values)[0] for values, value in tests)


def may_hold(extremes: pa.Array | None, values: Values) -> bool:
    """By a Parquet row group's least and greatest value. Between two texts lies any spelling of a third."""
    return extremes is None or extremes[0] != extremes[1] or bool(may_be_ours(extremes, values)[0])
