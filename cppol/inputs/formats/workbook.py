"""Rows and cells of an Excel workbook, as text."""

import datetime as dt
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from cppol.errors import InputError
from cppol.inputs.formats.header import HEADER_ROWS, Fit, Header, best_header
from cppol.limits import MAX_SHEET_BYTES

ZIP_MAGIC, OLD_EXCEL_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MAX_UNPACKED = 5 * MAX_SHEET_BYTES


class Workbook:
    def __init__(self, name: str, data: bytes) -> None:
        import openpyxl

        self._name = name
        with self._explained():
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked > _MAX_UNPACKED:
            raise InputError(f"{name} unpacks to more than {_MAX_UNPACKED >> 20} MB. Save it as CSV.")
        with self._explained():
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        self._sheets: dict[str, Any] = {sheet.title: sheet for sheet in book.worksheets}

    def headers(self, fit: Fit) -> dict[str, Header]:
        """The worksheets that fit best, in their order, each with its header."""
        found = {title: best_header(islice(self.rows(title), HEADER_ROWS), fit) for title in self._sheets}
        best = max((header.fit for header in found.values()), default=0)
        return {title: header for title, header in found.items() if header.fit == best}

    def rows(self, title: str) -> Iterator[list[str]]:
        """Every row from the first, empty ones too."""
        sheet = self._sheets[title]
        sheet.reset_dimensions()  # some writers record a wrong size, which would hide rows
        with self._explained():
            for row in sheet.iter_rows(values_only=True):
                yield [_as_text(value) for value in row]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
            raise InputError(
                f"{self._name} is not a readable .xlsx workbook: it is cut off, has a password, or is in "
                "another format. Save it again as .xlsx or CSV."
            ) from error


def _as_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dt.datetime):
        return value.isoformat().removesuffix("T00:00:00")
    return "" if value is None else str(value)
