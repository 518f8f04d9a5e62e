"""CSV and TSV. Arrow parses the cells; the rows are cut here, so that each keeps its number."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from cppol.config import Csv
from cppol.errors import InputError
from cppol.inputs.files import InputFile
from cppol.inputs.formats.header import HEADER_ROWS, Fit, Header, best_header
from cppol.inputs.formats.table import Chunk, Selection, Table, blocks, open_text, with_ending
from cppol.limits import MAX_SHEET_BYTES
from cppol.missing import NULL_SPELLINGS
from cppol.names import folded

_DELIMITERS = ",;\t|"
_NAMES = {";": "semicolons", "\t": "tabs", "|": "bars"}
_RAGGED = "the row has more or fewer cells than the header: it is cut off, or a cell needs quotes"
_ESCAPES = 'if a quote inside a cell is written \\", as Spark does, set data.csv.backslash = true'
_FRACTION = re.compile(r"-?\d[.,]\d{3,}([eE]-\d+)?")
_MAX_CELL = 2**24
_QUOTED_REST = r'(?:[^"]++|"")*+"'

csv.field_size_limit(max(csv.field_size_limit(), MAX_SHEET_BYTES))


@dataclass(frozen=True, kw_only=True)
class DelimitedTable(Table):
    delimiter: str
    header_row: int
    backslash: bool

    @classmethod
    def open(cls, file: InputFile, fit: Fit, dialect: Csv | None = None) -> "DelimitedTable":
        given, backslash = (dialect.header, dialect.backslash) if dialect else ((), False)
        with open_text(file) as text:
            lines = list(islice(_unescaped(text) if backslash else text, HEADER_ROWS))
        header, delimiter = _given_header(lines, given) or _find_header(lines, fit)
        sample: list[str] = []
        empty = False
        with suppress(InputError):  # a fault in the rows is raised when they are read
            for _, record in islice(_filled(file, delimiter, header.row, backslash), 20):
                sample += _cells(record, delimiter)
            empty = not sample
        commas, points = (
            sum(bool(re.fullmatch(rf" *-?\d+[{mark}]\d+([eE][-+]?\d+)? *%? *", cell)) for cell in sample)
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
            empty=empty,
            decimal_comma=commas > points,
            delimiter=delimiter,
            header_row=header.row,
            backslash=backslash,
            headless=not header.cells or any(_FRACTION.fullmatch(cell.strip()) for cell in header.cells),
        )

    def _filled(self) -> Iterator[tuple[int, str]]:
        return _filled(self.file, self.delimiter, self.header_row, self.backslash)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The numbered rows below the header that hold something, each with as many cells as it has."""
        for number, record in self._filled():
            yield number, _cells(record, self.delimiter)

    def chunks(self, selection: Selection) -> Iterator[Chunk]:
        for numbers, lines in blocks(self._filled(), selection.rows):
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
        broken = [
            (int(numbers[at]), f"{_RAGGED}; {_ESCAPES}" if '\\"' in lines[at] else _RAGGED)
            for at in np.flatnonzero(~whole)
        ]
        return Chunk(columns, numbers[whole], broken)

    def _tidy(self, line: str) -> str:
        """The row in plain CSV, or "" if its cells do not line up with the header."""
        width = len(self.columns)
        if '"' not in line and line.count(self.delimiter) == width - 1:
            return line
        row = _cells(line, self.delimiter)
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


def _filled(file: InputFile, delimiter: str, header_row: int, backslash: bool) -> Iterator[tuple[int, str]]:
    """The number and text of each row below the header that holds something."""
    nothing = f'{delimiter} "\t\n'
    with open_text(file) as text:
        records = _records(file.name, _unescaped(text) if backslash else text, delimiter)
        for row in islice(enumerate(records, 1), header_row, None):
            if row[1].lstrip(nothing):
                yield row


def _unescaped(lines: Iterable[str]) -> Iterator[str]:
    """With each escaped quote doubled, as plain CSV has it."""
    return ("\\".join(part.replace('\\"', '""') for part in line.split("\\\\")) for line in lines)


def _records(name: str, lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Each row's text, which spans lines where a quoted cell does."""
    mark = re.escape(delimiter)
    start = rf"(?:^|(?<={mark})|(?<={mark} ))"
    closed = re.compile(rf'(?:[^"]++|{start}"{_QUOTED_REST}|(?!{start})")*+').fullmatch
    # Text right after the closing quote shows that the opening one was a stray, and swallowed rows.
    stray = re.compile(rf"{_QUOTED_REST} *+[^{mark}\n]").match
    lines = iter(lines)
    for row, line in enumerate(lines, 1):
        if '"' not in line or closed(line):
            yield line
            continue
        parts, size = [line], 0
        while len(parts) == 1 or not closed('"' + parts[-1]):
            parts.append(next(lines, ""))
            size += len(parts[-1])
            if not parts[-1] or size > _MAX_CELL or stray(parts[-1]):
                raise InputError(
                    f"{name}: a quote that opens in row {row} is never closed, so the file is cut off or "
                    'holds a stray quote. Export it again; a quote inside a cell is written as ""'
                    + (f"; {_ESCAPES}." if '\\"' in "".join(parts) else ".")
                )
        yield "".join(parts)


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
            for record in _records("", lines, delimiter):
                rows.append([] if declared and not rows else _cells(record, delimiter))
        found.append((best_header(rows, fit), delimiter))
    return max(found, key=lambda pair: (pair[0].fit, -pair[0].row * bool(pair[0].fit), len(pair[0].cells)))
