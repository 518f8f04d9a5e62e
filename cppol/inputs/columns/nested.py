"""Columns that hold a list, a map or a struct in each cell, or such a value written as text."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol.inputs.columns.cells import outputs
from cppol.inputs.columns.values import Mask, Reals, is_text, numbers, plain, python_values, texts
from cppol.inputs.formats.fields import decoded
from cppol.names import trimmed
from cppol.stats.results import Ints


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def unwrapped(column: pa.Array) -> pa.Array:
    """As a list of numbers, a list of (class, number) pairs, or a struct; else as it is."""
    column = plain(column)
    kind = column.type
    if pa.types.is_map(kind):
        column = column.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        keys, values = column.flatten().flatten()
        return _as_pairs(_lengths(column), texts(keys), values)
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
    return _as_pairs(
        _lengths(names) * fits, texts(names.filter(fits).flatten()), column.filter(fits).flatten()
    )


def without(column: pa.Array, keys: Collection[str]) -> pa.Array:
    """An unwrapped column without these entries."""
    if keys and pa.types.is_struct(column.type):
        fields = zip(column.type.names, column.flatten(), strict=True)
        kept = {name: field for name, field in fields if trimmed(name) not in keys}
        return pa.StructArray.from_arrays(list(kept.values()), list(kept)) if kept else column
    if not keys or not (pairs := _pairs(column)):
        return column
    keep = ~np.asarray(pc.is_in(pairs[0], pa.array(keys, pa.string())))
    lengths = np.bincount(np.repeat(np.arange(len(column)), _lengths(column))[keep], minlength=len(column))
    return _as_pairs(lengths, pairs[0].filter(keep), pairs[1].filter(keep))


def _lengths(column: pa.Array) -> Any:
    return np.asarray(pc.list_value_length(column).fill_null(0))


def _as_pairs(lengths: Any, keys: pa.Array, values: pa.Array) -> pa.Array:
    pairs = pa.StructArray.from_arrays([keys, values], ["class", "value"])
    return pa.ListArray.from_arrays(pa.array(np.cumsum(np.r_[0, lengths]), pa.int32()), pairs)


def is_vector(column: pa.Array) -> bool:
    return is_list(column.type) and not pa.types.is_struct(column.type.value_type)


def usual_width(column: pa.Array) -> int:
    """How many numbers most cells of an unwrapped column hold; 0 if they are not lists."""
    modes = pc.mode(pc.list_value_length(column)).to_pylist() if is_vector(column) else []
    return int(modes[0]["mode"]) if modes else 0


def keys_of(column: pa.Array) -> list[str]:
    """The classes that an unwrapped column names."""
    if pa.types.is_struct(column.type):
        return [trimmed(name) for name in column.type.names]
    pairs = _pairs(column)
    return list(dict.fromkeys(map(trimmed, pairs[0].unique().to_pylist()))) if pairs else []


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


def by_class(column: pa.Array, classes: Sequence[str], dtype: Any) -> tuple[Reals, Mask]:
    """A row of numbers for each class, NaN where a cell lacks it; and which cells name another class."""
    matrix = np.full((len(classes), len(column)), np.nan, dtype)
    strange = np.zeros(len(column), np.bool_)
    places = {name: place for place, name in enumerate(classes)}
    if pa.types.is_struct(column.type):
        for name, field in zip(column.type.names, column.flatten(), strict=True):
            if trimmed(name) in places:
                matrix[places[trimmed(name)]] = numbers(field)
            else:
                strange |= np.asarray(field.is_valid())
    elif pairs := _pairs(column):
        keys = pairs[0].dictionary_encode()
        known = np.array([places.get(trimmed(key), -1) for key in keys.dictionary.to_pylist()], np.intp)
        place = known[np.asarray(keys.indices)]
        row = np.repeat(np.arange(len(column)), _lengths(column))
        matrix[place, row] = numbers(pairs[1])
        strange[row[place < 0]] = True
    return matrix, strange


def entries(column: pa.Array) -> tuple[list[str], Ints, Ints, Reals]:
    """The names in an unwrapped column; and for each entry its name's place, its row and its number."""
    if pa.types.is_struct(column.type):
        names = keys_of(column)
        matrix = by_class(column, names, np.float64)[0]
        codes, rows = np.nonzero(~np.isnan(matrix))
        return names, codes, rows, matrix[codes, rows]
    if not (pairs := _pairs(column)):
        return [], np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    keys, rows = pairs[0].dictionary_encode(), np.repeat(np.arange(len(column)), _lengths(column))
    return keys.dictionary.to_pylist(), np.asarray(keys.indices), rows, numbers(pairs[1])


def _pairs(column: pa.Array) -> tuple[pa.StringArray, pa.Array] | None:
    if not is_list(column.type) or is_vector(column) or column.type.value_type.num_fields != 2:
        return None
    key, value = column.flatten().flatten()
    if pa.types.is_floating(key.type) or (is_text(value.type) and not is_text(key.type)):
        key, value = value, key
    return texts(key), value


def _from_cells(cells: list[Any]) -> pa.Array:
    values = list(map(outputs, cells))
    maps = sum(isinstance(value, dict) for value in values)
    if maps > sum(isinstance(value, list) for value in values):
        rows = [list(value.items()) if isinstance(value, dict) else None for value in values]
        return pa.array(rows, pa.list_(pa.struct([("class", pa.string()), ("value", pa.string())])))
    return pa.array([value if isinstance(value, list) else None for value in values], pa.list_(pa.string()))
