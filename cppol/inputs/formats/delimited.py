"""CSV and TSV. Arrow parses the cells; the rows are cut here, so that each keeps its number."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from cppol.inputs.files import InputFile
from cppol.inputs.formats.delimited_text import cells, find_header, records
from cppol.inputs.formats.header import HEADER_ROWS, Fit
from cppol.inputs.formats.table import Chunk, Selection, Table, blocks, open_text, with_ending
from cppol.missing import NULL_SPELLINGS

_NAMES = {";": "semicolons", "\t": "tabs", "|": "bars"}
_RAGGED = "the row has more or fewer cells than the header: it is cut off, or a cell needs quotes"


@dataclass(frozen=True, kw_only=True)
class DelimitedTable(Table):
    delimiter: str
    header_row: int

    @classmethod
    def open(cls, file: InputFile, fit: Fit) -> "DelimitedTable":
        with open_text(file) as text:
            header, delimiter = find_header(list(islice(text, HEADER_ROWS)), fit)
            text.seek(0)
            below = islice(_filled(file, text, delimiter, header.row), 20)
            rows = [cells(record, delimiter) for _, record in below]
        commas, points = (
            sum(
                bool(re.fullmatch(rf" *-?\d+[{mark}]\d+([eE][-+]?\d+)? *%? *", cell)) for cell in chain(*rows)
            )
            for mark in ",."
        )
        notes = {
            f"cells are separated by {_NAMES.get(delimiter, repr(delimiter))}": delimiter != ",",
            "numbers have decimal commas": commas > points,
            f"the header is in row {header.row}": header.row > 1,
        }
        return cls(
            file=file,
            columns=header.cells,
            notes=tuple(note for note, holds in notes.items() if holds),
            empty=not rows,
            decimal_comma=commas > points,
            delimiter=delimiter,
            header_row=header.row,
        )

    def chunks(self, selection: Selection) -> Iterator[Chunk]:
        with open_text(self.file) as text:
            for numbers, lines in blocks(
                _filled(self.file, text, self.delimiter, self.header_row), selection.rows
            ):
                yield with_ending(self._chunk(numbers, lines, selection), numbers, lines)

    def _chunk(self, numbers: NDArray[np.int64], lines: list[str], selection: Selection) -> Chunk:
        text = "".join(lines)
        if f'{self.delimiter} "' not in text:  # Arrow takes a quote after a space for text
            with suppress(pa.ArrowInvalid):
                return Chunk(self._parse(text, selection.columns, selection.numbers), numbers)
        tidy = [self._tidy(line) for line in lines]
        text, whole = "".join(tidy), np.array([bool(line) for line in tidy])
        try:
            columns = self._parse(text, selection.columns, selection.numbers)
        except pa.ArrowInvalid:  # a cell that is no plain number
            columns = self._parse(text, selection.columns, frozenset())
        return Chunk(columns, numbers[whole], [(number, _RAGGED) for number in numbers[~whole].tolist()])

    def _tidy(self, line: str) -> str:
        """The row in plain CSV, or "" if its cells do not line up with the header."""
        width = len(self.columns)
        if '"' not in line and line.count(self.delimiter) == width - 1:
            return line
        row = cells(line, self.delimiter)
        named = max(position for position, name in enumerate(self.columns, 1) if name.strip())
        if len(row) < named or "".join(row[width:]).strip():
            return ""
        out = io.StringIO()
        csv.writer(out, delimiter=self.delimiter).writerow((row + [""] * width)[:width])
        return out.getvalue()

    def _parse(self, text: str, columns: tuple[str, ...], numbers: frozenset[str]) -> dict[str, pa.Array]:
        if not text:
            return {name: pa.nulls(0) for name in columns}
        places = {name: str(place) for place, name in enumerate(self.columns)}
        data = text.encode()
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=len(data) + 1,
                column_names=list(map(str, range(len(self.columns)))),
            ),
            arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=True),
            arrow_csv.ConvertOptions(
                include_columns=[places[name] for name in columns],
                column_types={places[n]: pa.float64() if n in numbers else pa.string() for n in columns},
                null_values=NULL_SPELLINGS,
                decimal_point="," if self.decimal_comma else ".",
            ),
        )
        return {name: table[places[name]].combine_chunks() for name in columns}


def _filled(file: InputFile, text: TextIO, delimiter: str, header_row: int) -> Iterator[tuple[int, str]]:
    """The numbered rows below the header that hold something."""
    nothing = f'{delimiter} "\t\n'
    rows = islice(enumerate(records(file.name, text, delimiter), 1), header_row, None)
    return (row for row in rows if row[1].lstrip(nothing))
