"""The first rows of a file whose columns are not known yet."""

import re
from functools import cached_property

import numpy as np
import pyarrow as pa

from cppol.inputs.columns.headers import Headers, is_index
from cppol.inputs.columns.values import Reals, numbers, plain, texts, unreadable
from cppol.inputs.files import InputFile
from cppol.inputs.formats import open_table
from cppol.inputs.formats.table import Table

_ROWS, _CELLS = 5000, 2**19
_USUAL = re.compile(r"(.*[_ ])?(id|uuid|label|probs|probabilities|logits|text)|(p|prob|logit)_.+")


class Sample:
    def __init__(self, table: Table, rows: int = _ROWS) -> None:
        self.table, self.file, self.headers = table, table.file, Headers(table)
        names = [name for name in table.columns if name.strip()]
        rows = min(rows, _CELLS // max(1, len(names)))
        head = table.head(names, rows) if names else {}
        self.is_whole = all(len(column) < rows for column in head.values())
        self.columns: dict[str, pa.Array] = {name: plain(head[name]) for name in names}

    @classmethod
    def of(cls, file: InputFile) -> "Sample":
        # Two names, or a title such as "Export by user id" would pass for the header.
        return cls(open_table(file, lambda row: max(sum(bool(_USUAL.fullmatch(c)) for c in row) - 1, 0)))

    def first(self, names: tuple[str, ...]) -> str | None:
        return next(filter(None, map(self.headers.find, names)), None)

    def words(self, name: str) -> list[str]:
        """The column's cells that are not blank."""
        return [text for text in texts(self.columns[name]).to_pylist() if text]

    @cached_property
    def numeric(self) -> dict[str, Reals]:
        found = {}
        for name, column in self.columns.items():
            if is_index(name) or column.type.num_fields or pa.types.is_boolean(column.type):
                continue
            values = numbers(column, self.table.decimal_comma)
            if np.isfinite(values).any() and unreadable(column, values).mean() < 0.1:
                found[name] = values
        return found
