"""The first rows of a file whose columns are not known yet."""

import re
from contextlib import suppress
from functools import cached_property

import numpy as np
import pyarrow as pa

from cppol.config.data import Csv
from cppol.errors import InputError
from cppol.inputs.columns.cells import outputs
from cppol.inputs.columns.fields import field_names, reach
from cppol.inputs.columns.headers import Headers, is_index
from cppol.inputs.columns.labels import read_labels
from cppol.inputs.columns.values import Reals, is_text, numbers, plain, python_values, texts, unreadable
from cppol.inputs.files import InputFile
from cppol.inputs.formats import open_table
from cppol.inputs.formats.delimited import DelimitedTable
from cppol.inputs.formats.requests import Requests
from cppol.inputs.formats.table import Selection, Table
from cppol.names import folded

_ROWS, _CELLS = 5000, 2**19
_MOST_FIELDS, _DEEPEST = 30, 8  # a record with more fields is a map of classes
_USUAL = re.compile(r"(.*[_ ])?(id|uuid|label|probs|probabilities|logits|text)|(p|prob|logit)_.+")


class Sample:
    def __init__(self, table: Table, rows: int = _ROWS) -> None:
        self.table, self.file, self.headers = table, table.file, Headers(table)
        names = [name for name in table.columns if name.strip()]
        rows = min(rows, _CELLS // max(1, len(names)))
        head = table.head(names, rows) if names else {}
        self.is_whole = all(len(column) < rows for column in head.values())
        self.columns: dict[str, pa.Array] = {name: plain(head[name]) for name in names}
        for name in names:
            self._add_fields(name, 1)
        self.batched = next(filter(self._has_batches, self.columns), None)
        if self.batched:
            self.columns = Requests(self.batched).split(self.columns)[0]

    def _has_batches(self, name: str) -> bool:
        """Whether a cell holds several sets of probabilities."""
        column = self.columns[name]
        cells = python_values(column) if is_text(column.type) or column.type.num_fields else []
        longest = max(cells, key=lambda cell: len(str(cell)), default=None)
        found = [outputs(item) or [] for item in Requests(name).inputs(longest)]
        lines = (pa.array([it if isinstance(it, str) else it[1] for it in one], pa.string()) for one in found)
        return len(found) > 1 and all(len(line) > 1 and abs(numbers(line).sum() - 1) < 0.05 for line in lines)

    def _add_fields(self, parent: str, depth: int) -> None:
        """Each field of a nested record is a column too, under its dotted path."""
        fields = field_names(self.columns[parent]) if depth < _DEEPEST else []
        for field in fields if len(fields) <= _MOST_FIELDS else ():
            if field and (path := f"{parent}.{field}") not in self.columns:
                self.columns[path] = plain(reach(self.columns[parent], field))
                self._add_fields(path, depth + 1)

    @classmethod
    def of(cls, file: InputFile) -> "Sample":
        table = open_table(file, _fit, Csv())
        if isinstance(table, DelimitedTable) and not _lines_up(table):
            escaped = open_table(file, _fit, Csv(backslash=True))
            table = escaped if _lines_up(escaped) else table
        return cls(table)

    def first(self, names: tuple[str, ...]) -> str | None:
        """The first of these that is a column, or else the name of just one field of a record."""
        fields = (
            [path for path in self.columns if "." in path and last_name(path) == name] for name in names
        )
        alone = (paths[0] for paths in fields if len(paths) == 1)
        return next(filter(None, map(self.headers.find, names)), None) or next(alone, None)

    def words(self, name: str) -> list[str]:
        """The column's cells that are not blank."""
        return [text for text in texts(self.columns[name]).to_pylist() if text]

    def labels(self, name: str) -> list[str]:
        """The column's cells as labels; blank if they are records."""
        with suppress(InputError):
            return list(read_labels(self.columns[name], "").to_pylist())
        return [""] * len(self.columns[name])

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


def last_name(path: str) -> str:
    """A field's own name, spelled one way: "event_id" for `meta.eventId`."""
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path.rpartition(".")[2])).replace(" ", "_")


def _fit(row: set[str]) -> int:
    """Two names, or a title such as "Export by user id" would pass for the header."""
    return max(sum(bool(_USUAL.fullmatch(cell)) for cell in row) - 1, 0)


def _lines_up(table: Table) -> bool:
    """Whether the first rows have as many cells as the header."""
    with suppress(InputError):
        for chunk in table.read(Selection((), rows=_ROWS)) if table.columns else ():
            return not chunk.broken
    return False
