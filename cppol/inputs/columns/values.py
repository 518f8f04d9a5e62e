"""A column of any type, as text or as numbers."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cppol.missing import NULL_WORDS
from cppol.names import trimmed

Reals = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,4})?|inf|infinity)", re.IGNORECASE)


def plain(column: pa.Array) -> pa.Array:
    """Without a dictionary or an extension type around the values."""
    if pa.types.is_dictionary(column.type):
        return column.dictionary_decode()
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def taken(columns: Mapping[str, pa.Array], places: NDArray[np.int64]) -> dict[str, pa.Array]:
    indices = pa.array(places)  # once, for what may be a thousand columns

    def of(column: pa.Array) -> pa.Array:
        with suppress(pa.ArrowNotImplementedError):  # for a view, such as the text that Polars writes
            return column.take(indices)
        return pa.concat_arrays([column[:0], *(column.slice(at, 1) for at in places)])

    return {
        name: of(it.cast(pa.string()) if it.type == pa.string_view() else it) for name, it in columns.items()
    }


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind))


def mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.fill_null(False), dtype=np.bool_)


def python_values(column: pa.Array) -> list[Any]:
    """Maps come as dicts. A cell with a time beyond Python's years 1 to 9999 is None."""
    with suppress(OverflowError, ValueError, KeyError):
        return list(column.to_pylist(maps_as_pydicts="strict"))
    if len(column) == 1:
        return [None]
    return python_values(column[: len(column) // 2]) + python_values(column[len(column) // 2 :])


def texts(column: pa.Array) -> pa.StringArray:
    """Trimmed text, with "" for a blank. The numbers 7 and 7.0 both give "7", and 16 bytes give a UUID."""
    if pa.types.is_dictionary(column.type):
        return texts(column.dictionary).take(column.indices).fill_null("")
    if pa.types.is_integer(column.type):
        return column.cast(pa.string()).fill_null("")
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if column.type == pa.float16() else column
        column = pc.if_else(pc.is_nan(column), None, column)
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())  # or a large one would have an exponent
        return column.cast(pa.string()).fill_null("")
    if not is_text(column.type):
        column = pa.array(map(_text, python_values(column)), pa.string())
    column = column.cast(pa.string()).fill_null("")
    return pc.utf8_trim_whitespace(column) if _may_have_spaces(column) else column


def _may_have_spaces(column: pa.StringArray) -> bool:
    """Whether any byte is a space, a control character or beyond ASCII. It spares most ids a copy."""
    if not len(column):
        return False
    first, last = np.frombuffer(column.buffers()[1], np.int32)[[column.offset, column.offset + len(column)]]
    return bool(first < last and np.frombuffer(column.buffers()[2], np.int8)[first:last].min() <= ord(" "))


def _text(value: object) -> str:
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            if (text := value.decode()).isprintable() or len(value) != 16:
                return text
        return str(UUID(bytes=value)) if len(value) == 16 else value.hex()
    if isinstance(value, Decimal) and value == int(value):
        return str(int(value))
    return "" if value is None else str(value)


def whole_numbers(column: pa.StringArray) -> pa.StringArray:
    """Turns "7.0" into "7", which is what it was before a blank made its column one of floats."""
    return pc.replace_substring_regex(column, r"^(-?[0-9]+)[.,]0$", r"\1")


def categories(column: pa.Array) -> pa.DictionaryArray:
    """Text with few distinct values, each spelled one way in every format."""
    encoded = (column if column.type == pa.string() else texts(column)).dictionary_encode(
        null_encoding="encode"
    )
    names = pa.array(map(trimmed, texts(encoded.dictionary).to_pylist()), pa.string())
    return whole_numbers(names).dictionary_encode().take(encoded.indices)


def numbers(column: pa.Array, decimal_comma: bool = False) -> Reals:
    """Floats in the column's own precision. A blank, or text that is no number, gives NaN."""
    column = plain(column)
    if not pa.types.is_floating(column.type):
        # A decimal goes through its text, since Arrow's direct cast misses the nearest float.
        exact = pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)
        column = column.cast(pa.float64(), safe=False) if exact else _parsed(texts(column), decimal_comma)
    values: Reals = column.to_numpy(zero_copy_only=False)
    return values


def unreadable(column: pa.Array, values: Reals) -> Mask:
    """Cells that gave no number, and hold more than a blank or a usual word for one."""
    found = np.isnan(values)
    found[found] = [text.lower() not in NULL_WORDS for text in texts(column.filter(found)).to_pylist()]
    return found


def _parsed(column: pa.StringArray, decimal_comma: bool) -> pa.Array:
    usual = pc.match_substring_regex(column, rf"^-?\d+([{'.,'[decimal_comma]}]\d+)?([eE][-+]?\d\d?)?$")
    quick = pc.replace_substring(pc.if_else(usual, column, None), ",", ".").cast(pa.float64())
    others = [_number(text, decimal_comma) for text in column.filter(pc.invert(usual)).to_pylist()]
    return pc.replace_with_mask(quick, pc.invert(usual), pa.array(others, pa.float64()))


def _number(text: str, decimal_comma: bool) -> float | None:
    text = unicodedata.normalize("NFKC", text).replace("−", "-").lower()
    digits = text.removesuffix("%").strip()
    if text in ("true", "false"):
        return float(text == "true")
    # With the other mark, 1.234 may as well mean a thousand and more.
    thousands = re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{',.'[decimal_comma]}]\d{{3}}", digits)
    if thousands or not _NUMBER.fullmatch(digits):
        return None
    return float(Decimal(digits.replace(",", ".")).scaleb(-2 if text.endswith("%") else 0))
