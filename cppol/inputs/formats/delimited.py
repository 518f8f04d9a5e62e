"""CSV and TSV. Arrow parses the cells; `csv_rows` cuts the rows, so that each keeps its number."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from cppol.config.data import Csv
from cppol.errors import InputError
from cppol.inputs.ahead import ahead
from cppol.inputs.files import InputFile
from cppol.inputs.formats.blocks import PARSED_AT_ONCE, Block, gathered
from cppol.inputs.formats.csv_rows import ESCAPES, blocks_below, filled, records, unescaped, written
from cppol.inputs.formats.header import HEADER_ROWS, Fit, Header, best_header
from cppol.inputs.formats.table import Chunk, Selection, Table, open_text
from cppol.limits import MAX_SHEET_BYTES
from cppol.missing import NULL_SPELLINGS
from cppol.names import folded

_PLAIN = Csv()
_DELIMITERS = ",;\t|"
_NAMES = {";": "semicolons", "\t": "tabs", "|": "bars"}
_RAGGED = "the row has more or fewer cells than the header: it is cut off or a note, or a cell needs quotes"
_FRACTION = re.compile(r"-?\d[.,]\d{3,}([eE]-\d+)?")

csv.field_size_limit(max(csv.field_size_limit(), MAX_SHEET_BYTES))


@dataclass(frozen=True, kw_only=True)
class DelimitedTable(Table):
    delimiter: str
    header_row: int
    backslash: bool

    @classmethod
    def open(cls, file: InputFile, fit: Fit, dialect: Csv = _PLAIN) -> "DelimitedTable":
        with open_text(file) as text:
            lines = list(islice(text, HEADER_ROWS))
        header, delimiter = _given_header(lines, dialect.header) or _find_header(lines, fit)
        table = cls(
            file=file,
            columns=header.cells,
            delimiter=delimiter,
            header_row=header.row,
            backslash=dialect.backslash,
            headless=not header.cells or any(_FRACTION.fullmatch(cell.strip()) for cell in header.cells),
        )
        sample: list[str] = []
        with suppress(InputError):  # a fault in the rows is raised when they are read
            for _, cells in islice(table.rows(), 20):
                sample += cells
            table = table if sample else replace(table, known_rows=0)
        commas, points = (
            sum(bool(re.fullmatch(rf" *-?\d+[{mark}]\d+([eE][-+]?\d+)? *%? *", cell)) for cell in sample)
            for mark in ",."
        )
        notes = {
            f"cells are separated by {_NAMES.get(delimiter, repr(delimiter))}": delimiter != ",",
            "numbers have decimal commas": commas > points,
            f"the header is in row {header.row}": header.row > 1,
        }
        return replace(table, notes=tuple(filter(notes.get, notes)), decimal_comma=commas > points)

    def _filled(self) -> Iterator[tuple[int, str]]:
        """The number and text of each row below the header that holds something."""
        with open_text(self.file) as text:
            lines = unescaped(text, self.delimiter) if self.backslash else text
            rows = records(self.file.name, lines, self.delimiter)
            yield from filled(islice(rows, self.header_row, None), self.delimiter)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The numbered rows below the header that hold something, each with as many cells as it has."""
        for number, record in self._filled():
            yield number, _cells(record, self.delimiter)

    def chunks(self, selection: Selection) -> Iterator[Chunk]:
        blocks = self._blocks(selection)
        for block in blocks if selection.glance else ahead(blocks):
            yield from block.pieces(self._chunk(block, selection), selection.rows)

    def _blocks(self, selection: Selection) -> Iterator[Block]:
        if selection.glance or self.backslash:
            yield from gathered(self._filled(), selection.rows)
            return
        with open_text(self.file) as text:
            yield from blocks_below(self.file.name, text, self.delimiter, self.header_row, selection.rows)

    def _chunk(self, block: Block, selection: Selection) -> Chunk:
        # Arrow takes a quote after a space for text.
        if block.regular or f'{self.delimiter} "'.encode() not in block.data:
            with suppress(pa.ArrowInvalid):
                return Chunk(self._parse(block.data, block, selection), block.numbers)
        tidy = [self._tidy(line) for line in block.lines]
        data, whole = "".join(tidy).encode(), np.array([bool(line) for line in tidy])
        try:
            columns = self._parse(data, block, selection)
        except pa.ArrowInvalid:  # a cell that is no plain number
            columns = self._parse(data, block, replace(selection, numbers=frozenset()))
        broken = [
            (int(block.numbers[at]), f"{_RAGGED}; {ESCAPES}" if "\\" in block.lines[at] else _RAGGED)
            for at in np.flatnonzero(~whole)
        ]
        return Chunk(columns, block.numbers[whole], broken)

    def _tidy(self, line: str) -> str:
        """The row in plain CSV, or "" if its cells do not line up with the header."""
        width = len(self.columns)
        if '"' not in line and line.count(self.delimiter) == width - 1:
            return line
        row = _cells(line, self.delimiter)
        named = max(position for position, name in enumerate(self.columns, 1) if name.strip())
        if len(row) < named or "".join(row[width:]).strip():
            return ""
        return written((row + [""] * width)[:width], self.delimiter)

    def _parse(self, data: bytes, block: Block, selection: Selection) -> dict[str, pa.Array]:
        columns, numbers = selection.columns, selection.numbers
        if not data:
            return {name: pa.nulls(0) for name in columns}
        places = {name: str(place) for place, name in enumerate(self.columns)}
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(
                use_threads=len(data) > PARSED_AT_ONCE,
                block_size=block.parsed_at_once() + len(self.columns) * 4,  # a tidied row may have grown
                column_names=list(map(str, range(len(self.columns)))),
            ),
            arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=block.spans_lines),
            arrow_csv.ConvertOptions(
                include_columns=[places[name] for name in columns],
                column_types={places[n]: pa.float64() if n in numbers else pa.string() for n in columns},
                null_values=NULL_SPELLINGS,
                decimal_point="," if self.decimal_comma else ".",
            ),
        )
        return {name: table[places[name]].combine_chunks() for name in columns}


def _cells(record: str, delimiter: str) -> list[str]:
    return next(csv.reader([record], delimiter=delimiter, skipinitialspace=True), [])


def _given_header(lines: list[str], names: tuple[str, ...]) -> tuple[Header, str] | None:
    """The config's names, for a file that has none of its own. A shorter row takes the first of them."""
    keys = set(map(folded, names))
    if not names or _find_header(lines, lambda row: len(row & keys))[0].fit > 1:
        return None
    widths = {
        delimiter: mode(len(_cells(line, delimiter)) for line in lines if line.strip())
        for delimiter in _DELIMITERS
    }
    delimiter = max(widths, key=widths.__getitem__)
    return Header(names[: widths[delimiter]], 0, 0), delimiter


def _find_header(lines: list[str], fit: Fit) -> tuple[Header, str]:
    """The header among a file's first lines, and the delimiter that reveals it."""
    declared = re.match(r'"?sep=([^"\w\n ])', lines[0], re.IGNORECASE) if lines else None
    found = []
    for delimiter in declared[1] if declared and declared[1].isascii() else _DELIMITERS:
        rows: list[list[str]] = []
        with suppress(InputError):  # these lines may end inside a cell
            for _, record in records("", lines, delimiter):
                rows.append([] if declared and not rows else _cells(record, delimiter))
        found.append((best_header(rows, fit), delimiter))
    return max(found, key=lambda pair: (pair[0].fit, -pair[0].row * bool(pair[0].fit), len(pair[0].cells)))
