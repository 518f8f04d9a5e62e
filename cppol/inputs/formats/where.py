"""`data.where`: which rows of a shared table are this monitor's, and what a source can skip for that."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from cppol.inputs.columns.values import Mask, categories, is_text
from cppol.names import folded

Values = Sequence[str | int | bool]
Where = Mapping[str, Values]


def _spellings(values: Values) -> set[str]:
    """As `categories` gives them. A database or a spreadsheet may write true as 1 or TRUE."""
    texts = [str(value) for value in values]
    for value in values:
        texts += [str(int(value)), str(value).lower(), str(value).upper()] if isinstance(value, bool) else []
    return set(categories(pa.array(texts)).to_pylist())


def _for_column(where: Where, name: str) -> Values | None:
    return next((values for key, values in where.items() if folded(key) == folded(name)), None)


def matches(column: pa.Array, values: Values) -> Mask:
    found, wanted = categories(column), _spellings(values)
    own = np.array([name in wanted for name in found.dictionary.to_pylist()], np.bool_)
    return np.asarray(own[found.indices.to_numpy()])


def in_partition(where: Where, partition: Mapping[str, str]) -> bool:
    tests = ((_for_column(where, name), value) for name, value in partition.items())
    return all(values is None or matches(pa.array([value]), values)[0] for values, value in tests)


def may_hold(statistics: Any, values: Values) -> bool:
    """By a Parquet row group's least and greatest value. Text may have spaces around it."""
    if not (statistics and statistics.has_min_max):
        return True
    low, high, texts = statistics.min, statistics.max, _spellings(values)
    if isinstance(low, str):
        return low[:1].isspace() or any(low[: len(text)] <= text <= high for text in texts)
    if type(low) is int:
        return any(text.removeprefix("-").isdecimal() and low <= int(text) <= high for text in texts)
    return True


def pushed_down(where: Where, schema: pa.Schema) -> dict[str, Values]:
    """The tests that an engine can make as they stand: those whose values have their column's type."""
    found = {}
    for column in schema:
        kind = str if is_text(column.type) else int if pa.types.is_integer(column.type) else None
        if (values := _for_column(where, column.name)) and all(type(value) is kind for value in values):
            found[column.name] = values
    return found
