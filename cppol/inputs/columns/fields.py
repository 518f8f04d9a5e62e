"""The fields of nested records, reached by dotted paths. A record may also be written as text in a cell."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import pyarrow as pa

from cppol.inputs.columns.values import plain, python_values

_FENCED = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)


def decoded(value: Any) -> Any:
    """The list or record that a text holds, as JSON or as Python prints it, even in a code fence or quoted.

    Anything else stays as it is.
    """
    found = value
    while isinstance(found, str) and (inner := _unwrapped(found.strip())) is not None:
        found = inner
    return list(found) if isinstance(found, tuple) else found if isinstance(found, dict | list) else value


def _unwrapped(text: str) -> Any:
    if text.startswith(("[", "{", "(", '"')):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
        quietly = warnings.catch_warnings(action="ignore")  # about the text's backslashes
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), quietly:
            return ast.literal_eval(text)
    return fenced[1] if (fenced := _FENCED.search(text)) else None


def split(names: Iterable[str], path: str) -> tuple[str, str] | None:
    """The longest name with which the path begins, and the rest. A name may itself hold dots."""
    fits = [name for name in names if (path + ".").casefold().startswith((name + ".").casefold())]
    name = max(fits, key=lambda name: (len(name), path.startswith(name)), default=None)
    return None if name is None else (name, path[len(name) + 1 :])


def reach(column: pa.Array, path: str) -> pa.Array:
    """Each cell's field; of the null type if no cell has it.

    A number in the path is a place in a list. Otherwise a list gives each item's field, and a list of one
    is its item.
    """
    column = plain(column)
    if not path:
        return column
    if pa.types.is_struct(column.type):
        found = split(column.type.names, path)
        fields = dict(zip(column.type.names, column.flatten(), strict=True))
        return reach(fields[found[0]], found[1]) if found else pa.nulls(len(column))
    values = [_reached(value, path) for value in python_values(column)]
    if all(value is None for value in values):
        return pa.nulls(len(column))
    return as_texts(values)


def _reached(value: Any, path: str) -> Any:
    if not path:
        return value
    value = decoded(value)
    if isinstance(value, dict):
        found = split((key for key in value if isinstance(key, str)), path)
        return _reached(value[found[0]], found[1]) if found else None
    if not isinstance(value, list):
        return None
    place, _, rest = path.partition(".")
    if place.isdecimal():
        return _reached(value[int(place)], rest) if int(place) < len(value) else None
    items = [_reached(item, path) for item in value]
    return None if all(item is None for item in items) else items if items[1:] else items[0]


def field_names(column: pa.Array) -> list[str]:
    """The fields of a column's records, also of those inside lists; and the places of a few tensors."""
    column = plain(column)
    if pa.types.is_struct(column.type):
        return list(column.type.names)
    names: dict[str, None] = {}
    waiting = python_values(column.drop_null()[:50])
    for value in map(decoded, waiting):
        if isinstance(value, dict):
            names |= {key: None for key in value if isinstance(key, str)}
        elif isinstance(value, list):
            waiting += [item for item in value[:3] if isinstance(item, dict | list)]
            if 1 < len(value) < 6 and all(
                isinstance(it, dict) and list in map(type, it.values()) for it in value
            ):
                names |= dict.fromkeys(map(str, range(len(value))))
    return list(names)


def as_texts(values: Iterable[Any]) -> pa.Array:
    return pa.array(map(as_text, values), pa.binary()).cast(pa.string())


def as_text(value: Any) -> bytes | None:
    if value is None or value != value:  # NaN is how Python writes pandas' blanks
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = json.dumps(value, default=str) if isinstance(value, dict | list | bool) else str(value)
    return text.encode(errors="replace")  # JSON can spell half a character
