"""Columns that hold a list, a map or a struct in each cell, or such a value written as text."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol.inputs.columns.cells import outputs
from cppol.inputs.columns.fields import decoded
from cppol.inputs.columns.values import Mask, Reals, is_text, numbers, plain, python_values, texts
from cppol.names import trimmed
from cppol.stats.results import Ints


class Entries(NamedTuple):
    """Named numbers, a few in each row."""

    names: list[str]
    codes: Ints  # each entry's place among the names
    rows: Ints
    values: Reals


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def unwrapped(column: pa.Array) -> pa.Array:
    """As a list of numbers, a list of (class, number) pairs, or a struct; else as it is."""
    column = plain(column)
    kind = column.type
    if pa.types.is_map(kind):
        return column.cast(pa.list_(pa.struct([kind.key_field.with_type(pa.string()), kind.item_field])))
    if pa.types.is_struct(kind):
        fields = dict(zip(kind.names, column.flatten(), strict=True))
        if {"type", "values"} <= fields.keys() and not len(fields.get("indices", column[:0]).drop_null()):
            return fields["values"]  # Spark's dense vector
        simple = len(fields) > 1 and not any(field.type.num_fields for field in fields.values())
    elif is_list(kind):
        item = kind.value_type
        is_pair = (
            item.num_fields == 2 and pa.types.is_struct(item) and not any(f.type.num_fields for f in item)
        )
        simple = is_pair or not item.num_fields
    else:
        simple = not is_text(kind)
    return column if simple else _from_cells(python_values(column))


def names_in(column: pa.Array) -> list[list[str]]:
    """The names that each cell lists."""
    found = []
    for value in map(decoded, python_values(plain(column))):
        if isinstance(value, str):
            value = [name.strip(" '\"") for name in value.strip("[]{} ").split(",")]
        while isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
            value = value[0]
        found.append(list(map(str, value)) if isinstance(value, list) else [])
    return found


def paired(names: pa.Array, column: pa.Array) -> pa.Array:
    """An unwrapped list of numbers with each row's own names. Where the lengths differ, it has no pair."""
    if not is_vector(column):
        return column
    if not is_list(names.type) or names.type.value_type.num_fields:
        names = pa.array(names_in(names), pa.list_(pa.string()))
    fits = _lengths(names) == _lengths(column)
    pairs = [texts(names.filter(fits).flatten()), column.filter(fits).flatten()]
    ends = pa.array(np.cumsum(np.r_[0, np.where(fits, _lengths(names), 0)]), pa.int32())
    return pa.ListArray.from_arrays(ends, pa.StructArray.from_arrays(pairs, ["class", "value"]))


def _lengths(column: pa.Array) -> Any:
    return np.asarray(pc.list_value_length(column).fill_null(0))


def is_vector(column: pa.Array) -> bool:
    return is_list(column.type) and not pa.types.is_struct(column.type.value_type)


def usual_width(column: pa.Array) -> int:
    """How many numbers most cells of an unwrapped column hold; 0 if they are not lists."""
    modes = pc.mode(pc.list_value_length(column)).to_pylist() if is_vector(column) else []
    return int(modes[0]["mode"]) if modes else 0


def keys_of(column: pa.Array, ignored: Collection[str] = ()) -> list[str]:
    """The classes that an unwrapped column names."""
    if pa.types.is_struct(column.type):
        return [name for name in map(trimmed, column.type.names) if name not in ignored]
    return [name for name in dict.fromkeys(entries(column).names) if name not in ignored]


def vectors(column: pa.Array, width: int) -> tuple[Reals, Mask]:
    """A row of numbers for each cell, and which cells are no list of that width. Those give NaN."""
    if not is_vector(column):
        return np.full((len(column), width), np.nan), np.ones(len(column), np.bool_)
    fits = _lengths(column) == width
    values = numbers((column if fits.all() else column.filter(fits)).flatten()).reshape(-1, width)
    if not fits.all():
        found, values = values, np.full((len(column), width), np.nan, values.dtype)
        values[fits] = found
    return values, ~fits


def by_class(
    column: pa.Array, classes: Sequence[str], dtype: Any, ignored: Collection[str] = ()
) -> tuple[Reals, Mask]:
    """A line of numbers for each class, NaN for none; and which cells name another class, or one twice."""
    matrix = np.full((len(classes), len(column)), np.nan, dtype)
    strange = np.zeros(len(column), np.bool_)
    places = {name: place for place, name in enumerate(classes)}
    if pa.types.is_struct(column.type):
        for name, field in zip(map(trimmed, column.type.names), column.flatten(), strict=True):
            if name in places:
                matrix[places[name]] = numbers(field)
            elif name not in ignored:
                strange |= np.asarray(field.is_valid())
        return matrix, strange
    names, codes, rows, values = entries(column, ignored)
    place = np.array([places.get(name, -1) for name in names], np.intp)[codes]
    matrix[place, rows] = values
    strange[rows[place < 0]] = True
    return matrix, strange | (np.bincount(rows, minlength=len(column)) > (~np.isnan(matrix)).sum(axis=0))


def entries(column: pa.Array, ignored: Collection[str] = ()) -> Entries:
    """Those of an unwrapped column that have a number."""
    if pa.types.is_struct(column.type):
        found = entries_of(keys_of(column), list(map(numbers, column.flatten())))
    elif is_list(column.type) and not is_vector(column) and column.type.value_type.num_fields == 2:
        key, value = column.flatten().flatten()
        if pa.types.is_floating(key.type) or (is_text(value.type) and not is_text(key.type)):
            key, value = value, key
        keys, rows = texts(key).dictionary_encode(), np.repeat(np.arange(len(column)), _lengths(column))
        found = Entries(
            list(map(trimmed, keys.dictionary.to_pylist())), np.asarray(keys.indices), rows, numbers(value)
        )
    else:
        return entries_of([], [])
    kept = ~np.isnan(found.values)
    if ignored:
        kept &= ~np.isin(found.names, list(ignored))[found.codes]
    return (
        found if kept.all() else Entries(found.names, found.codes[kept], found.rows[kept], found.values[kept])
    )


def entries_of(names: list[str], lines: Sequence[Reals]) -> Entries:
    """From a line of numbers for each name, with NaN where a row has none."""
    matrix = np.array(lines, ndmin=2)
    codes, rows = np.nonzero(~np.isnan(matrix))
    return Entries(names, codes, rows, matrix[codes, rows])


def _from_cells(cells: list[Any]) -> pa.Array:
    values = list(map(outputs, cells))
    if sum(isinstance(it, tuple) for it in values) > sum(isinstance(it, list) for it in values):
        rows = [list(value) if isinstance(value, tuple) else None for value in values]
        return pa.array(rows, pa.list_(pa.struct([("class", pa.string()), ("value", pa.string())])))
    return pa.array([value if isinstance(value, list) else None for value in values], pa.list_(pa.string()))
