"""Columns that hold a list, a map or a struct in each cell, or such a value written as text."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol.inputs.columns.values import Mask, Reals, is_text, numbers, plain, texts
from cppol.names import trimmed

_SPARK_VECTOR = ["type", "size", "indices", "values"]


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def unwrapped(column: pa.Array) -> pa.Array:
    """As a list of numbers, a list of (class, number) pairs, or a struct; else as it is."""
    column = plain(column)
    if is_text(column.type):
        return _from_text(column.to_pylist())
    if pa.types.is_map(column.type):
        return column.cast(pa.list_(pa.struct([column.type.key_field, column.type.item_field])))
    if pa.types.is_struct(column.type) and column.type.names == _SPARK_VECTOR:
        return pc.struct_field(column, "values")
    return column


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
    fits = np.asarray(pc.list_value_length(column).fill_null(0)) == width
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
        row = np.repeat(np.arange(len(column)), np.asarray(pc.list_value_length(column).fill_null(0)))
        matrix[place, row] = numbers(pairs[1])
        strange[row[place < 0]] = True
    return matrix, strange


def _pairs(column: pa.Array) -> tuple[pa.StringArray, pa.Array] | None:
    if not is_list(column.type) or is_vector(column) or column.type.value_type.num_fields != 2:
        return None
    key, value = column.flatten().flatten()
    if pa.types.is_floating(key.type):
        key, value = value, key
    return texts(key), value


def _from_text(cells: list[str | None]) -> pa.Array:
    values = [_parsed(cell.strip()) if cell else None for cell in cells]
    maps = sum(isinstance(value, dict) for value in values)
    if maps > sum(isinstance(value, list) for value in values):
        rows = [list(value.items()) if isinstance(value, dict) else None for value in values]
        return pa.array(rows, pa.list_(pa.struct([("class", pa.string()), ("value", pa.string())])))
    return pa.array([value if isinstance(value, list) else None for value in values], pa.list_(pa.string()))


def _parsed(cell: str) -> dict[str, str] | list[str] | None:
    """JSON, or what Python, NumPy and PostgreSQL print for a list or a dict."""
    cell = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", cell)
    if not cell.startswith(("[", "{", "(")):
        return None
    if not re.search(r"[:(\[]", cell[1:]):
        return cell[1:-1].replace(",", " ").split() if cell.endswith(("]", "}", ")")) else None
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = parse(cell)
            pairs = value.items() if isinstance(value, dict) else map(_pair, value)
            return {str(key): str(number) for key, number in pairs}
    return None


def _pair(item: Any) -> tuple[Any, Any]:
    key, value = item.values() if isinstance(item, dict) else item
    return (value, key) if isinstance(key, float) else (key, value)
