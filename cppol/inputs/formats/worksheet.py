"""One worksheet of an .xlsx workbook. Every cell is read as text."""

import datetime as dt
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from cppol.errors import InputError
from cppol.inputs.files import InputFile
from cppol.inputs.formats.header import HEADER_ROWS, Fit, best_header
from cppol.inputs.formats.table import Chunk, Selection, Table
from cppol.limits import MAX_SHEET_BYTES, MAX_SHEET_ROWS
from cppol.phrases import listed

EXCEL_MAGIC = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx; and .xls, or a workbook with a password
_MAX_UNPACKED = 5 * MAX_SHEET_BYTES
_CHUNK_CELLS = 2**19  # each is a Python string


@dataclass(frozen=True, kw_only=True)
class WorksheetTable(Table):
    title: str
    header_row: int
    place: int  # among the workbook's worksheets, from 0
    others: tuple["WorksheetTable", ...] = ()  # later worksheets whose headers fit as well

    @classmethod
    def open(cls, file: InputFile, fit: Fit) -> "WorksheetTable":
        """The first of the worksheets whose header fits best."""
        headers = [
            (it.title, best_header(islice(_rows(file, it), HEADER_ROWS), fit)) for it in _worksheets(file)
        ]
        if not headers:
            raise InputError(f"{file.name} has no worksheet. Save it again.")
        best = max(header.fit for _, header in headers)
        first, *others = (
            cls(
                file=file,
                columns=header.cells,
                notes=(f"read the worksheet {title!r}, with the header in row {header.row}",),
                title=title,
                header_row=header.row,
                place=place,
            )
            for place, (title, header) in enumerate(headers)
            if header.fit == best
        )
        return replace(first, others=tuple(others)) if best else first

    def alone(self) -> "WorksheetTable":
        """Itself, unless another worksheet could be meant."""
        if self.others:
            raise InputError(
                f"{self.file.name} has such a table on each of the worksheets "
                f"{listed(it.title for it in (self, *self.others))}. "
                "Keep one, or save each in a file of its own."
            )
        return self

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """The numbered rows below the header that hold something, without the cells beyond its end."""
        sheet = next(sheet for sheet in _worksheets(self.file) if sheet.title == self.title)
        below = islice(enumerate(_rows(self.file, sheet), 1), self.header_row, None)
        return ((number, row[: len(self.columns)]) for number, row in below if "".join(row).strip())

    def chunks(self, selection: Selection) -> Iterator[Chunk]:
        places = {name: place for place, name in enumerate(self.columns) if name in selection.columns}
        rows, seen = self.rows(), 0
        while block := list(islice(rows, min(selection.rows, _CHUNK_CELLS // len(self.columns) + 1))):
            if (seen := seen + len(block)) > MAX_SHEET_ROWS:
                raise InputError(
                    f"{self.file.name} has more than the limit of {MAX_SHEET_ROWS:,} rows. Save it as CSV."
                )
            columns = {
                name: pa.array([row[place] if place < len(row) else "" for _, row in block], pa.string())
                for name, place in places.items()
            }
            yield Chunk(columns, np.array([number for number, _ in block]))


def _worksheets(file: InputFile) -> list[Any]:
    import openpyxl

    if file.size > MAX_SHEET_BYTES:
        raise InputError(f"{file.name} is over the limit of {MAX_SHEET_BYTES >> 20} MB. Save it as CSV.")
    with file.open() as stream:
        data = io.BytesIO(stream.read())
    with _explained(file):
        if sum(part.file_size for part in zipfile.ZipFile(data).infolist()) <= _MAX_UNPACKED:
            book = openpyxl.load_workbook(data, read_only=True, data_only=True, keep_links=False)
            return list(book.worksheets)
    raise InputError(f"{file.name} unpacks to more than {_MAX_UNPACKED >> 20} MB. Save it as CSV.")


def _rows(file: InputFile, sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # some writers record a wrong size, which would hide rows
    with _explained(file):
        for row in sheet.iter_rows(values_only=True):
            yield [_as_text(value) for value in row]


@contextmanager
def _explained(file: InputFile) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(
            f"{file.name} is not a readable .xlsx workbook: it is cut off, has a password, or is in "
            "another format. Save it again as .xlsx or CSV."
        ) from error


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dt.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)
