"""A column of labels, which labeling tools wrap in lists and records."""

from typing import Any

import pyarrow as pa

from cppol.cell_text import quoted
from cppol.errors import InputError
from cppol.inputs.columns.fields import as_text, decoded
from cppol.inputs.columns.values import plain, python_values, texts
from cppol.names import canonical
from cppol.phrases import listed


def read_labels(column: pa.Array, file: str, several: str = "?") -> pa.StringArray:
    """A list of one is its item, as is a record of one field. Several labels that differ are a gap."""
    column = plain(column)
    if column.type.num_fields:
        return pa.array([_label(value, file, several) for value in python_values(column)], pa.string())
    encoded = texts(column).dictionary_encode()
    labels = [_label(text, file, several) for text in encoded.dictionary.to_pylist()]
    return pa.array(labels, pa.string()).take(encoded.indices)


def _label(value: Any, file: str, several: str) -> str:
    # Classes may be ranges, such as "(0, 5]" or "[10, 20]", so only quoted names make a text a list.
    if isinstance(value, str) and ("'" in value or '"' in value or "," not in value):
        value = decoded(value)
    if isinstance(value, dict):
        if len(value) > 1:
            raise InputError(
                f"{file}: each label is a record with the fields {quoted(listed(map(str, value)))}. "
                "Add a dot and the field that holds the class to data.columns.label or .predicted."
            )
        value = list(value.values())
    if not isinstance(value, list):
        return (as_text(value) or b"").decode().strip()
    labels = {canonical(label): label for item in value if (label := _label(item, file, several))}
    return several if len(labels) > 1 else next(iter(labels.values()), "")
